"""A picture's objects, as the lines, records and files that `sprig parse` gives."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from PIL import Image

from sprig.data.images import Loaded
from sprig.grammar.tree import ParseNode
from sprig.tasks.objects import Object
from sprig.viz.keys import ramp

PALETTE = 255  # objects


def object_records(found: Sequence[Object], loaded: Loaded) -> list[dict[str, Any]]:
    """A `box` is in the file's own pixels, and the rows of its `mask` stretch over it."""
    return [
        {
            "name": each.name,
            "kind": each.kind,
            "box": loaded.source_box(each.box),
            "mask": ["".join(map(str, row)) for row in each.mask.astype(int).tolist()],
        }
        for each in found
    ]


def object_lines(found: Sequence[Object], loaded: Loaded) -> Iterator[str]:
    width = max((len(each.name) for each in found), default=0)
    for number, each in enumerate(found, 1):
        box = ",".join(map(str, loaded.source_box(each.box)))
        yield f"{number:4}  {each.name:{width}}  at {box}"


def counted(found: Sequence[Object]) -> str:
    return "1 object" if len(found) == 1 else f"{len(found) or 'no'} objects"


def tree_lines(tree: ParseNode, found: Sequence[Object]) -> Iterator[str]:
    names = {each.leaf: each.name for each in found}
    for node, line in zip(tree.walk(), str(tree).splitlines(), strict=True):
        yield f"{line}  ← {names[node.rect]}" if node.rect in names else line


def numbered_boxes(found: Sequence[Object]) -> list[tuple[Sequence[int], str]]:
    return [(each.box, f"{number}. {each.name}") for number, each in enumerate(found, 1)]


def label_image(found: Sequence[Object], loaded: Loaded) -> Image.Image:
    """Of the file's own size: 0 for the ground, and each object's number on its pixels."""
    labels = np.zeros(loaded.source_size, np.uint8 if len(found) <= PALETTE else np.uint16)
    for number, each in enumerate(found, 1):
        x0, y0, x1, y1 = loaded.source_box(each.box)
        if x0 < x1 and y0 < y1:
            mask = Image.fromarray(each.mask).resize((x1 - x0, y1 - y0), Image.Resampling.NEAREST)
            labels[y0:y1, x0:x1][np.asarray(mask)] = number
    image = Image.fromarray(labels)
    if len(found) <= PALETTE:  # or a viewer would show black
        image.putpalette(ramp(np.r_[0, 0.3 + 0.7 * (np.arange(PALETTE) * 0.382 % 1)]).tobytes())
    return image
