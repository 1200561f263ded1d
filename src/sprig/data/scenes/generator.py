"""Samples a scene: the tree first, then objects in its cells, then the caption."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product
from random import Random

import numpy as np
from numpy.typing import NDArray

from sprig.data.scenes import vocab
from sprig.data.scenes.captions import write_caption
from sprig.data.scenes.layout import Box, cut_offsets, framed_tree, halves, inner_node, random_tree
from sprig.data.scenes.render import render
from sprig.data.scenes.vocab import CELL, RGB, Record
from sprig.errors import SprigError

VERSION = 1
"""Raise it when any scene changes: cached scenes are kept by version."""
TIER_MIX = (0.1, 0.3, 0.4, 0.2)
SPLITS = {
    "train": range(2_000_000),
    "val": range(2_000_000, 2_020_000),
    "test": range(2_020_000, 2_040_000),
    "parse_eval": range(2_040_000, 2_042_000),
    "val_fast": range(2_042_000, 2_042_512),
}

_ALL_PAIRS = list(product(vocab.COLORS, vocab.SHAPES))
_TRAINING_PAIRS = [pair for pair in _ALL_PAIRS if pair not in vocab.HELD_OUT]
_SIZES, _BACKGROUNDS = list(vocab.SIZES), list(vocab.BACKGROUNDS)
_TEXTURE_URN = [name for name, share in vocab.TEXTURES.items() for _ in range(round(10 * share))]


@dataclass(frozen=True)
class Scene:
    """A picture, u8 [H,W,3], with its dataset record and the names that the record leaves out.

    `background` is None for sky above sand. `relation` is the root cut's axis in tier 1, where
    the first object is left of ("V") or above ("H") the second. `frame` is a colour in tier 3.
    """

    image: NDArray[np.uint8]
    record: Record
    background: str | None
    relation: str | None
    frame: str | None

    @property
    def caption(self) -> str:
        return self.record["caption"]

    @property
    def tier(self) -> int:
        return self.record["tier"]

    @property
    def objects(self) -> list[Record]:
        return self.record["objects"]


@cache
def possible_tiers(canvas: tuple[int, int]) -> tuple[int, ...]:
    """The tiers that a (height, width) canvas has room for."""
    height, width = canvas
    if min(canvas) < CELL or height % vocab.GRID or width % vocab.GRID:
        raise SprigError(
            f"scenes need sides that are multiples of {vocab.GRID} and at least {CELL} px, "
            f"not {height}×{width}"
        )
    cells = (height // CELL) * (width // CELL)
    fits = (True, cells >= 2, cells >= 3, min(canvas) >= vocab.FRAME)
    return tuple(tier for tier in range(4) if fits[tier])


def make_scene(
    seed: int,
    index: int,
    *,
    tier: int | None = None,
    canvas: Sequence[int] = (64, 64),
    allow_held_out: bool = False,
) -> Scene:
    """Scene `index` of `seed`. With no `tier`, one that fits the canvas is drawn from TIER_MIX."""
    height, width = canvas
    tiers = possible_tiers((height, width))
    rng = Random(f"scene {seed} {index}")
    # Drawn even when given, so that asking for a scene's own tier gives the same scene.
    drawn = rng.choices(tiers, [TIER_MIX[t] for t in tiers])[0]
    tier = drawn if tier is None else int(tier)
    if tier not in tiers:
        raise SprigError(f"a {height}×{width} canvas has tiers {list(tiers)}, not tier {tier}")

    rect = [0, 0, width, height]
    count = (1, 2, rng.randint(3, 5), 1)[tier]
    count = min(count, (height // CELL) * (width // CELL))
    pairs = rng.sample(_ALL_PAIRS if allow_held_out else _TRAINING_PAIRS, count)
    name = rng.choice(_BACKGROUNDS)
    background: str | None = name
    ground, relation, frame = _ground(rng, name), None, None
    if tier == 0:
        tree, cells = _tree_with_cells(rng, rect, ground, 1)
        cells = [min(cells, key=lambda cell: _distance_to_middle(cell["rect"], rect))]
    elif tier == 1:
        relation = rng.choice([axis for axis in "VH" if _cuts_between_cells(rect, axis)])
        tree, cells = _one_on_each_side(rng, rect, ground, relation)
    elif tier == 2 and rng.random() < 0.5 and _cuts_between_cells(rect, "H"):
        background = None
        tree, cells = _sky_above_sand(rng, rect, count)
    elif tier == 2:
        tree, cells = _tree_with_cells(rng, rect, ground, count)
    else:
        frame = rng.choice([color for color in vocab.COLORS if color != pairs[0][0]])
        tree, hole = framed_tree(rng, rect, ground, _ink(rng, frame))
        cells = [hole]
    if tier == 2:
        cells = rng.sample(cells, count)

    objects: list[Record] = []
    for cell, pair in zip(cells, pairs, strict=True):
        cell["obj"] = len(objects)
        objects.append(random_object(rng, *pair, cell["rect"], centred=tier == 0))
    caption, template, partial = write_caption(rng, tier, objects, background, relation, frame)
    record = {
        "idx": int(index),
        "tier": tier,
        "caption": caption,
        "template_id": template,
        "partial": partial,
        "objects": objects,
        "tree": tree,
    }
    return Scene(render(record), record, background, relation, frame)


def split_scene(seed: int, split: str, position: int, canvas: Sequence[int] = (64, 64)) -> Scene:
    """Scene `position` of a split. `parse_eval` takes the tiers in turn."""
    if position >= len(SPLITS[split]):
        raise SprigError(f"the {split} split has only {len(SPLITS[split])} scenes")
    tiers = possible_tiers(tuple(canvas))
    tier = tiers[position % len(tiers)] if split == "parse_eval" else None
    return make_scene(seed, SPLITS[split][position], tier=tier, canvas=canvas)


def random_object(rng: Random, color: str, shape: str, cell: Box, centred: bool = False) -> Record:
    """An object's record, with a random size, texture, shade and place in its cell."""
    size = rng.choice(_SIZES)
    width = vocab.SIZES[size]
    height = width * vocab.RECTANGLE_HEIGHT if shape == "rectangle" else width
    left, top = cell[0] + vocab.MARGIN, cell[1] + vocab.MARGIN
    x = round(left + (CELL - 2 * vocab.MARGIN - width) * (0.5 if centred else rng.random()), 2)
    y = round(top + (CELL - 2 * vocab.MARGIN - height) * (0.5 if centred else rng.random()), 2)
    return {
        "shape": shape,
        "color": color,
        "size": size,
        "texture": rng.choice(_TEXTURE_URN),
        "rgb": list(_ink(rng, color)),
        "cell": cell,
        "bbox": [x, y, round(x + width, 2), round(y + height, 2)],
    }


def _ink(rng: Random, name: str) -> RGB:
    return _jitter(rng, vocab.COLORS[name], vocab.COLOR_JITTER)


def _ground(rng: Random, name: str) -> RGB:
    return _jitter(rng, vocab.BACKGROUNDS[name], vocab.BACKGROUND_JITTER)


def _jitter(rng: Random, rgb: RGB, by: int) -> RGB:
    red, green, blue = [value - by + int(rng.random() * (2 * by + 1)) for value in rgb]
    return red, green, blue


def _distance_to_middle(cell: Box, rect: Box) -> int:
    return (cell[0] + cell[2] - rect[2]) ** 2 + (cell[1] + cell[3] - rect[3]) ** 2


def _cuts_between_cells(rect: Box, axis: str) -> list[int]:
    """Root cuts that leave room for a cell on both sides."""
    side = rect[2 + "VH".index(axis)]
    return [cut for cut in cut_offsets(side) if CELL <= cut <= side - CELL]


def _tree_with_cells(rng: Random, rect: Box, fill: RGB, count: int) -> tuple[Record, list[Record]]:
    while True:
        tree, cells = random_tree(rng, rect, fill)
        if len(cells) >= count:
            return tree, cells


def _one_on_each_side(rng: Random, rect: Box, fill: RGB, axis: str) -> tuple[Record, list[Record]]:
    cut = rng.choice(_cuts_between_cells(rect, axis))
    sides = [_tree_with_cells(rng, half, fill, 1) for half in halves(rect, axis, cut)]
    tree = inner_node(rect, axis, cut, [side for side, _ in sides])
    return tree, [rng.choice(cells) for _, cells in sides]


def _sky_above_sand(rng: Random, rect: Box, count: int) -> tuple[Record, list[Record]]:
    sky, sand = _ground(rng, "sky"), _ground(rng, "sand")
    while True:
        cut = rng.choice(cut_offsets(rect[3]))
        top, bottom = halves(rect, "H", cut)
        (above, high), (below, low) = random_tree(rng, top, sky), random_tree(rng, bottom, sand)
        if len(high) + len(low) >= count:
            return inner_node(rect, "H", cut, [above, below]), high + low
