"""The inside and outside passes on a CPU: one image per thread, vectorised over rules."""

from itertools import product

import numpy as np
import torch
from torch import Tensor

from sprig.kernels.inside import cpu_loops, reference
from sprig.kernels.inside.problem import Chart, Sweep
from sprig.kernels.simd import Array, as_array
from sprig.kernels.threads import for_each

# Factors are raised to exp(-340), so that no product is a (slow) subnormal. That adds less than
# 1e-147 per term, which is lost in rounding as long as the sum is above _TRUSTED.
_FACTOR_FLOOR = -340.0
_TRUSTED = 1e-125
_ROWS_PER_TASK = 32


def log_matmul(x: Tensor, w: Tensor) -> Tensor:
    """A max-shifted float64 matmul where that is exact to rounding, else term by term."""
    x_peak, w_peak = x.detach().amax(2, keepdim=True), w.detach().amax(1, keepdim=True)
    x_factor = (x - x_peak).clamp(min=_FACTOR_FLOOR).exp_()
    w_factor = (w - w_peak).clamp(min=_FACTOR_FLOOR).exp_()
    total = x_factor @ (w_factor[0] if len(w) == 1 else w_factor)
    if total.min() >= _TRUSTED:  # false for the NaN that an all -inf row gives
        return total.log() + (x_peak + w_peak)
    return reference.log_matmul(x, w)


def max_matmul(x: Tensor, w: Tensor) -> Tensor:
    peak = x.detach().amax(2, keepdim=True).nan_to_num(neginf=0.0)
    rows, weights = as_array(x - peak), as_array(w)
    best = np.empty((max(len(x), len(w)), x.shape[1], w.shape[2]), np.float32)
    tasks = list(product(range(len(best)), range(0, x.shape[1], _ROWS_PER_TASK)))

    def task(index: int) -> None:
        b, first = tasks[index]
        own = slice(first, first + _ROWS_PER_TASK)
        cpu_loops.max_plus(rows[b % len(x), own], weights[b % len(w)], best[b, own])

    for_each(task, len(tasks))
    return torch.from_numpy(best) + peak


def _arguments(sweep: Sweep) -> tuple[tuple[Array, ...], list[Array], int]:
    """Index tables, per-image scores, and the first region that may split."""
    scores = [as_array(sweep.leaves, torch.float64), *map(as_array, sweep.scores[1:])]
    # Unsigned indices spare every lookup a test for wrapping around.
    tables = tuple(as_array(table, torch.long).view(np.uint64) for table in sweep.tables)
    return tables, scores, sweep.first_split


def inside(sweep: Sweep, maximum: bool) -> Chart:
    tables, scores, first_split = _arguments(sweep)
    size = len(sweep.leaves), sweep.lattice.n_regions
    chart = (
        np.empty((*size, len(sweep.wiring.left)), np.float32),
        np.empty((*size, len(sweep.wiring.first)), np.float32),
        np.empty(size, np.float64),
    )

    def one_image(b: int) -> None:
        cpu_loops.inside(tables, first_split, maximum, *(a[b] for a in (*scores, *chart)))

    for_each(one_image, size[0])
    return Chart(*map(torch.from_numpy, chart))


def outside(sweep: Sweep, chart: Chart, grad_root: Tensor) -> list[Tensor]:
    tables, scores, first_split = _arguments(sweep)
    # The pass is linear in the incoming gradient; at unit size nothing in it underflows.
    unit = grad_root.abs().amax(1, keepdim=True).clamp(min=1e-30)
    grads = [np.zeros(score.shape, np.float32) for score in scores]
    arrays = (*scores, *(part.numpy() for part in chart), as_array(grad_root / unit), *grads)

    def one_image(b: int) -> None:
        cpu_loops.outside(tables, first_split, *(a[b] for a in arrays))
        for grad in grads:
            grad[b] *= unit[b].item()

    for_each(one_image, len(grad_root))
    return [torch.from_numpy(g).to(s.dtype) for g, s in zip(grads, sweep.scores, strict=True)]
