"""The unusual pictures of a collection, and where each is unusual.

A picture's bpd mostly says how busy it is, and a missing patch even lowers it. So each small
window gets five measures, and each measure is compared with the rest of the collection:

    cost     what the model pays for the window's dearest pixels
    mismatch how seldom the others have pixels of that cost at that contrast, in or out of an object
    colour   how seldom they have that colour, at about that contrast and cost
    crisp    pixels outside objects that are very like one neighbour and very unlike another
    blank    pixels outside objects that equal all their neighbours

    z = (the measure − the median of the pictures' largest) / (their 85th percentile − that median)

A window's score is the weighted mean of asinh z, and a picture's is that of its highest window.
"""

import math
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import batched
from tempfile import TemporaryFile
from typing import IO, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from sprig.errors import SprigError
from sprig.grammar.tree import Rect
from sprig.model.sprig import SprigModel
from sprig.tasks.edits.regions import window
from sprig.tasks.explaining import explain
from sprig.tasks.inputs import Source, pixels
from sprig.tasks.objects import objects_of
from sprig.tasks.scoring import BATCH, NATS_PER_BPD

FEWEST, ENOUGH = 3, 20  # pictures
WINDOW, STRIDE = 16, 4  # px
WEIGHTS = 1, 1, 1, 2, 1
CONTRASTS, COSTS, SHADES = 12, 20, 8  # bins
BINS = 2 * CONTRASTS**2 * COSTS, 2 * SHADES**3 * 9
PSEUDOCOUNTS, RARE = (1, 2), (9, 10)  # a bin is rare below a share of exp(−RARE)
NEARLY = 0.85


@dataclass(frozen=True)
class Outlier:
    """A `score` of 0 is the usual one. `region` is on the canvas."""

    index: int  # among the pictures that were given
    score: float
    region: Rect
    bpd: float
    image: Image.Image | None = None


class _Pixels(NamedTuple):
    """Of one picture. Each is [H, W]."""

    nats: Tensor
    crisp: Tensor
    blank: Tensor
    bins: tuple[Tensor, Tensor]  # for mismatch, and for colour


def find_outliers(model: SprigModel, images: Iterable[Source], keep: int = 0) -> list[Outlier]:
    """Every picture, the most unusual first. The first `keep` have their `image`.

    Pictures are read once, under the empty caption, and wait in a temporary file.
    """
    canvas, bpd = model.config.canvas, []
    counts = [torch.zeros(size) for size in BINS]
    with TemporaryFile() as file:
        spool = _Spool(file, canvas)
        for batch in batched((pixels(model, each) for each in images), BATCH, strict=False):
            given = torch.cat(batch)
            for image, seen in zip(given, explain(model, given, [""] * len(batch)), strict=True):
                bpd.append((seen.nats.sum() + seen.rest) / (NATS_PER_BPD * seen.nats.size))
                objects = np.zeros(canvas, bool)
                for thing in objects_of(model, image, seen.tree):
                    objects[window(thing.box)] |= thing.mask
                row = spool.add(image.numpy(), seen.nats, objects)
                for total, bins in zip(counts, _describe(*row).bins, strict=True):
                    total += bins.flatten().bincount(minlength=len(total))
        _check_count(len(bpd))

        def measures() -> Iterator[Tensor]:
            return (_measures(_describe(*spool[index]), counts) for index in range(len(bpd)))

        largest = torch.stack([each.amax((1, 2)) for each in measures()])  # [pictures, measures]
        usual, high = largest.quantile(torch.tensor([0.5, 0.85]), 0)[..., None, None]
        spread = high - usual + 1e-3 * largest.amax(0)[:, None, None] + 1e-9
        weights, found = torch.tensor(WEIGHTS)[:, None, None] / sum(WEIGHTS), []
        for index, each in enumerate(measures()):
            scores = (weights * ((each - usual) / spread).clamp(min=-1).asinh()).sum(0)
            found.append(Outlier(index, float(scores.max()), _region(scores, canvas), bpd[index]))
        found.sort(key=lambda each: -each.score)
        for rank, top in enumerate(found[:keep]):
            found[rank] = replace(top, image=Image.fromarray(spool[top.index][0].numpy()))
    return found


def _check_count(count: int) -> None:
    if count < FEWEST:
        raise SprigError(f"outliers are found among at least {FEWEST} pictures, not {count}")
    if count < ENOUGH:
        message = f"{count} pictures say little about what is usual; {ENOUGH} or more are better"
        warnings.warn(message, stacklevel=4)


def _describe(image: Tensor, nats: Tensor, objects: Tensor) -> _Pixels:
    """Contrasts are log(1 + the difference) to the nearest and the furthest earlier neighbour."""
    colours, nats = image.movedim(2, 0).float(), nats.clamp(min=0)
    padded = F.pad(colours, (1, 1, 1, 0), mode="replicate")
    near = padded[:, 1:, :-2], padded[:, :-1, 1:-1], padded[:, :-1, :-2], padded[:, :-1, 2:]
    steps = (colours - torch.stack(near)).abs().amax(1).log1p()  # [west, north, ...; H, W]
    least, most = steps.aminmax(dim=0)
    least[0], least[:, 0] = steps[0, 0], steps[1, :, 0]  # or an edge's pixel would meet itself
    inside = F.max_pool2d(objects[None].float(), 3, 1, 1)[0].long()  # with their soft rims

    def binned(values: Tensor, count: int) -> Tensor:
        return values.long().clamp(max=count - 1)

    contrast = binned(2 * least, CONTRASTS) * CONTRASTS + binned(2 * most, CONTRASTS)
    red, green, blue = binned(colours * SHADES / 256, SHADES)
    shade = ((red * SHADES + green) * SHADES + blue) * 9
    bins = (
        2 * (contrast * COSTS + binned(2.5 * nats.sqrt(), COSTS)) + inside,
        2 * (shade + 3 * binned(most / 1.5, 3) + binned(nats / 6, 3)) + inside,
    )
    high, negated_low = F.max_pool2d(torch.stack([colours, -colours]), 3, 1, 1)
    blank = (high == -negated_low).all(0)
    return _Pixels(nats, (most - least) * (1 - inside), blank * (1.0 - inside), bins)


def _measures(own: _Pixels, counts: list[Tensor]) -> Tensor:
    """[5, rows, columns] of windows. A picture is left out of the counts that judge it."""
    maps = [own.nats**4]
    for bins, total, extra, rare in zip(own.bins, counts, PSEUDOCOUNTS, RARE, strict=True):
        others = (total - bins.flatten().bincount(minlength=len(total))).clamp(min=0)
        maps.append((-((others[bins] + extra) / others.sum()).log() - rare).clamp(min=0))
    maps += [own.crisp**4, own.blank]
    means = F.avg_pool2d(torch.stack(maps), _window(own.nats.shape), STRIDE)
    means[[0, 3]] **= 0.25
    return means


def _window(canvas: tuple[int, ...]) -> int:
    return min(WINDOW, math.ceil(min(canvas) / 2))


def _region(scores: Tensor, canvas: tuple[int, int]) -> Rect:
    """The highest window, and those that overlap it and are nearly as high."""
    side, best = _window(canvas), torch.stack(torch.unravel_index(scores.argmax(), scores.shape))
    corners = (scores >= scores.max() - (1 - NEARLY) * scores.max().abs()).nonzero()
    corners = STRIDE * corners[(STRIDE * (corners - best).abs() < side).all(1)]
    (y0, x0), (y1, x1) = corners.amin(0).tolist(), (corners.amax(0) + side).tolist()
    return x0, y0, x1, y1


class _Spool:
    """Each picture's pixels, costs and objects, on the disk: 8 bytes a pixel."""

    def __init__(self, file: IO[bytes], canvas: tuple[int, int]) -> None:
        self._file = file
        self._row = np.dtype([("", "u1", (*canvas, 3)), ("", "f4", canvas), ("", "?", canvas)])

    def add(self, *fields: np.ndarray) -> list[Tensor]:
        row = np.array([fields], self._row)
        self._file.write(row.tobytes())
        return [torch.tensor(field) for field in row[0]]

    def __getitem__(self, index: int) -> list[Tensor]:
        self._file.seek(index * self._row.itemsize)
        row = np.frombuffer(self._file.read(self._row.itemsize), self._row)
        return [torch.tensor(field) for field in row[0]]
