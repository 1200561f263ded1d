"""Erasing and painting objects. A change stands only if parsing the new pixels bears it out."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from sprig.errors import SprigError
from sprig.grammar.base import Nodes
from sprig.grammar.choices import MATERIAL, choose, stream
from sprig.grammar.derive import leaves_of
from sprig.grammar.tree import Rect
from sprig.model.objects import Found, Pixels, box_around, ground_of, inked
from sprig.model.seam import PartialImage
from sprig.model.sprig import SprigModel
from sprig.tasks.edits.objects import find_objects
from sprig.tasks.edits.rederiving import check_tree, copy_tree
from sprig.tasks.edits.regions import centre, overlaps, picks, region_text, window
from sprig.tasks.edits.words import Words
from sprig.tasks.inputs import pixels
from sprig.tasks.parsed_image import ParsedImage, parsed_images

PATCHES = 32
"""Draws of an object, from which the one that best suits its place is taken."""
PLAUSIBLE = 0.2
"""A texel is drawn only if the words make it at least this likely, relative to their likeliest."""
CONTRAST = 32
"""Levels by which an object must leave its ground, in some channel, to be seen."""

Colour = tuple[int, ...]
Brush = Callable[[Colour], Sequence[Pixels]]
"""Ways to fill a full-size leaf with one object, given the ground's colour."""


class NoRoom(SprigError):
    """The object cannot go where it should."""


class Editor:
    """Edits of one picture, `start`, from one seed."""

    def __init__(self, model: SprigModel, original: ParsedImage, seed: int) -> None:
        if not model.object_texels:
            raise SprigError(
                f"a {model.config.kind} model has no notion of objects, so it cannot replace, add, "
                "remove or move one; it can redraw a region"
            )
        check_tree(model, original.tree)
        self.model, self.generator = model, stream(seed, MATERIAL, model.device)
        self.blank = Words(model, "")
        self._words = {"": self.blank}
        start = parsed_images(pixels(model, original.image), [original.tree], original.caption)[0]
        if not self._is_derived(start):
            start = replace(self._parse(np.asarray(start.image)), caption=start.caption)
        self.start = start

    def words(self, text: str) -> Words:
        if text not in self._words:
            self._words[text] = Words(self.model, text, self.blank)
        return self._words[text]

    def brush(self, named: Tensor) -> Brush:
        """New draws of an object with log p(object texel) `named` [t]."""
        likely = named.where(named >= named.max() + math.log(PLAUSIBLE), -torch.inf)
        texels = choose(likely.expand(PATCHES, -1), self.generator) + self.model.object_texels.start
        return cache(lambda ground: self._paint(texels, ground))

    def copier(self, picture: ParsedImage, found: Found) -> Brush:
        """An object's own pixels. Its soft edge holds its ground, so on another it is redrawn."""
        patch = np.asarray(picture.image)[window(found.leaf.rect)]
        texels = torch.tensor([found.leaf.texel] * PATCHES, device=self.model.device)
        own = _ground(patch)
        return cache(lambda ground: [patch] if ground == own else self._paint(texels, ground))

    def erase(self, picture: ParsedImage, objects: Sequence[Found]) -> ParsedImage:
        """The picture with the objects' leaves bare. Its tree is stale until `put` or `settle`."""
        image = np.array(picture.image)
        for found in objects:
            patch = image[window(found.leaf.rect)]
            patch[:] = _ground(patch)
        return replace(picture, image=Image.fromarray(image))

    def put(
        self,
        picture: ParsedImage,
        brush: Brush,
        region: Sequence[int] | None,
        instead_of: Found | None = None,
    ) -> ParsedImage:
        """One more object: in the leaf of an erased one, or else on free ground in `region`.

        Best is to stay inside a box, then to be on the commonest ground, then near the aim.
        """
        image, others = np.asarray(picture.image), find_objects(self.model, picture)
        region = picture.tree.rect if region is None else region
        cells = [instead_of.leaf.rect] if instead_of else self._free_cells(image, region)
        aim = centre(instead_of.ink) if instead_of else self._aim(region)
        grounds = {cell: _ground(image[window(cell)]) for cell in cells}
        commonness, before = Counter(grounds.values()), np.asarray(self.start.image)
        shapes = {ground: _visible(brush(ground)) for ground in commonness}
        options = []
        for cell, ground in grounds.items():
            for patch, box in shapes[ground]:
                x, y = cell[:2]
                ink = box[0] + x, box[1] + y, box[2] + x, box[3] + y
                # An object may be sent to the point where it is, and `finish` then says so.
                if (instead_of or len(region) == 4) and np.array_equal(patch, before[window(cell)]):
                    continue
                if instead_of or picks(region, cell, ink) or picks(centre(region), cell, ink):
                    rank = _spill(region, ink), -commonness[ground], math.dist(centre(ink), aim)
                    options.append((rank, cell, ink, patch))
        tried: Counter[Rect] = Counter()
        for _, cell, ink, patch in sorted(options, key=lambda option: option[0]):
            tried[cell] += 1
            if tried[cell] <= (3 if instead_of else 1):
                new = image.copy()
                new[window(cell)] = patch
                parsed = self._parse(new)
                if self._inks(parsed) >= {ink, *(found.ink for found in others)}:
                    return parsed
        side = self.model.config.leaf
        if options:
            cause = "with it there, the objects cannot each have a leaf of their own"
        elif cells and not any(shapes.values()):
            cause = "it would not show on ground of that colour"
        else:
            cause = (
                f"it needs {side}×{side} px of empty ground of one colour, "
                f"on the {self.model.config.grid} px grid"
            )
        raise NoRoom(f"there is no room for the object at {region_text(region)}: {cause}")

    def settle(self, picture: ParsedImage) -> ParsedImage:
        """Give an erased picture its tree, and see that the other objects are still there."""
        parsed = self._parse(np.asarray(picture.image))
        if self._inks(parsed) != self._inks(picture):
            raise SprigError("after that edit the model would not find the other objects")
        return parsed

    def finish(self, picture: ParsedImage, *captions: str) -> ParsedImage:
        """The result, under the first of `captions`, the old one and "" that is true of it.

        It keeps the old cuts and symbols if its objects have the same leaves.
        """
        if picture.image == self.start.image:
            raise SprigError("that edit would change nothing")
        tree = copy_tree(self.start.tree)
        old, new = (
            {leaf.rect: leaf for leaf in each.leaves() if leaf.texel in self.model.object_texels}
            for each in (tree, picture.tree)
        )
        if old.keys() == new.keys():
            for rect, leaf in old.items():
                leaf.texel = new[rect].texel
        if old.keys() != new.keys() or not self._is_derived(replace(picture, tree=tree)):
            tree = copy_tree(picture.tree)
        choices = dict.fromkeys([*captions, self.start.caption, ""])
        caption = next(text for text in choices if self.words(text).describes(picture))
        return ParsedImage(picture.image, tree, caption)

    def _free_cells(self, image: Pixels, region: Sequence[int]) -> list[Rect]:
        lattice = self.model.lattice
        x, y, *corner = region
        reach = (x, y, *(corner or (x + 1, y + 1)))
        cells = map(tuple, lattice.rects[lattice.leaf_shapes[-1].regions].tolist())
        return [
            cell for cell in cells if overlaps(cell, reach) and not inked(image[window(cell)]).any()
        ]

    def _aim(self, region: Sequence[int]) -> tuple[float, float]:
        """A point itself, or anywhere in a box that is half a leaf from its sides."""
        middle, side = np.array(centre(region)), self.model.config.leaf
        play = (2 * (middle - region[:2]) - side).clip(min=0)
        chance = torch.rand(2, generator=self.generator, device=self.model.device).cpu().numpy()
        x, y = middle + play * (chance - 0.5)
        return x, y

    def _paint(self, texels: Tensor, ground: Colour) -> list[Pixels]:
        """Each texel in the first full-size leaf of a canvas that is all ground."""
        lattice, side = self.model.lattice, self.model.config.leaf
        canvas = PartialImage.blank(len(texels), lattice)
        canvas.image[:] = canvas.image.new_tensor(ground)
        canvas.known[:] = True
        canvas.known[:, 1 : side - 1, 1 : side - 1] = False
        tree, zero = torch.arange(len(texels), device=texels.device), torch.zeros_like(texels)
        leaves = Nodes(tree, zero, zero + lattice.leaf_shapes[-1].regions.start, zero)
        painted = self.blank.texels.paint(leaves, texels, canvas, self.generator, False)
        return list(painted[:, :side, :side].cpu().numpy())

    def _parse(self, image: Pixels) -> ParsedImage:
        given = torch.tensor(image)[None]
        return parsed_images(given, self.model.map_parse(given, *self.blank.embedded), "")[0]

    def _inks(self, picture: ParsedImage) -> set[Rect]:
        return {found.ink for found in find_objects(self.model, picture)}

    def _is_derived(self, picture: ParsedImage) -> bool:
        """Whether each leaf's texel can draw that leaf's pixels."""
        leaves, texels = leaves_of([picture.tree], self.model.lattice)
        image = pixels(self.model, picture.image).to(self.model.device)
        joint = self.blank.texels.observe(image, None).joint(leaves)
        return bool(joint.gather(1, texels[:, None]).isfinite().all())


def _ground(patch: Pixels) -> Colour:
    return tuple(ground_of(patch).tolist())


def _visible(patches: Sequence[Pixels]) -> list[tuple[Pixels, Rect]]:
    """Those that stand out from their ground, with the box around their ink."""
    boxes = ((patch, box_around(inked(patch))) for patch in patches)
    return [(p, box) for p, box in boxes if box and abs(p.astype(int) - p[0, 0]).max() >= CONTRAST]


def _spill(region: Sequence[int], ink: Rect) -> int:
    """By how many pixels, over its four sides, an object sticks out of a box."""
    if len(region) == 2:
        return 0
    return sum(max(0, region[i] - ink[i]) + max(0, ink[i + 2] - region[i + 2]) for i in (0, 1))
