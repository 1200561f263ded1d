"""The objects of a picture: the leaves of its tree that have one of the model's object texels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sprig.errors import SprigError
from sprig.grammar.tree import ParseNode, Rect
from sprig.model.sprig import SprigModel
from sprig.tasks.edits.regions import overlaps, picks, region_rect, region_text, window
from sprig.tasks.parsed_image import ParsedImage

Pixels = NDArray[np.uint8]
"""[height, width, 3]"""


class Found(NamedTuple):
    leaf: ParseNode
    ink: Rect  # the box around the pixels that are not its ground


def find_objects(model: SprigModel, parsed: ParsedImage) -> list[Found]:
    image = np.asarray(parsed.image)
    leaves = (leaf for leaf in parsed.tree.leaves() if leaf.texel in model.object_texels)
    boxes = ((leaf, box_around(inked(image[window(leaf.rect)]), leaf.rect)) for leaf in leaves)
    return [Found(leaf, ink) for leaf, ink in boxes if ink]


def objects_in(model: SprigModel, parsed: ParsedImage, region: Sequence[int]) -> list[Found]:
    """Those that a point or a box picks. With none, it must be plain ground."""
    rect = region_rect(parsed.tree, region)
    picked = [
        each for each in find_objects(model, parsed) if picks(region, each.leaf.rect, each.ink)
    ]
    if not picked:
        check_understood(model, parsed, rect)
    return picked


def check_understood(model: SprigModel, parsed: ParsedImage, rect: Rect) -> None:
    """Refuse what is neither an object nor flat ground: drawing it again would erase it."""
    image = np.asarray(parsed.image)
    for leaf in parsed.tree.leaves():
        is_ground = leaf.texel not in model.object_texels and overlaps(rect, leaf.rect)
        if is_ground and inked(image[window(leaf.rect)]).any():
            raise SprigError(
                f"the model sees neither an object nor flat ground at {region_text(leaf.rect)}, "
                "as in a photograph, a JPEG or a resized picture, so it cannot edit there; "
                "inpaint paints over any pixels"
            )


def inked(patch: Pixels) -> NDArray[np.bool_]:
    """The pixels of a leaf that differ from its ground, which is its top-left one."""
    return np.any(patch != patch[0, 0], axis=2)


def box_around(mask: NDArray[np.bool_], origin: Sequence[int] = (0, 0)) -> Rect | None:
    """The box around what is set in a mask whose top-left pixel is at `origin`."""
    y, x = mask.nonzero()
    if not len(x):
        return None
    x, y = x + origin[0], y + origin[1]
    return int(x.min()), int(y.min()), int(x.max()) + 1, int(y.max()) + 1


def changed_box(before: ParsedImage, versions: Sequence[ParsedImage]) -> Rect | None:
    """The box around every pixel that differs in some version."""
    old = np.asarray(before.image)
    return box_around(np.any([(np.asarray(new.image) != old).any(2) for new in versions], axis=0))
