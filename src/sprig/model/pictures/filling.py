"""Spreading known values smoothly over the rest of a picture."""

import torch.nn.functional as F
from torch import Tensor

SMOOTHINGS = 8  # at each scale


def smooth_fill(values: Tensor, known: Tensor, default: float) -> Tensor:
    """float [B, H, W, C], as given where `known` [B, H, W], and near to harmonic elsewhere."""
    weights = known[:, None].to(values.dtype)
    return _fill(values.movedim(3, 1) * weights, weights, default).movedim(1, 3)


def _fill(weighted: Tensor, weights: Tensor, default: float) -> Tensor:
    """From the same at half the size, by Jacobi steps."""
    known, own = weights > 0, weighted / weights.clamp(min=1e-12)
    if max(own.shape[2:]) == 1:
        return own.where(known, default)
    height, width = own.shape[2:]
    halves = (
        F.adaptive_avg_pool2d(x, (-(-height // 2), -(-width // 2))) for x in (weighted, weights)
    )
    filled = F.interpolate(
        _fill(next(halves), next(halves), default), (height, width), mode="bilinear"
    )
    for _ in range(SMOOTHINGS):
        filled = F.avg_pool2d(F.pad(own.where(known, filled), (1,) * 4, "replicate"), 3, 1)
    return own.where(known, filled)
