"""Exact likelihoods of pictures, in bits per subpixel (bpd), and where those bits go."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np
import torch
from numpy.typing import NDArray

from sprig.data.given import Given, each_picture
from sprig.errors import SprigError
from sprig.grammar.derive import leaves_of
from sprig.model.sprig import SprigModel
from sprig.tasks.captions import encode
from sprig.tasks.inputs import Source, pixels

BATCH = 64
NATS_PER_BPD = 3 * math.log(2)  # for each pixel


@dataclass(frozen=True)
class Score:
    """`probability` is the caption's share among those it was ranked with, all equal a priori."""

    caption: str
    bpd: float
    log_likelihood: float  # nats
    rank: int
    probability: float


def score(model: SprigModel, image: Given, caption: str = "") -> float | list[float]:
    """The picture's bpd, summed over all trees; for a list or a batch of several, each one's."""
    jobs = ((None, each, [caption]) for each in each_picture(image))
    bpd = [ranked[0].bpd for _, ranked in score_stream(model, jobs)]
    return bpd if len(bpd) > 1 or isinstance(image, list) else bpd[0]


def rank_captions(model: SprigModel, image: Source, captions: Sequence[str]) -> list[Score]:
    """Best first."""
    return next(score_stream(model, [(None, image, captions)]))[1]


def score_stream[Key](
    model: SprigModel, jobs: Iterable[tuple[Key, Source, Sequence[str]]]
) -> Iterator[tuple[Key, list[Score]]]:
    """For each (key, picture, captions), the key and the captions ranked.

    Jobs are read a batch at a time, so memory does not grow with their number.
    """
    batch: list[tuple[Key, torch.Tensor, Sequence[str]]] = []
    for key, image, captions in jobs:
        if isinstance(captions, str) or not captions:
            raise SprigError("captions must be a non-empty list of strings")
        batch.append((key, pixels(model, image), list(dict.fromkeys(captions))))
        if sum(len(job[2]) for job in batch) >= BATCH:
            yield from _scored(model, batch)
            batch = []
    yield from _scored(model, batch)


@torch.no_grad()
def bits_map(model: SprigModel, image: Source, caption: str = "") -> NDArray[np.float64]:
    """bpd [H, W], whose mean is the picture's exact bpd.

    Each leaf of the best parse carries the cost of its own pixels. The rest, which is the price of
    the layout less what the other trees give back, is spread evenly.
    """
    given = pixels(model, image), *encode(model, [caption])
    tree = model.map_parse(*given)[0]
    _, grammar, _, evidence = next(model.observe(*given))
    costs = -evidence.joint(leaves_of([tree], model.lattice)[0]).double().logsumexp(1)
    rest = -evidence.log_z(grammar)(None)[0] - costs.sum()
    nats = np.full(model.config.canvas, rest.item() / math.prod(model.config.canvas))
    for leaf, cost in zip(tree.leaves(), costs.tolist(), strict=True):
        x0, y0, x1, y1 = leaf.rect
        nats[y0:y1, x0:x1] += cost / ((x1 - x0) * (y1 - y0))
    return nats / NATS_PER_BPD


def _scored[Key](
    model: SprigModel, batch: Sequence[tuple[Key, torch.Tensor, Sequence[str]]]
) -> Iterator[tuple[Key, list[Score]]]:
    pairs = [(image, caption) for _, image, captions in batch for caption in captions]
    parts = (pairs[first : first + BATCH] for first in range(0, len(pairs), BATCH))
    nats = chain.from_iterable(_log_likelihoods(model, part) for part in parts)
    per_bpd = NATS_PER_BPD * math.prod(model.config.canvas)
    for key, _, captions in batch:
        own = torch.tensor(list(islice(nats, len(captions))), dtype=torch.float64)
        rows = zip(captions, own.tolist(), own.softmax(0).tolist(), strict=True)
        ranked = enumerate(sorted(rows, key=lambda row: -row[1]), 1)
        yield key, [Score(c, -log_p / per_bpd, log_p, rank, p) for rank, (c, log_p, p) in ranked]


@torch.no_grad()
def _log_likelihoods(model: SprigModel, pairs: Sequence[tuple[torch.Tensor, str]]) -> list[float]:
    images, captions = zip(*pairs, strict=True)
    return model.log_marginal(torch.cat(images), *encode(model, captions)).tolist()
