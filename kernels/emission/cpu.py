"""Emission scoring on a CPU: a few texels per task, vectorised over pixels."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from sprig.kernels.emission import cpu_loops
from sprig.kernels.emission.problem import Emission, Tiles
from sprig.kernels.lanes import LANES
from sprig.kernels.simd import Array, as_array
from sprig.kernels.threads import for_each

TILE = LANES
_TEXELS_PER_TASK = 4


def _arguments(emission: Emission, tiles: Tiles) -> tuple[Array, ...]:
    """The loops' inputs, with the pixels padded to whole lanes and the light as gains, shifts."""
    planes, has_tails = tiles
    source, bias = emission.source, emission.bias
    if missing := -len(source) % LANES:
        source, bias = torch.cat([source, source[-1:].expand(missing)]), F.pad(bias, (0, missing))
    light = torch.cat([1 + emission.light[..., :3], emission.light[..., 3:]], 2)
    return (
        as_array(planes),
        as_array(has_tails.any(2), torch.bool),
        as_array(source, torch.long).view(np.uint64),  # unsigned spares a test for wrapping around
        *map(as_array, (light, emission.coarse, bias)),
    )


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
