"""Whether an image's own caption gives it a higher likelihood than wrong captions do."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

from sprig.eval.batches import Captioned, Images
from sprig.eval.likelihood import captioned_bpd
from sprig.eval.report import SHOWN, Gallery, figure
from sprig.eval.score import Score, share

if TYPE_CHECKING:
    from sprig.model.sprig import SprigModel

RIVALS = 7


@dataclass(frozen=True)
class Contest:
    """An image's own caption against its rivals. A tie counts against it."""

    image: Images
    caption: str
    rank: int
    best_rival: str
    margin_bits: float


def rank_captions(
    model: "SprigModel", cases: Sequence[Captioned], rivals: Sequence[Sequence[str]]
) -> list[Contest]:
    fields = [[case.caption, *others] for case, others in zip(cases, rivals, strict=True)]
    images = [case.image for case, field in zip(cases, fields, strict=True) for _ in field]
    bpd = captioned_bpd(model, images, list(chain(*fields)), "ranking captions")
    parts = np.split(bpd, np.cumsum([len(field) for field in fields])[:-1])
    contests = []
    for case, others, part in zip(cases, rivals, parts, strict=True):
        margins = (part[1:] - part[0]) * case.image.size
        rank, best = 1 + int((~(margins > 0)).sum()), others[margins.argmin()]
        contests.append(Contest(case.image, case.caption, rank, best, float(margins.min())))
    return contests


def wins(contests: Sequence[Contest]) -> Score:
    ranks = np.array([contest.rank for contest in contests])
    return replace(share(ranks == 1), details={"mean_rank": float(ranks.mean())})


def lost_contests(title: str, contests: Sequence[Contest]) -> Gallery:
    lost = sorted((c for c in contests if c.rank > 1), key=lambda c: c.margin_bits)[:SHOWN]
    notes = (f"{-c.margin_bits:z.1f} bits behind “{c.best_rival}”" for c in lost)
    return Gallery(
        title, [figure([c.image], c.caption, note) for c, note in zip(lost, notes, strict=True)]
    )
