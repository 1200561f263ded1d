"""Models: rules (caption to rule scores) plus texels (pixels to leaf scores, and back)."""
