"""An object of a picture, and how one on flat ground is outlined."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sprig.grammar.tree import ParseNode, Rect

Pixels = NDArray[np.uint8]
"""[height, width, 3]"""


class Found(NamedTuple):
    leaf: ParseNode
    ink: Rect  # the tight box around it, on the canvas
    kind: int  # the same for the same thing


def inked(patch: Pixels) -> NDArray[np.bool_]:
    """The pixels of a leaf that differ from its ground, which is its top-left one."""
    return np.any(patch != patch[0, 0], axis=2)


def ground_of(patch: Pixels) -> Pixels:
    """The middle colour of a leaf's rim, which noise and ringing hardly move."""
    rim = np.concatenate([patch[0], patch[-1], patch[:, 0], patch[:, -1]])
    return np.sort(rim, 0)[len(rim) // 2]


def box_around(mask: NDArray[np.bool_], origin: Sequence[int] = (0, 0)) -> Rect | None:
    """The box around what is set in a mask whose top-left pixel is at `origin`."""
    y, x = mask.nonzero()
    if not len(x):
        return None
    x, y = x + origin[0], y + origin[1]
    return int(x.min()), int(y.min()), int(x.max()) + 1, int(y.max()) + 1
