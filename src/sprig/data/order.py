"""Which image comes when, in closed form, so that any step can be made without those before."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

_PARTS = 10**9


def draws_before(
    step: int, batch_size: int, phases: Sequence[tuple[int, Sequence[float]]]
) -> NDArray[np.int64]:
    """How many images each group gave before `step`. A phase is (first step, group weights)."""
    ends = [start for start, _ in phases[1:]] + [step]
    counts = [
        _divide(batch_size * max(0, min(end, step) - start), weights)
        for (start, weights), end in zip(phases, ends, strict=True)
    ]
    return np.sum(counts, axis=0)


def _divide(total: int, weights: Sequence[float]) -> list[int]:
    """Whole shares of `total`, none of which ever shrinks as `total` grows."""
    parts = [round(_PARTS * weight / sum(weights)) for weight in weights]
    shares = []
    for i, part in enumerate(parts):
        shares.append(total * part // sum(parts[i:]) if part else 0)
        total -= shares[-1]
    return shares


class Epochs:
    """An endless order of `positions`, each once per epoch.

    Each epoch shuffles two fixed halves apart, so that a batch of up to half the positions
    never holds one twice, even where it spans two epochs.
    """

    def __init__(self, positions: NDArray[np.int64], seed: Sequence[int]) -> None:
        self._seed = list(seed)
        self._halves = np.array_split(np.random.default_rng(self._seed).permutation(positions), 2)
        self._epoch, self._order = -1, positions

    def __getitem__(self, draw: int) -> int:
        epoch, place = divmod(draw, len(self._order))
        if epoch != self._epoch:
            rng = np.random.default_rng([*self._seed, epoch + 1])
            self._order = np.concatenate([rng.permutation(half) for half in self._halves])
            self._epoch = epoch
        return int(self._order[place])
