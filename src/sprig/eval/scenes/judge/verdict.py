"""Describes a whole picture, and compares that with what its prompt asked for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from sprig.data.scenes.captions import listing, object_phrase
from sprig.data.scenes.vocab import CELL
from sprig.eval.scenes.judge.backdrop import (
    Box,
    Floats,
    Frame,
    Unreadable,
    bounding_box,
    read_backdrop,
)
from sprig.eval.scenes.judge.shapes import read_object
from sprig.eval.scenes.prompts import Request

VISIBLE = 16
"""Levels by which a pixel must leave the backdrop, in some channel, to need an object."""
MAX_NOISE = 3.0
"""Root mean square levels over the backdrop."""
MAX_PATCH = 5.0
"""Levels by which the mean of any 4×4 pixels of the backdrop may be off."""

_NEIGHBOURS = np.ones((3, 3), bool)


@dataclass(frozen=True)
class Found:
    """An object's size, texture, color and shape, and where it is."""

    attributes: dict[str, str]
    box: Box


@dataclass(frozen=True)
class SceneDescription:
    background: str
    frame: Frame | None
    objects: list[Found]


def read_scene(image: NDArray[np.uint8]) -> SceneDescription:
    """What `image` [H, W, 3] shows. Raises `Unreadable` unless every pixel is accounted for."""
    pixels = image.astype(np.float32)
    backdrop = read_backdrop(pixels)
    difference = pixels - backdrop.pixels
    visible = np.abs(difference).max(-1) > VISIBLE
    # A pixel's margin takes in faint edges, and joins a textured shape's pieces.
    blobs, _ = ndimage.label(ndimage.binary_dilation(visible, _NEIGHBOURS))
    _check_flat(difference, blobs == 0)
    objects = []
    for label in range(1, blobs.max() + 1):
        own = blobs == label
        box = bounding_box(visible & own)
        height, width = visible[box].shape
        if max(height, width) > CELL - 1:
            raise Unreadable(f"a patch too large for an object: {width}×{height} px")
        if max(height, width) < 3:
            raise Unreadable(f"a speck: at x {box[1].start}, y {box[0].start}")
        y, x = ((side.start + side.stop) // 2 for side in box)
        window = _window(difference * own[..., None], y, x)
        objects.append(Found(read_object(window, backdrop.pixels[y, x]), box))
    return SceneDescription(backdrop.background, backdrop.frame, objects)


def _check_flat(difference: Floats, bare: NDArray[np.bool_]) -> None:
    rest = difference * bare[..., None]
    if not bare.any() or (rest**2).sum() > 3 * bare.sum() * MAX_NOISE**2:
        raise Unreadable("a noisy or patchy background")
    if np.abs(ndimage.uniform_filter(rest, (4, 4, 1))).max() > MAX_PATCH:
        raise Unreadable("a noisy or patchy background")


def _window(values: Floats, y: int, x: int) -> Floats:
    """The cell centred on (y, x), with zeros beyond the canvas."""
    half = (CELL // 2, CELL // 2)
    return np.pad(values, (half, half, (0, 0)))[y : y + CELL, x : x + CELL]


def find_fault(image: NDArray[np.uint8], request: Request) -> str | None:
    """Why `image` [H, W, 3] fails `request`, as "kind" or "kind: details"; None if it passes."""
    try:
        scene = read_scene(image)
    except Unreadable as error:
        return str(error)
    shown = listing([object_phrase(found.attributes) for found in scene.objects]) or "nothing"
    if len(scene.objects) != len(request.objects):
        kind = "extra" if len(scene.objects) > len(request.objects) else "missing"
        return f"{kind} objects: shows {shown}"
    frame = scene.frame.color if scene.frame else None
    if frame != request.frame:
        return f"wrong frame: {frame or 'none'}"
    if request.background not in (None, scene.background):
        return f"wrong background: {scene.background}"
    orders = list(permutations(scene.objects))
    for key in ("color", "shape", "size", "texture"):
        orders = [order for order in orders if _agree(order, request.objects, key)]
        if not orders:
            return f"wrong {key}: shows {shown}"
    if request.relation and not any(_in_order(order, request.relation) for order in orders):
        return "wrong relation"
    if scene.frame and not all(_within(found.box, scene.frame.hole) for found in scene.objects):
        return "object outside the frame"
    return None


def _agree(order: Sequence[Found], wanted: Sequence[Mapping[str, str]], key: str) -> bool:
    pairs = zip(order, wanted, strict=True)
    return all(want.get(key) in (None, found.attributes[key]) for found, want in pairs)


def _in_order(order: Sequence[Found], axis: str) -> bool:
    first, second = (found.box["HV".index(axis)] for found in order)
    return first.stop <= second.start


def _within(inner: Box, outer: Box) -> bool:
    return all(b.start <= a.start and a.stop <= b.stop for a, b in zip(inner, outer, strict=True))
