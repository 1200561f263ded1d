"""Evaluation: the model card's gates, strict scores that a bad model cannot pass, and controls."""
