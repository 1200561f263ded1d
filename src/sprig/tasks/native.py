"""Pictures of any size, at their own resolution: a few tiles of the canvas's size at a time."""

import math
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import batched, pairwise, product
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from sprig.data.given import fitted, one_picture
from sprig.errors import InputChanged, SprigError
from sprig.grammar.tree import ParseNode, Rect
from sprig.model.objects import Pixels
from sprig.model.sprig import SprigModel
from sprig.tasks.captions import encode
from sprig.tasks.edits.regions import centre, window
from sprig.tasks.explaining import explain
from sprig.tasks.inputs import Source
from sprig.tasks.objects import Object, in_order, objects_of
from sprig.tasks.scoring import BATCH, NATS_PER_BPD, Score, ranked

MAX_PIXELS = 4096**2
SLACK = 2  # px by which two tiles may disagree about an object's centre
SHARED = 1 / 3  # of its box, past which an object is one that another tile found
APPROXIMATE = (
    "the score of a picture that is no whole number of tiles is approximate: this model cannot "
    "sum out the pixels past its edge"
)


class Tile(NamedTuple):
    rect: Rect  # on the picture, which it may overhang
    tree: ParseNode  # in the tile's own pixels


@dataclass(frozen=True)
class NativeParse:
    image: Image.Image
    objects: list[Object]
    tiles: list[Tile]


def parse(model: SprigModel, image: Source, caption: str = "") -> NativeParse:
    """Tiles overlap, so that every object lies whole in one. Each is parsed under the caption.

    An object is taken from the tile in whose middle it is.
    """
    given, config = _pixels(image), model.config
    axes = zip(given.shape[:2], config.canvas, strict=True)
    sides = (max(each.shape[:2]) for each in model.object_pictures().values())
    largest = max(sides, default=config.leaf)
    spans = list(product(*(_overlapping(*axis, config.grid, largest) for axis in axes)))
    embedded, tiles, objects = encode(model, [caption]), [], []
    for part in batched(spans, BATCH, strict=False):
        batch = _cut(given, [(down[0], across[0]) for down, across in part], config.canvas)[0]
        for span, tile, tree in zip(part, batch, model.map_parse(batch, *embedded), strict=True):
            (y, top, bottom), (x, left, right) = span
            tiles.append(Tile((x, y, x + config.canvas[1], y + config.canvas[0]), tree))
            for each in (found.moved(x, y) for found in objects_of(model, tile, tree)):
                across, down = centre(each.box)
                if left - SLACK <= across < right + SLACK and top - SLACK <= down < bottom + SLACK:
                    far = math.dist((across, down), centre(tiles[-1].rect))
                    objects.append((far, len(tiles), each.within(given.shape[1], given.shape[0])))
    return NativeParse(
        Image.fromarray(given), in_order(_once_each(objects, given.shape[:2])), tiles
    )


def is_exact(model: SprigModel, size: Sequence[int]) -> bool:
    """Whether a picture of this (height, width) is given a true likelihood."""
    sides = zip(size, model.config.canvas, strict=True)
    return model.exact_masking or not any(length % side for length, side in sides)


@torch.no_grad()
def rank_captions(model: SprigModel, image: Source, captions: Sequence[str]) -> list[Score]:
    """The likelihood is that of independent tiles side by side. What overhangs is hidden."""
    given, captions = _pixels(image), list(dict.fromkeys(captions))
    if not is_exact(model, given.shape[:2]):
        warnings.warn(APPROXIMATE, InputChanged, stacklevel=2)
    embedded, nats = [encode(model, [caption]) for caption in captions], np.zeros(len(captions))
    for _, tiles, visible in _side_by_side(given, model.config.canvas):
        scores = (model.log_marginal(tiles, *each, visible=visible) for each in embedded)
        nats += [float(each.double().sum()) for each in scores]
    return ranked(captions, nats.tolist(), given.shape[0] * given.shape[1])


def score(model: SprigModel, image: Source, caption: str = "") -> float:
    return rank_captions(model, image, [caption])[0].bpd


def bits_map(model: SprigModel, image: Source, caption: str = "") -> NDArray[np.float64]:
    """bpd [H, W], whose mean is `score`."""
    given, (height, width) = _pixels(image), model.config.canvas
    nats = np.zeros(given.shape[:2])
    for corners, tiles, visible in _side_by_side(given, (height, width)):
        explained = explain(model, tiles, [caption] * len(tiles), visible)
        for (y, x), seen in zip(corners, explained, strict=True):
            own = nats[window((x, y, x + width, y + height))]
            own[:] = seen.nats[: len(own), : own.shape[1]]
            own += (seen.nats.sum() + seen.rest - own.sum()) / own.size
    return nats / NATS_PER_BPD


def _pixels(image: Source) -> Pixels:
    given = fitted(one_picture(image), None).pixels
    height, width, _ = given.shape
    if height * width > MAX_PIXELS or max(height, width) > MAX_PIXELS // 256:
        raise SprigError(
            f"it is {width}×{height}, and the limit at a picture's own resolution is "
            f"{MAX_PIXELS:,} pixels, and {MAX_PIXELS // 256:,} a side"
        )
    return given


def _overlapping(length: int, side: int, grid: int, size: int) -> list[tuple[int, float, float]]:
    """Along one axis: where each tile starts, on the grid, and the span that it answers for."""
    step = max(grid, (side - min(size, side // 2)) // grid * grid)
    last = max(0, math.ceil((length - side) / grid) * grid)
    starts = [*range(0, last, step), last]
    edges = [0, *((a + side + b) / 2 for a, b in pairwise(starts)), length - SLACK]
    return [(start, *span) for start, span in zip(starts, pairwise(edges), strict=True)]


def _side_by_side(
    image: Pixels, canvas: tuple[int, int]
) -> Iterator[tuple[Sequence[tuple[int, ...]], Tensor, Tensor | None]]:
    """Corners, their tiles, and what is visible of those unless that is all of them."""
    starts = (range(0, length, side) for length, side in zip(image.shape, canvas, strict=False))
    for corners in batched(product(*starts), BATCH, strict=False):
        tiles, visible = _cut(image, corners, canvas)
        yield corners, tiles, None if visible.all() else visible


def _cut(
    image: Pixels, corners: Sequence[tuple[int, ...]], canvas: tuple[int, int]
) -> tuple[Tensor, Tensor]:
    """Tiles at each (y, x), with the picture's edge repeated beyond it, and what is on it."""
    y, x = (np.array(corners)[:, axis, None] + np.arange(canvas[axis]) for axis in (0, 1))
    y, x, (height, width, _) = y[:, :, None], x[:, None], image.shape
    tiles = image[y.clip(max=height - 1), x.clip(max=width - 1)]
    return torch.from_numpy(tiles), torch.from_numpy((y < height) & (x < width))


def _once_each(seen: list[tuple[float, int, Object]], size: tuple[int, ...]) -> list[Object]:
    """Of objects, each after its distance from its tile's middle and that tile's number.

    Two tiles both report one that is near the line between their middles, and one of them may
    have seen only a part of it.
    """
    tiles, kept = np.full(size, -1, np.int32), []
    for _, tile, each in sorted(seen, key=lambda row: row[0]):
        under = tiles[window(each.box)]
        if ((under >= 0) & (under != tile)).sum() <= SHARED * under.size:
            kept.append(each)
            under[:] = tile
    return kept
