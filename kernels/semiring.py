"""The sum of the log semiring (logsumexp), or with `maximum` of the Viterbi semiring (max).

Its gradient is 0, not NaN, where every term is -inf.
"""

import torch
from torch import Tensor


def log_sum(scores: Tensor, dim: int, maximum: bool = False) -> Tensor:
    """logsumexp over `dim`, or the max."""
    if maximum:
        return scores.amax(dim)
    peak = scores.detach().amax(dim, keepdim=True)
    total = (scores - peak.nan_to_num(neginf=0.0)).exp().sum(dim)
    # A sum with a finite peak is at least 1, so only an empty one is raised.
    return total.clamp(min=0.5).log() + peak.squeeze(dim)


def log_add(a: Tensor, b: Tensor, maximum: bool = False) -> Tensor:
    return log_sum(torch.stack(torch.broadcast_tensors(a, b)), 0, maximum)
