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
from sprig.model.sprig import SprigModel
from sprig.tasks.captions import encode
from sprig.tasks.explaining import explain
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
    bpd = [scores[0].bpd for _, scores in score_stream(model, jobs)]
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


def bits_map(model: SprigModel, image: Source, caption: str = "") -> NDArray[np.float64]:
    """bpd [H, W], whose mean is the picture's exact bpd.

    Each leaf of the best parse carries the cost of its own pixels. The rest, which is the price of
    the layout less what the other trees give back, is spread evenly.
    """
    (seen,) = explain(model, pixels(model, image), [caption])
    return (seen.nats + seen.rest / seen.nats.size) / NATS_PER_BPD


def ranked(captions: Sequence[str], nats: Sequence[float], area: int) -> list[Score]:
    """From the log-likelihoods of a picture of `area` pixels."""
    shares = torch.tensor(nats, dtype=torch.float64).softmax(0).tolist()
    rows = enumerate(sorted(zip(captions, nats, shares, strict=True), key=lambda row: -row[1]), 1)
    return [
        Score(c, -log_p / (NATS_PER_BPD * area), log_p, rank, p) for rank, (c, log_p, p) in rows
    ]


def _scored[Key](
    model: SprigModel, batch: Sequence[tuple[Key, torch.Tensor, Sequence[str]]]
) -> Iterator[tuple[Key, list[Score]]]:
    pairs = [(image, caption) for _, image, captions in batch for caption in captions]
    parts = (pairs[first : first + BATCH] for first in range(0, len(pairs), BATCH))
    nats = chain.from_iterable(_log_likelihoods(model, part) for part in parts)
    area = math.prod(model.config.canvas)
    for key, _, captions in batch:
        yield key, ranked(captions, list(islice(nats, len(captions))), area)


@torch.no_grad()
def _log_likelihoods(model: SprigModel, pairs: Sequence[tuple[torch.Tensor, str]]) -> list[float]:
    images, captions = zip(*pairs, strict=True)
    return model.log_marginal(torch.cat(images), *encode(model, captions)).tolist()
