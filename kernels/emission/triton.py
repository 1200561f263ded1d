"""Emission scoring on a GPU: a warp per texel and tile of pixels. Nothing waits for the device."""

import torch
from torch import Tensor

from sprig.kernels.emission import triton_loops
from sprig.kernels.emission.problem import Emission, Tiles
from sprig.kernels.triton_launch import as_float, launch, target

# Left alone, the assembler takes more, which puts the backward pass on the edge of spilling.
_FORWARD_REGISTERS, _BACKWARD_REGISTERS = 128, 240


def tile_size() -> int:
    """A pixel for each thread of a warp."""
    return target().warp_size


def _arguments(emission: Emission, tiles: Tiles) -> tuple[Tensor, ...]:
    return *tiles, emission.source.contiguous(), *map(as_float, emission[3:])


def _sizes(emission: Emission) -> tuple[int, int, int, int]:
    _, texels, _, sources = emission.coarse.shape
    return texels, emission.light.shape[1], len(emission.source), sources


def forward(emission: Emission, tiles: Tiles, margins: Tensor | None) -> Tensor:
    """Every score is whole."""
    arguments, sizes = _arguments(emission, tiles), _sizes(emission)
    batch, n_tiles, leaves = arguments[1].shape
    # Parts are summed afterwards, not atomically, so that scores are the same on every run.
    parts = arguments[0].new_empty(batch, n_tiles, leaves, sizes[0])
    # Texels vary fastest, so programs that run together read the same pixels.
    launch(
        triton_loops.forward,
        (batch * sizes[0], 1, n_tiles),
        *(*arguments, parts, *sizes),
        TILE=tiles[0].shape[-1],
        num_warps=1,
        registers=_FORWARD_REGISTERS,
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
        (batch, sizes[0], n_tiles),
        *(*arguments, grad_scores, grad_scores.any(2), *grads, *sizes),
        TILE=tiles[0].shape[-1],
        num_warps=1,
        registers=_BACKWARD_REGISTERS,
    )
    return grads
