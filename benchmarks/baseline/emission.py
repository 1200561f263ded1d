"""Dense PixelCNN++ scoring of every leaf against every texel, in checkpointed chunks of leaves."""

import math
from collections.abc import Callable
from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from sprig.lattice import Lattice

# Of (subpixel, component) terms. On a CPU larger chunks leave the cache, and are paged in afresh.
TERMS_PER_CHUNK = {"cpu": 2**21, "cuda": 2**28}


def _score(pixels: Tensor, light: Tensor, atlas: Tensor) -> Tensor:
    """pixels [B, n, 3, P] in [-1, 1], light [B, n, 6], atlas [B, T, 40, P] -> [B, n, T]."""
    parts = atlas.unflatten(2, (4, 10))[:, None]
    x, light = pixels[:, :, None, None], light[:, :, None, None, :, None]
    means = parts[..., 1:4, :] * (1 + light[..., :3, :]) + light[..., 3:, :]
    log_scales, couplings = parts[..., 4:7, :].clamp(-7, 2), parts[..., 7:, :].tanh()
    (red, green, _), (g_r, b_r, b_g) = x.unbind(-2), couplings.unbind(-2)
    mean_r, mean_g, mean_b = means.unbind(-2)
    means = torch.stack([mean_r, mean_g + g_r * red, mean_b + b_r * red + b_g * green], -2)

    centred, inverse = x - means, (-log_scales).exp()
    upper, lower = inverse * (centred + 1 / 255), inverse * (centred - 1 / 255)
    middle = inverse * centred
    mass = upper.sigmoid() - lower.sigmoid()
    midpoint = middle - log_scales - 2 * F.softplus(middle) - math.log(127.5)
    log_mass = torch.where(mass > 1e-5, mass.clamp(min=1e-12).log(), midpoint)
    log_mass = torch.where(x > 0.999, -F.softplus(lower), log_mass)
    log_mass = torch.where(x < -0.999, upper - F.softplus(upper), log_mass)
    return (log_mass.sum(-2) + parts[..., 0, :].log_softmax(-2)).logsumexp(-2).sum(-1)


@cache
def _scorer(device_type: str) -> Callable[[Tensor, Tensor, Tensor], Tensor]:
    return torch.compile(_score) if device_type == "cuda" else _score


def resized(atlas: Tensor, height: int, width: int) -> Tensor:
    """[..., 40, 16, 16] -> [..., 40, height, width]."""
    pooled = F.adaptive_avg_pool2d(atlas.reshape(-1, *atlas.shape[-3:]), (height, width))
    return pooled.view(*atlas.shape[:-2], height, width)


def score_leaves(lattice: Lattice, image: Tensor, atlas: Tensor, light: Tensor) -> Tensor:
    """image u8 [B, H, W, 3], atlas [B, T, 40, 16, 16], light [B, leaves, 6] -> [B, leaves, T]."""
    score, scores = _scorer(image.device.type), []
    for shape in lattice.leaf_shapes:
        texels = resized(atlas, shape.rows * lattice.grid, shape.columns * lattice.grid).flatten(3)
        per_leaf = lattice.patches(image / 127.5 - 1, shape), light[:, shape.regions]
        per_chunk = max(1, TERMS_PER_CHUNK[image.device.type] // (12 * texels[:, :, 0].numel()))
        for chunk in zip(*(part.split(per_chunk, 1) for part in per_leaf), strict=True):
            scores.append(checkpoint(score, *chunk, texels, use_reentrant=False))
    return torch.cat(scores, 1)
