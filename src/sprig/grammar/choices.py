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
    # In (0, 1], so that an option of weight zero is never the first to reach the mark.
    share = 1 - torch.rand(len(scores), 1, generator=generator, device=scores.device)
    mark = share.to(below.dtype) * below[:, -1:]
    return torch.searchsorted(below, mark)[:, 0]
