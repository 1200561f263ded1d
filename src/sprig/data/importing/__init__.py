"""Turns users' image folders and CLEVR into datasets."""
