"""Compares what a picture shows with what its prompt asked for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations

import numpy as np
from numpy.typing import NDArray

from sprig.data.scenes.captions import listing, object_phrase
from sprig.eval.judge.palette import Box, Unreadable
from sprig.eval.judge.reading import Found, read_scene


@dataclass(frozen=True)
class Request:
    """A caption and its meaning. An attribute that it does not name may take any value.

    `objects` has one mapping of named attributes per object. With `relation`, the first lies
    wholly left of ("V") or above ("H") the second. `frame` is the colour of a frame around them.
    """

    caption: str
    objects: Sequence[Mapping[str, str]]
    background: str | None = None
    relation: str | None = None
    frame: str | None = None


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
