"""A local page to draw, understand and change pictures."""
