"""The objects of a picture: the leaves of its tree that have one of the model's object texels."""

from collections.abc import Sequence

import numpy as np
import torch

from sprig.errors import SprigError
from sprig.grammar.tree import Rect
from sprig.model.objects import Found, box_around, inked
from sprig.model.sprig import SprigModel
from sprig.tasks.edits.regions import overlaps, picks, region_rect, region_text, window
from sprig.tasks.parsed_image import ParsedImage


def find_objects(model: SprigModel, parsed: ParsedImage) -> list[Found]:
    return model.find_objects(torch.tensor(np.asarray(parsed.image)), parsed.tree)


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
                "as in a photograph or a JPEG's ringing, so it cannot edit there; "
                "inpaint paints over any pixels"
            )


def changed_box(before: ParsedImage, versions: Sequence[ParsedImage]) -> Rect | None:
    """The box around every pixel that differs in some version."""
    old = np.asarray(before.image)
    return box_around(np.any([(np.asarray(new.image) != old).any(2) for new in versions], axis=0))
