"""Random guillotine trees over the canvas, and the tree of a frame."""

from collections.abc import Callable
from functools import cache
from random import Random

from sprig.data.scenes.vocab import CELL, FRAME, GRID, RGB, Record

Box = list[int]

_STOP = {(16, 16): 0.75, (8, 16): 0.7, (16, 8): 0.7, (8, 8): 1.0}


@cache
def cut_offsets(side: int) -> tuple[int, ...]:
    """Grid lines at 0.3 to 0.7 of a side."""
    return tuple(at for at in range(GRID, side, GRID) if 3 * side <= 10 * at <= 7 * side)


def halves(rect: Box, axis: str, cut: int) -> tuple[Box, Box]:
    x0, y0, x1, y1 = rect
    if axis == "V":
        return [x0, y0, cut, y1], [cut, y0, x1, y1]
    return [x0, y0, x1, cut], [x0, cut, x1, y1]


def inner_node(rect: Box, axis: str, cut: int, children: list[Record]) -> Record:
    return {"rect": rect, "axis": axis, "cut": cut, "children": children}


def random_tree(
    rng: Random, rect: Box, fill: RGB, frame: bool = False
) -> tuple[Record, list[Record]]:
    """A tree over `rect` in one colour, and those of its leaves that can hold an object."""
    uniform, colour = rng.random, list(fill)
    cells = []

    # Most of a scene's time goes here, so `halves` and `inner_node` are spelled out.
    def grow(x0: int, y0: int, x1: int, y1: int) -> Record:
        width, height = x1 - x0, y1 - y0
        if width <= CELL and height <= CELL and uniform() < _STOP[width, height]:
            leaf = {"rect": [x0, y0, x1, y1], "leaf": True, "obj": None, "fill": colour}
            if frame:
                leaf["frame"] = True
            if width == height == CELL:
                cells.append(leaf)
            return leaf
        if height == GRID or (width > GRID and uniform() < 0.5):
            axis, offsets = "V", cut_offsets(width)
            cut = x0 + offsets[int(uniform() * len(offsets))]
            children = [grow(x0, y0, cut, y1), grow(cut, y0, x1, y1)]
        else:
            axis, offsets = "H", cut_offsets(height)
            cut = y0 + offsets[int(uniform() * len(offsets))]
            children = [grow(x0, y0, x1, cut), grow(x0, cut, x1, y1)]
        return {"rect": [x0, y0, x1, y1], "axis": axis, "cut": cut, "children": children}

    return grow(*rect), cells


def framed_tree(rng: Random, canvas: Box, ground: RGB, border: RGB) -> tuple[Record, Record]:
    """A tree with a frame in one corner, and the leaf that is the frame's hole."""
    x, y = (rng.choice((0, side - FRAME)) for side in canvas[2:])
    frame = [x, y, x + FRAME, y + FRAME]
    x, y = (start + rng.choice((GRID, 2 * GRID)) for start in (x, y))
    hole = {"rect": [x, y, x + CELL, y + CELL], "leaf": True, "obj": None, "fill": list(ground)}
    inside = _surround(hole, frame, "VH", lambda rect: random_tree(rng, rect, border, True)[0])
    axes = rng.choice(("VH", "HV"))
    return _surround(inside, canvas, axes, lambda rect: random_tree(rng, rect, ground)[0]), hole


def _surround(node: Record, rect: Box, axes: str, pave: Callable[[Box], Record]) -> Record:
    """Cut strips off `rect` until `node` is left: along axes[0] first, the wider strip first."""
    for axis in axes:
        i = "VH".index(axis)
        start, end = node["rect"][i], node["rect"][i + 2]
        before, after = start - rect[i], rect[i + 2] - end
        if before > after:
            strip, rest = halves(rect, axis, start)
            return inner_node(rect, axis, start, [pave(strip), _surround(node, rest, axes, pave)])
        if after:
            rest, strip = halves(rect, axis, end)
            return inner_node(rect, axis, end, [_surround(node, rest, axes, pave), pave(strip)])
    return node


def leaves(tree: Record) -> list[Record]:
    """A record tree's leaves, left or top first."""
    found, pending = [], [tree]
    while pending:
        node = pending.pop()
        if "children" in node:
            pending += node["children"][::-1]
        else:
            found.append(node)
    return found
