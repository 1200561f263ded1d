"""The v0.1 model: a low-rank neural grammar, and an atlas of logistic-mixture texels."""
