"""What a parse found, as people want it: boxes, names and masks."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from sprig.grammar.tree import ParseNode, Rect
from sprig.model.objects import Found
from sprig.model.sprig import SprigModel
from sprig.tasks.inputs import Source, pixels
from sprig.tasks.parsed_image import ParsedImage
from sprig.tasks.parsing import as_parsed


@dataclass(frozen=True)
class Object:
    """`name` is in the model's learned words if it has any, and otherwise gives the kind."""

    name: str
    kind: int  # the same for the same thing
    box: Rect  # tight
    leaf: Rect  # the region of the tree that draws it
    mask: NDArray[np.bool_] = field(compare=False, repr=False)  # [h, w] its pixels, within `box`

    def moved(self, x: int, y: int) -> Self:
        def shifted(rect: Rect) -> Rect:
            return rect[0] + x, rect[1] + y, rect[2] + x, rect[3] + y

        return replace(self, box=shifted(self.box), leaf=shifted(self.leaf))

    def within(self, width: int, height: int) -> Self:
        x0, y0, x1, y1 = self.box
        box = x0, y0, min(x1, width), min(y1, height)
        return replace(self, box=box, mask=self.mask[: box[3] - y0, : box[2] - x0])


def objects(model: SprigModel, picture: ParsedImage | Source) -> list[Object]:
    """The objects of a result or of any picture, in the canvas's pixels."""
    parsed = as_parsed(model, picture)
    return objects_of(model, pixels(model, parsed.image)[0], parsed.tree)


def objects_of(model: SprigModel, image: Tensor, tree: ParseNode) -> list[Object]:
    """The same for uint8 [H, W, 3] and its tree."""

    def named(found: Found) -> Object:
        mask = model.object_mask(image, found).numpy()
        return Object(model.object_name(found), found.kind, found.ink, found.leaf.rect, mask)

    return in_order(map(named, model.find_objects(image, tree)))


def in_order(found: Iterable[Object]) -> list[Object]:
    """From the top down."""
    return sorted(found, key=lambda each: each.box[1::-1])
