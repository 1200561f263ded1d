"""The picture model on real pictures: `make bench-real`."""
