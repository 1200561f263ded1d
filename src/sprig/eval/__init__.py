"""Evaluation. `dataset` measures a model on any pictures, and `scenes` on generated scenes.

Only the two ways in, `suite.evaluate` and `scorecard.scorecard`, import `scenes`.
"""
