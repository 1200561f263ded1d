"""Emission scoring and painting on a CPU: a few texels or leaves a task, in lanes of pixels."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from sprig.kernels.emission import cpu_loops, cpu_paint
from sprig.kernels.emission.cpu_peaks import fill_peaks
from sprig.kernels.emission.problem import TAIL, Emission, Painting, Tiles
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


def forward(emission: Emission, tiles: Tiles, margins: Tensor | None) -> Tensor:
    """A tile of every texel, then all of each leaf's best so far, then the other hopeful ones."""
    arguments, tasks, planes = _arguments(emission, tiles), _tasks(emission), tiles[0]
    peaks = planes.new_empty(*emission.coarse.shape[:2], planes.shape[1], dtype=torch.float64)
    atlas = arguments[2], *arguments[-2:]
    for_each(lambda i: fill_peaks(*tasks[i], *atlas, peaks.numpy()), len(tasks))
    inner = planes[:, :, :, :3].abs().amax(3) <= TAIL
    counts = (planes[:, :, :, 3] * inner).sum(3).double()  # [B, tiles, n]
    unread = peaks[..., 1:] @ counts[:, 1:]
    scores = unread.addcmul(peaks[..., :1], counts[:, :1])  # [B, T, n]
    floors = counts.new_full(emission.light.shape[:2], -torch.inf)
    best = torch.full_like(floors, -1, dtype=torch.long)

    def read(span: tuple[int, int], wanted: bool) -> None:
        state = peaks.numpy(), counts.numpy(), best.numpy(), wanted, floors.numpy(), scores.numpy()
        for_each(lambda i: cpu_loops.forward(*tasks[i], *arguments, span, *state), len(tasks))

    read((0, 1), False)
    if margins is not None and margins.isfinite().any():
        best[:] = unread.sub_(scores).min(1).indices
        read((1, planes.shape[1]), True)
        floors[:] = scores.gather(1, best[:, None])[:, 0] - margins[best]
    read((1, planes.shape[1]), False)
    return scores.mT.to(torch.float32, memory_format=torch.contiguous_format)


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
