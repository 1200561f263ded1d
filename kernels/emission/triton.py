"""Emission scoring on a GPU: one warp per texel and 32 pixels. Nothing waits for the device."""

import torch
from torch import Tensor
from triton import cdiv

from sprig.kernels.emission import triton_loops
from sprig.kernels.emission.problem import Emission, Tiles
from sprig.kernels.triton_math import as_float, launch

TILE = 32
FORWARD_TEXELS = 4
BACKWARD_TEXELS = 1  # so that one texel in use keeps no idle one running


def _arguments(emission: Emission, tiles: Tiles) -> tuple[Tensor, ...]:
    return *tiles, emission.source.contiguous(), *map(as_float, emission[3:])


def _sizes(emission: Emission) -> tuple[int, int, int, int]:
    _, texels, _, sources = emission.coarse.shape
    return texels, emission.light.shape[1], len(emission.source), sources


def forward(emission: Emission, tiles: Tiles) -> Tensor:
    arguments, sizes = _arguments(emission, tiles), _sizes(emission)
    batch, n_tiles, leaves = arguments[1].shape
    # Parts are summed afterwards, not atomically, so that scores are the same on every run.
    parts = arguments[0].new_empty(batch, n_tiles, leaves, sizes[0])
    launch(
        triton_loops.forward,
        (batch, cdiv(sizes[0], FORWARD_TEXELS), n_tiles),
        *(*arguments, parts, *sizes),
        TEXELS=FORWARD_TEXELS,
        TILE=TILE,
        num_warps=FORWARD_TEXELS,
    )
    return parts.sum(1)


def backward(emission: Emission, tiles: Tiles, grad: Tensor) -> tuple[Tensor, ...]:
    arguments, sizes = _arguments(emission, tiles), _sizes(emission)
    batch, n_tiles, _ = arguments[1].shape
    grad_scores = as_float(grad.mT)
    grads = tuple(map(torch.zeros_like, arguments[3:]))
    # Images vary fastest, so programs that run together add to different rows of the light's.
    launch(
        triton_loops.backward,
        (batch, cdiv(sizes[0], BACKWARD_TEXELS), n_tiles),
        *(*arguments, grad_scores, grad_scores.any(2), *grads, *sizes),
        TEXELS=BACKWARD_TEXELS,
        TILE=TILE,
        num_warps=BACKWARD_TEXELS,
    )
    return grads
