"""Names colours, and finds what lies behind the objects: one colour or sky above sand, a frame."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from sprig.data.scenes.vocab import BACKGROUND_JITTER, BACKGROUNDS, CELL, COLOR_JITTER, COLORS, RGB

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


_NAMES = [*BACKGROUNDS, *COLORS]
_ANCHORS = np.array([*BACKGROUNDS.values(), *COLORS.values()], np.float32)


@dataclass(frozen=True)
class Frame:
    color: str
    hole: Box


@dataclass(frozen=True)
class Backdrop:
    """`pixels` [H, W, 3] is the picture as it would be with no objects and no blemish."""

    pixels: Floats
    background: str
    frame: Frame | None


def read_backdrop(image: Floats) -> Backdrop:
    """The best guess for `image` [H, W, 3]. The caller checks that the pixels bear it out."""
    nearest = ((_ANCHORS**2).sum(1) - 2 * image @ _ANCHORS.T).argmin(-1)
    body, frame = _find_frame(image, nearest)
    pixels = np.empty_like(image)
    names = []
    for rows in _bands(nearest):
        seen = image[rows][~body[rows]]
        if not len(seen):
            raise Unreadable("no background")
        pixels[rows] = colour = np.median(seen, axis=0)
        names.append(name_colour(colour, BACKGROUNDS, BACKGROUND_JITTER, "a background"))
    if frame:
        pixels[body] = np.median(image[body], axis=0)
    return Backdrop(pixels, " above ".join(names), frame)


def _find_frame(image: Floats, nearest: NDArray[np.intp]) -> tuple[NDArray[np.bool_], Frame | None]:
    """A patch of an object colour, too big for an object, must be a box with one box cut out."""
    body = np.zeros(nearest.shape, bool)
    counts = np.bincount(nearest.ravel(), minlength=len(_NAMES))[len(BACKGROUNDS) :]
    if counts.max() <= CELL**2:
        return body, None
    patches, _ = ndimage.label(nearest == len(BACKGROUNDS) + counts.argmax())
    patch = patches == 1 + np.bincount(patches.ravel())[1:].argmax()
    if patch.sum() <= CELL**2:
        return body, None
    gap = ndimage.binary_fill_holes(patch) & ~patch
    if not gap.any():
        raise Unreadable("a large patch of colour that is no closed frame")
    outline, hole = bounding_box(patch), bounding_box(gap)
    body[outline] = True
    if body.all():
        raise Unreadable("no background")
    body[hole] = False
    colour = name_colour(np.median(image[patch], axis=0), COLORS, COLOR_JITTER, "a frame")
    return body, Frame(colour, hole)


def _bands(nearest: NDArray[np.intp]) -> list[slice]:
    """The rows above and below the horizon, or all rows if there is none."""
    sky, sand = ((nearest == _NAMES.index(name)).sum(1) for name in ("sky", "sand"))
    horizon = 1 + int(np.cumsum(sky - sand).argmax())
    # Objects' edges blend into all sorts of colours, but never fill a cell's worth of pixels.
    if min(sky[:horizon].sum(), sand[horizon:].sum()) < CELL**2 // 2:
        return [slice(None)]
    return [slice(horizon), slice(horizon, None)]


def bounding_box(mask: NDArray[np.bool_]) -> Box:
    return ndimage.find_objects(mask.view(np.uint8))[0]
