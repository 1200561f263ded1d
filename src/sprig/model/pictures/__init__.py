"""The picture model: a ground network, and sprites that are discovered in the training set."""
