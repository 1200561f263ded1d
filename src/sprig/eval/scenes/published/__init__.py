"""The checks published with v0.1, kept as loose as they were so that the figures compare."""
