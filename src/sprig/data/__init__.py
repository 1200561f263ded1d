"""Scenes, stored datasets, the image loader and the DataModule."""
