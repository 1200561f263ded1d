"""The points and boxes by which users say where to edit."""

import re
from collections.abc import Sequence

from sprig.errors import SprigError
from sprig.grammar.tree import ParseNode, Rect

_NUMBERS = re.compile(r"[\d\s,.+-]*")


def read_target(text: str) -> list[int] | str:
    """A region if the text is numbers, and otherwise the words that it is."""
    return read_region(text) if _NUMBERS.fullmatch(text) else text


def read_region(text: str) -> list[int]:
    if not re.fullmatch(r"\s*\d{1,6}([\s,]+\d{1,6})+\s*", text):
        raise SprigError(f"a region is x0,y0,x1,y1 or a point x,y in whole pixels, not {text!r}")
    return [int(edge) for edge in re.findall(r"\d+", text)]


def region_rect(tree: ParseNode, region: Sequence[int] | None) -> Rect:
    if region is None:
        return tree.rect
    if len(region) not in (2, 4) or any(int(edge) != edge for edge in region):
        raise SprigError(f"a region is x0,y0,x1,y1 or a point x,y in whole pixels, not {region}")
    x0, y0, *corner = map(int, region)
    x1, y1 = corner or (x0 + 1, y0 + 1)
    if x0 >= x1 or y0 >= y1 or not holds(tree.rect, (x0, y0, x1, y1)):
        raise SprigError(
            f"the region {region_text(region)} is empty or leaves the "
            f"{tree.rect[2]}×{tree.rect[3]} canvas; it is x0,y0,x1,y1 in the canvas's pixels"
        )
    if corner:
        return x0, y0, x1, y1
    return next(leaf.rect for leaf in tree.leaves() if holds(leaf.rect, (x0, y0, x1, y1)))


def region_text(region: Sequence[int]) -> str:
    return ",".join(map(str, region))


def centre(region: Sequence[float]) -> tuple[float, float]:
    """Of a box, or a point itself."""
    return (region[0] + region[-2]) / 2, (region[1] + region[-1]) / 2


def picks(region: Sequence[float], cell: Rect, ink: Rect) -> bool:
    """Whether a region means the object that has this leaf, and this box around its pixels.

    A point must be in the leaf. A box may be rough: it or the object holds the other's centre.
    """
    if len(region) == 2:
        return _has_centre(cell, region)
    return _has_centre(region, ink) or _has_centre(ink, region)


def window(rect: Sequence[int]) -> tuple[slice, slice]:
    """An index into [H, W, ...]."""
    x0, y0, x1, y1 = map(int, rect)
    return slice(y0, y1), slice(x0, x1)


def holds(outer: Sequence[int], inner: Rect) -> bool:
    return all(outer[i] <= inner[i] and inner[i + 2] <= outer[i + 2] for i in (0, 1))


def overlaps(a: Sequence[int], b: Sequence[int]) -> bool:
    return all(a[i] < b[i + 2] and b[i] < a[i + 2] for i in (0, 1))


def _has_centre(box: Sequence[float], of: Sequence[float]) -> bool:
    return all(box[i] <= middle < box[i + 2] for i, middle in enumerate(centre(of)))
