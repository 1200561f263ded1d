"""Naming colours, and the types that the judge's parts share."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from sprig.data.scenes.vocab import RGB

Floats = NDArray[np.floating]
Box = tuple[slice, slice]
"""Rows, then columns."""

SLACK = 20
"""Levels by which a colour may miss the generator's range and keep its name."""


class Unreadable(Exception):
    """The picture is no clean scene. The message says what is wrong with it."""


def name_colour(rgb: Floats, anchors: Mapping[str, RGB], jitter: int, what: str) -> str:
    distances = {name: np.abs(rgb - anchor).max() for name, anchor in anchors.items()}
    name = min(distances, key=distances.__getitem__)
    if distances[name] > jitter + SLACK:
        raise Unreadable(f"{what} of no named colour: {rgb.round().astype(int).tolist()}")
    return name
