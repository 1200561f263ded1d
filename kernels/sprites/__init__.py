"""The gain of each stamp at each position of each picture.

A stamp is a list of subpixels. With its top-left corner at p = y·W + x, its subpixel j reads a
residual r and a boost from the picture's planes, at `reads[j] + p`:

    ratio_j = floor_j + peak_j · boost / (1 + (slope_j · r − offset_j)²)²
    gain[g, p] = Σ over j:  log max(ratio_j, least_j)

A negative boost adds nothing. Each ratio must be within 2^±60, and at most its boost or 1.
There is no gradient.
"""

import math

from torch import Tensor

from sprig.kernels.dispatch import backend_for, implementation, is_fused
from sprig.kernels.sprites.problem import SLACK, Stamps

__all__ = ["SLACK", "Stamps", "placed_gains", "stamp_gains"]


def stamp_gains(
    planes: Tensor,
    stamps: Stamps,
    canvas: tuple[int, int],
    patience: int = 0,
    hopeless: float = -math.inf,
) -> Tensor:
    """[B, G, H, W], from `planes` [B, n·H·W + SLACK]; -inf where a stamp does not fit.

    With `patience`, a position may be given up, as -inf, if its gain is under GIVE_UP after any
    multiple of that many terms. Without, so may one that cannot reach `hopeless`.
    A GPU runs the plain version.
    """
    backend = "cpu" if backend_for(planes.device) == "cpu" else "reference"
    return implementation(__name__, backend).gains(planes, stamps, canvas, patience, hopeless)


def placed_gains(planes: Tensor, corners: Tensor, reads: Tensor, terms: Tensor) -> Tensor:
    """Of each pixel of one sprite at n places: [n, pixels].

    `corners` [n] and `reads` [2, 3, pixels] index the flattened `planes`. `terms`: [5, 3, pixels].
    """
    backend = implementation(__name__, "cpu" if is_fused(planes) else "reference")
    return backend.placed_gains(planes, corners, reads, terms)
