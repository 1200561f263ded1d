"""What the sprite kernel takes, and the term that it sums."""

from typing import NamedTuple

from torch import Tensor

SLACK = 64
"""Values that follow a picture's planes, so that whole lanes can be read at its last pixel."""
GIVE_UP = -14
"""Bits. A gain is a log-likelihood ratio, so a true match falls this low one time in 2^14."""


class Stamps(NamedTuple):
    """G lists of subpixels, J in all. Stamp g is the subpixels start[g] : start[g + 1]."""

    start: Tensor  # int64 [G + 1]
    size: Tensor  # int64 [G, 2] the height and width that must lie on the canvas
    reads: Tensor  # int64 [J, 2] into a picture's planes: the residual and the boost
    terms: Tensor  # [J, 5] slope, offset, peak, floor and least


def log_ratios(residual: Tensor, boost: Tensor, terms: Tensor) -> Tensor:
    """`terms` is [5, ...], and broadcasts with the other two."""
    slope, offset, peak, floor, least = terms
    ratio = floor + peak * boost / (1 + (slope * residual - offset).square()).square()
    return ratio.maximum(least).where(boost >= 0, 1).log()
