"""Datasets on disk: the v0.1 folder layout, with a manifest."""
