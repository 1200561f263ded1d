"""The binding model: object slots in the rules, and texels that copy their context."""
