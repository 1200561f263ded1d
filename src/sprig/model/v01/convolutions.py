"""The atlas renderer's two 3×3 convolutions, as matrix products over its 4×4 planes."""

from functools import lru_cache

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sprig.kernels.linear import linear

SEED = 4
"""Pixels a side."""
NARROW = 16
"""With no more channels than this, moving each tap's output costs more than sharing it saves."""


@lru_cache(maxsize=8)
@torch.inference_mode(False)
def _constants(dtype: torch.dtype, device: torch.device) -> list[Tensor]:
    """Each is one axis's matrix, applied down and across."""
    # Toom-Cook: a row's convolution is a product of polynomials, which their values at six points
    # fix. With points spread evenly round a circle it rounds no worse than the direct sum.
    angles = np.pi * np.arange(SEED + 2)[:, None] / (SEED + 2)

    def values(terms: int) -> np.ndarray:
        return np.cos(angles) ** np.arange(terms)[::-1] * np.sin(angles) ** np.arange(terms)

    toom_cook = values(SEED), values(3)[:, ::-1], np.linalg.inv(values(SEED + 2))[1:-1]
    # Which upsampled pixels read which source pixel through which tap.
    source, tap, pixel = np.ogrid[:SEED, :3, : 2 * SEED]
    reads = (pixel + tap - 1) // 2 == source
    both = [*(np.kron(m, m) for m in toom_cook), np.kron(reads, reads).reshape(-1, 4 * SEED**2)]
    return [torch.tensor(matrix, dtype=dtype, device=device) for matrix in both]


def folded(seed: nn.Linear, conv: nn.Conv2d) -> tuple[Tensor, Tensor]:
    """The weight and bias of `seed`, then `conv`, as one linear map onto [16 pixels, channels]."""
    weight, channels = conv.weight, conv.in_channels
    of_planes, of_taps, back, _ = _constants(weight.dtype, weight.device)
    # Never in bf16, since the way back magnifies rounding.
    with torch.autocast("cuda" if weight.is_cuda else "cpu", enabled=False):
        planes = of_planes.expand(channels, -1, -1) @ seed.weight.view(channels, SEED**2, -1)
        taps = (of_taps @ weight.view(-1, 9).T.contiguous()).view(len(of_taps), -1, channels)
        whole = back @ (taps @ planes.transpose(0, 1)).flatten(1)
        bias = conv(seed.bias.view(1, channels, SEED, SEED))[0].flatten(1).T
    return whole.view(-1, seed.in_features), bias.flatten()


class KeptFold:
    """`folded`, kept until a weight changes wherever it needs no gradient.

    It compares the weights themselves, since fused optimisers and `.data` leave no other trace.
    A GPU would have to wait for that answer, so it folds every time.
    """

    def __init__(self) -> None:
        self._kept: tuple[list[Tensor], tuple[Tensor, Tensor]] | None = None

    def __call__(self, seed: nn.Linear, conv: nn.Conv2d) -> tuple[Tensor, Tensor]:
        weights, kept = [*seed.parameters(), *conv.parameters()], self._kept
        is_learning = torch.is_grad_enabled() and any(weight.requires_grad for weight in weights)
        if is_learning or not seed.weight.is_cpu:
            return folded(seed, conv)
        if kept is None or not all(map(_same, kept[0], weights)):
            with torch.inference_mode(False), torch.no_grad():
                kept = self._kept = [weight.clone() for weight in weights], folded(seed, conv)
        return kept[1]


def _same(a: Tensor, b: Tensor) -> bool:
    return a.dtype == b.dtype and torch.equal(a, b)


def upsampled_conv(conv: nn.Conv2d, features: Tensor) -> Tensor:
    """`conv` after a nearest upsample: [n, 16, channels] -> [n, outputs, 8, 8].

    Each tap meets each source pixel once, not four times.
    """
    assert conv.bias is not None
    if conv.in_channels <= NARROW:
        planes = features.mT.unflatten(2, (SEED, SEED)).contiguous()
        return conv(F.interpolate(planes, 2 * SEED))
    tapped = linear(features, conv.weight.permute(2, 3, 0, 1).flatten(0, 2))
    reads = _constants(tapped.dtype, tapped.device)[3].T.expand(len(tapped), -1, -1)
    pixels = torch.baddbmm(conv.bias, reads, tapped.view(len(tapped), -1, conv.out_channels))
    return pixels.mT.contiguous().unflatten(2, (2 * SEED, 2 * SEED))
