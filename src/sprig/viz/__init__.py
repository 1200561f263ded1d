"""Pictures of samples, parses and maps. Everything returns a PIL image."""
