"""Emission scoring on a CPU: a few texels per task, vectorised over pixels."""

import numpy as np
import torch
from torch import Tensor

from sprig.kernels.emission import cpu_loops
from sprig.kernels.emission.cpu_loops import TILE
from sprig.kernels.emission.problem import Emission
from sprig.kernels.simd import Array, as_array, for_each

_TEXELS_PER_TASK = 4


def _arguments(emission: Emission) -> tuple[Array, ...]:
    tiles, has_tails = emission.tiles(TILE)
    return (
        as_array(tiles),
        as_array(has_tails, torch.bool),
        as_array(emission.source, torch.long).view(np.uint64),
        *map(as_array, (emission.light, emission.coarse, emission.bias)),
    )


def _tasks(emission: Emission) -> list[tuple[int, int]]:
    texels = len(emission.bias)
    return [(t, min(t + _TEXELS_PER_TASK, texels)) for t in range(0, texels, _TEXELS_PER_TASK)]


def forward(emission: Emission) -> Tensor:
    arguments, tasks = _arguments(emission), _tasks(emission)
    batch, leaves = emission.light.shape[:2]
    scores = np.zeros((batch, len(emission.bias), leaves), np.float32)
    for_each(lambda i: cpu_loops.forward(*tasks[i], *arguments, scores), len(tasks))
    return torch.from_numpy(scores).transpose(1, 2).contiguous()


def backward(emission: Emission, grad: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    arguments, tasks = _arguments(emission), _tasks(emission)
    grad_scores = as_array(grad.transpose(1, 2))
    grad_light = np.zeros((len(tasks), *emission.light.shape), np.float32)
    grad_coarse = np.zeros(emission.coarse.shape, np.float32)
    grad_bias = np.zeros(emission.bias.shape, np.float32)

    def task(i: int) -> None:
        grads = grad_scores, grad_light[i], grad_coarse, grad_bias
        cpu_loops.backward(*tasks[i], *arguments, *grads)

    for_each(task, len(tasks))
    light, coarse, bias = map(torch.from_numpy, (grad_light.sum(0), grad_coarse, grad_bias))
    return light, coarse, bias
