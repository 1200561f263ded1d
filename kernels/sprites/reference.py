"""Stamps' gains in plain torch, in the dtype of the planes: the oracle for the fused kernel."""

import torch
from torch import Tensor

from sprig.kernels.sprites.problem import Stamps, log_ratios

_VALUES_AT_ONCE = 2**24


def gains(
    planes: Tensor, stamps: Stamps, canvas: tuple[int, int], patience: int, hopeless: float
) -> Tensor:
    found = planes.new_full((len(planes), len(stamps.size), *canvas), -torch.inf)
    start = stamps.start.tolist()
    for stamp, size in enumerate(stamps.size.tolist()):
        down, across = (side - own + 1 for side, own in zip(canvas, size, strict=True))
        places = torch.arange(down * canvas[1], device=planes.device).view(down, -1)[:, :across]
        own = slice(start[stamp], start[stamp + 1])
        index = stamps.reads[own].T[..., None, None] + places  # [2, J, down, across]
        terms = stamps.terms[own].T[..., None, None].to(planes.dtype)
        step = max(1, _VALUES_AT_ONCE // max(1, index.numel()))
        for first in range(0, len(planes), step):
            residual, boost = planes[first : first + step, index].unbind(1)
            ratios = log_ratios(residual, boost, terms)
            found[first : first + step, stamp, :down, :across] = ratios.sum(1)
    return found


def placed_gains(planes: Tensor, corners: Tensor, reads: Tensor, terms: Tensor) -> Tensor:
    residual, boost = (planes.take(corners[:, None, None] + own) for own in reads)
    return log_ratios(residual, boost, terms).sum(1)
