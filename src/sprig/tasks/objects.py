"""What a parse found, as people want it: boxes, names and masks."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from sprig.grammar.tree import Rect
from sprig.model.sprig import SprigModel
from sprig.tasks.edits.objects import find_objects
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


def objects(model: SprigModel, picture: ParsedImage | Source) -> list[Object]:
    """The objects of a result or of any picture, from the top down, in the canvas's pixels."""
    parsed = as_parsed(model, picture)
    named = []
    for found in find_objects(model, parsed):
        (leaf, box, kind), mask = found, model.object_mask(pixels(model, parsed.image)[0], found)
        assert leaf.texel is not None
        name = model.texel_name(leaf.texel) or f"object of kind {kind}"
        named.append(Object(name, kind, box, leaf.rect, mask.numpy()))
    return sorted(named, key=lambda each: each.box[1::-1])
