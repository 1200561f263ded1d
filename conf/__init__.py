"""Hydra configs for `sprig-train`."""
