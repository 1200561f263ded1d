"""The model card's own checks, kept as loose as they were so that the figures compare."""
