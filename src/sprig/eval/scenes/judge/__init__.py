"""The strict judge. It explains every pixel as part of a scene, or says why it cannot."""
