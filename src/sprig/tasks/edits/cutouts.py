"""Object edits for a model that has discovered its objects, and can paint what is behind them."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cache

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image

from sprig.caption_limits import NO_ENCODER
from sprig.errors import SprigError
from sprig.grammar.base import Nodes
from sprig.grammar.choices import MATERIAL, stream
from sprig.grammar.tree import Rect
from sprig.model.objects import Found
from sprig.model.seam import PartialImage
from sprig.model.sprig import SprigModel
from sprig.tasks.captions import encode
from sprig.tasks.edits.objects import find_objects
from sprig.tasks.edits.rederiving import check_tree
from sprig.tasks.edits.regions import centre, overlaps, picks, region_rect, region_text, window
from sprig.tasks.inputs import pixels
from sprig.tasks.parsed_image import ParsedImage
from sprig.tasks.parsing import parse

DRAWS = 12  # samples of some words, of which over half must show the same objects
HALO = 2  # px around an object that are erased with it: its soft edge, and a JPEG's ringing
TRIES = 8

Region = Sequence[int]
Wanted = tuple[int, Region]
"""A kind, and the point for its centre or a box with room for it."""


class Cutouts:
    """Edits of one picture, from one seed. A change stands only if a new parse bears it out."""

    def __init__(self, model: SprigModel, original: ParsedImage, seed: int) -> None:
        check_tree(model, original.tree)
        self.model, self.start, self.seed = model, original, seed
        self.objects, self.kinds = find_objects(model, original), model.object_pictures()
        self.generator, self.rng = stream(seed, MATERIAL, model.device), np.random.default_rng(seed)
        self.pixels, self.named = pixels(model, original.image), cache(self._named)

    def replace(self, target: Region | str, words: str) -> ParsedImage:
        old, kind = self._targets(target), self._one_kind(words)
        return self._edit(old, [(kind, _middle(found.ink)) for found in old])

    def remove(self, target: Region | str) -> ParsedImage:
        return self._edit(self._targets(target), [])

    def move(self, target: Region | str, region: Region) -> ParsedImage:
        if len(old := self._targets(target)) > 1:
            raise SprigError(f"that is {len(old)} objects: give a point in one. {self._listing()}")
        return self._edit(old, [(old[0].kind, region)])

    def add(self, words: str, region: Region | None, old: Sequence[Found] = ()) -> ParsedImage:
        """With no region, several objects go where a sample has them, to keep their relation."""
        named = self.named(words)
        if region is None and len(named) > 1:
            return self._edit(old, named)
        return self._edit(old, [(kind, region or self.start.tree.rect) for kind, _ in named])

    def redraw(self, region: Region | None, words: str) -> ParsedImage:
        return self.add(words, region, self._within(region or self.start.tree.rect))

    def _named(self, words: str) -> list[Wanted]:
        if number := re.fullmatch(r"\s*kind\s+(\d{1,6})\s*", words):
            if int(number[1]) not in self.kinds:
                known = ", ".join(map(str, self.kinds))
                raise SprigError(f"the model has no kind {number[1]}, only {known}")
            return [(int(number[1]), self.start.tree.rect)]
        by_number = f'name a kind by its number, as in "kind {min(self.kinds)}"'
        if self.model.config.encoder == NO_ENCODER:
            raise SprigError(f"this model was trained without captions: {by_number}")
        drawn = self.model.sample(*encode(self.model, [words]), self.seed, self.seed, DRAWS)
        samples = [self.model.find_objects(*pair) for pair in zip(*drawn, strict=True)]
        shown = [tuple(sorted(found.kind for found in sample)) for sample in samples]
        [(usual, count)] = Counter(shown).most_common(1)
        if not usual or 2 * count <= DRAWS:
            raise SprigError(f'the model is not sure what "{words:.60}" names: {by_number}')
        return [(found.kind, _middle(found.ink)) for found in samples[shown.index(usual)]]

    def _one_kind(self, words: str) -> int:
        if len(named := self.named(words)) > 1:
            raise SprigError(f'the model reads "{words:.60}" as {len(named)} objects; name one')
        return named[0][0]

    def _within(self, region: Region) -> list[Found]:
        region_rect(self.start.tree, region)
        return [found for found in self.objects if picks(region, found.ink, found.ink)]

    def _targets(self, target: Region | str) -> list[Found]:
        if isinstance(target, str):
            picked = [found for found in self.objects if found.kind == self._one_kind(target)]
            if len(picked) > 1:
                raise SprigError(f"several objects match: give a point in one. {self._listing()}")
        else:
            picked = self._within(target)
        if not picked:
            raise SprigError(f"no object matches. {self._listing()}")
        return picked

    def _listing(self) -> str:
        each = (f"kind {found.kind} at {region_text(found.ink)}" for found in self.objects)
        return f"The picture has {' and '.join(each) or 'no object'}"

    def _edit(self, old: Sequence[Found], new: Sequence[Wanted]) -> ParsedImage:
        kept = [(found.kind, found.ink) for found in self.objects if found not in old]
        bare = self._without(old)
        for _ in range(TRIES):
            image, wanted = bare.copy(), list(kept)
            for kind, region in new:
                box = self._room(kind, region, [] if len(region) == 2 else [b for _, b in wanted])
                cutout = Image.fromarray(self.kinds[kind].cpu().numpy())
                image.paste(cutout, box[:2], cutout)
                wanted.append((kind, box))
            parsed = parse(self.model, image)
            kinds = Counter(found.kind for found in find_objects(self.model, parsed))
            if kinds == Counter(kind for kind, _ in wanted):
                if image == self.start.image:
                    raise SprigError("that edit would change nothing")
                return parsed
            if all(len(region) == 2 for _, region in new):
                break
        raise SprigError("after that edit the model would not find each object; try another place")

    def _without(self, old: Sequence[Found]) -> Image.Image:
        image = self.pixels.to(self.model.device)
        hidden = F.max_pool2d(self._covered(old).float(), 2 * HALO + 1, 1, HALO) > 0
        hidden &= ~self._covered([found for found in self.objects if found not in old])
        canvas, none = PartialImage(image, ~hidden.to(image.device)), image.new_zeros(0).long()
        texels = self.model.condition(*encode(self.model, [""]))[1]
        painted = texels.paint(Nodes(none, none, none, none), none, canvas, self.generator, False)
        return Image.fromarray(painted[0].cpu().numpy())

    def _covered(self, objects: Sequence[Found]) -> torch.Tensor:
        """bool [1, H, W]"""
        mask = torch.zeros(self.model.config.canvas, dtype=torch.bool)
        for found in objects:
            mask[window(found.ink)] |= self.model.object_mask(self.pixels[0], found)
        return mask[None]

    def _room(self, kind: int, region: Region, taken: Sequence[Rect]) -> Rect:
        """A box on the canvas: around a point, or at random in a box and off the `taken` ones."""
        region_rect(self.start.tree, region)
        size, canvas = np.array(self.kinds[kind].shape[1::-1]), np.array(self.start.image.size)
        middle = np.floor(np.array(centre(region)) - size / 2 + 0.5).astype(int)
        first, last = np.minimum(region[:2], middle), np.maximum(region[-2:] - size, middle)
        first, last = (middle, middle) if len(region) == 2 else (first, last)
        (x0, y0), (x1, y1) = (corner.clip(0, canvas - size).tolist() for corner in (first, last))
        width, height = size.tolist()
        corners = ((x, y) for x in range(x0, x1 + 1) for y in range(y0, y1 + 1))
        boxes = ((x, y, x + width, y + height) for x, y in corners)
        if not (free := [box for box in boxes if not any(overlaps(box, b) for b in taken)]):
            raise SprigError(f"there is no room for the object at {region_text(region)}")
        return free[self.rng.integers(len(free))]


def _middle(box: Rect) -> tuple[int, int]:
    return (box[0] + box[2]) // 2, (box[1] + box[3]) // 2
