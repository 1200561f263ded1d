"""Emission scoring and painting on a CPU: a few texels or leaves a task, in lanes of pixels."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from sprig.kernels.emission import cpu_loops, cpu_paint
from sprig.kernels.emission.problem import Emission, Painting, Tiles
from sprig.kernels.lanes import LANES
from sprig.kernels.simd import Array, as_array
from sprig.kernels.threads import for_each

_TEXELS_PER_TASK = 4
_LEAVES_PER_TASK = 64


def tile_size() -> int:
    return LANES


def _padded(source: Tensor, bias: Tensor) -> tuple[Array, Array]:
    """To whole lanes of pixels. Unsigned indices spare every lookup a test for wrapping around."""
    if missing := -len(source) % LANES:
        source, bias = torch.cat([source, source[-1:].expand(missing)]), F.pad(bias, (0, missing))
    return as_array(source, torch.long).view(np.uint64), as_array(bias)


def _gains_and_shifts(light: Tensor) -> Array:
    return as_array(torch.cat([1 + light[..., :3], light[..., 3:]], -1))


def _arguments(emission: Emission, tiles: Tiles) -> tuple[Array, ...]:
    (planes, has_tails), (source, bias) = tiles, _padded(emission.source, emission.bias)
    tails, light = as_array(has_tails.any(2), torch.bool), _gains_and_shifts(emission.light)
    return as_array(planes), tails, source, light, as_array(emission.coarse), bias


def _tasks(emission: Emission) -> list[tuple[int, int]]:
    texels = len(emission.bias)
    return [(t, min(t + _TEXELS_PER_TASK, texels)) for t in range(0, texels, _TEXELS_PER_TASK)]


def forward(emission: Emission, tiles: Tiles) -> Tensor:
    arguments, tasks = _arguments(emission, tiles), _tasks(emission)
    batch, leaves = emission.light.shape[:2]
    scores = np.zeros((batch, len(emission.bias), leaves), np.float32)
    for_each(lambda i: cpu_loops.forward(*tasks[i], *arguments, scores), len(tasks))
    return torch.from_numpy(scores).transpose(1, 2).contiguous()


def backward(emission: Emission, tiles: Tiles, grad: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    arguments, tasks = _arguments(emission, tiles), _tasks(emission)
    grad_scores = as_array(grad.transpose(1, 2))
    grad_light = np.zeros((len(tasks), *emission.light.shape), np.float32)
    grad_coarse = np.zeros(emission.coarse.shape, np.float32)
    grad_bias = np.zeros(arguments[-1].shape, np.float32)

    def task(i: int) -> None:
        grads = grad_scores, grad_light[i], grad_coarse, grad_bias
        cpu_loops.backward(*tasks[i], *arguments, *grads)

    for_each(task, len(tasks))
    light, coarse, bias = map(torch.from_numpy, (grad_light.sum(0), grad_coarse, grad_bias))
    return light, coarse, bias[..., : len(emission.source)]


def paint(image: Tensor, job: Painting) -> None:
    """Central colours, into uint8 [pictures, H, W, 3]."""
    leaves = as_array(torch.stack([job.row, job.texel, *job.corner.T], 1), torch.long)
    shared = *_padded(job.source, job.bias), as_array(job.coarse), _gains_and_shifts(job.light)
    chunks = [chunk.numpy() for chunk in job.row.argsort().split(_LEAVES_PER_TASK)]
    pixels = image.numpy()
    for_each(lambda i: cpu_paint.paint(chunks[i], leaves, job.size, *shared, pixels), len(chunks))
