"""Captions in many wordings, and requests that no scene can meet. `rules/` has the phrases."""
