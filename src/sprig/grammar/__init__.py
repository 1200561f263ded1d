"""Inference over given scores: marginals, best trees, posterior draws and prior samples."""
