"""Choosing among scored options: the best one, or a draw."""

import numpy as np
import torch
from torch import Tensor

from sprig.errors import SprigError

STRUCTURE, MATERIAL = 0, 1


def stream(seed: int, purpose: int, device: torch.device) -> torch.Generator:
    """Streams of different purposes are independent, even for equal seeds."""
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise SprigError(f"a seed must be a whole number of at least 0, not {seed!r}")
    state = np.random.SeedSequence(int(seed), spawn_key=(purpose,)).generate_state(1, np.uint64)
    return torch.Generator(device).manual_seed(int(state[0]))


def choose(scores: Tensor, generator: torch.Generator | None) -> Tensor:
    """[n, K] log-weights -> [n] indices: drawn, or with no generator the largest."""
    if generator is None:
        return scores.argmax(1)
    below = scores.softmax(1).cumsum(1)
    return torch.searchsorted(below, _marks(below[:, -1], generator)[:, None])[:, 0]


class Urns:
    """`choose` for many draws from the few rows of one table of probabilities, [rows, K]."""

    def __init__(self, shares: Tensor) -> None:
        below = shares.cumsum(1)
        self._options, self._totals = shares.shape[1], below[:, -1]
        # Row r is lifted by 2r, so that one sorted list holds them all.
        lifts = 2 * torch.arange(len(shares), device=shares.device)
        self._below = (below.double() + lifts[:, None]).flatten()

    def draw(self, row: Tensor, generator: torch.Generator) -> Tensor:
        marks = _marks(self._totals[row], generator).double() + 2 * row
        return torch.searchsorted(self._below, marks) - row * self._options


def _marks(totals: Tensor, generator: torch.Generator) -> Tensor:
    """In (0, total], so that an option of weight zero is never the first to reach its mark."""
    share = 1 - torch.rand(len(totals), generator=generator, device=totals.device)
    return share.to(totals.dtype) * totals
