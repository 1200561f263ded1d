"""The sum of the log semiring (logsumexp), or with `maximum` of the Viterbi semiring (max).

Its gradient is 0, not NaN, where every term is -inf.
"""

from typing import Any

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
    return torch.maximum(a, b) if maximum else _LogAdd.apply(a, b)


class _LogAdd(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor) -> Tensor:
        total = torch.logaddexp(a, b)
        ctx.save_for_backward(a, b, total)
        return total

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, ...]:
        *terms, total = ctx.saved_tensors
        total = total.clamp(min=torch.finfo(total.dtype).min)
        return tuple((term - total).exp_().mul_(grad) for term in terms)
