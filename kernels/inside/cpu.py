"""The inside and outside passes on a CPU: in strips of regions, vectorised over rules."""

from functools import lru_cache
from itertools import product

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from sprig.kernels.inside import cpu_loops, reference
from sprig.kernels.inside.cpu_cuts import Tables, new_sides
from sprig.kernels.inside.cpu_plan import run_waves, waves_of
from sprig.kernels.inside.problem import Chart, Sweep, Wiring, index_tables
from sprig.kernels.lanes import LANES
from sprig.kernels.simd import Array, aligned, as_array
from sprig.kernels.threads import for_each
from sprig.lattice import Lattice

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


@lru_cache(maxsize=32)
def tables_for(lattice: Lattice, wiring: Wiring) -> Tables:
    """The index tables, and for each side whether a block of rules reads consecutive messages.
    Last come the messages' loads, and how many messages and rules each load needs.

    Unsigned indices spare every lookup a test for wrapping around.
    """
    sides = torch.stack([wiring.left, wiring.right])
    blocks = F.pad(sides, (0, -sides.shape[1] % LANES), value=-2).unflatten(1, (-1, LANES))
    load = torch.zeros_like(wiring.first) if wiring.load is None else wiring.load
    messages = load.bincount().cumsum(0)
    rules = (wiring.first + wiring.start.diff()).cummax(0).values[messages - 1]
    tables = *index_tables(lattice, wiring), *(blocks.diff() == 1).all(2), load, messages, rules
    return tuple(as_array(table, torch.long).view(np.uint64) for table in tables)


def _scores(sweep: Sweep) -> list[Array]:
    return [as_array(sweep.leaves, torch.float64), *map(as_array, sweep.scores[1:])]


def _sides(wiring: Wiring, messages: Array) -> tuple[Array, Array]:
    """Room for each region's sides, and how many rules of each are there already: [N, 2].

    A dense grammar's messages are in the order of its rules, so they need no copy.
    """
    rank, ready = len(wiring.left), np.zeros((len(messages), 2), np.int32)
    if rank % LANES == 0 and wiring is Wiring.dense(rank, wiring.left.device):
        return messages.reshape(len(messages), 2, rank), ready + rank
    return new_sides(len(messages), rank), ready


def inside(sweep: Sweep, maximum: bool) -> Chart:
    lattice, wiring, scores = sweep.lattice, sweep.wiring, _scores(sweep)
    tables, size = tables_for(lattice, wiring), (len(sweep.leaves), lattice.n_regions)
    chart = aligned(*size, len(wiring.left)), aligned(*size, len(wiring.first)), np.empty(size)

    def prepare(b: int) -> list[Array]:
        loads = np.empty(lattice.n_regions, np.int8)
        return [*(a[b] for a in (*scores, *chart)), *_sides(wiring, chart[1][b]), loads]

    def visit(arrays: list[Array], _: int, regions: Array) -> None:
        cpu_loops.inside(tables, regions, sweep.first_split, maximum, *arrays)

    run_waves(waves_of(lattice), size[0], prepare, visit)
    return Chart(*map(torch.from_numpy, chart))


def outside(sweep: Sweep, chart: Chart, grad_root: Tensor) -> list[Tensor]:
    lattice, wiring, scores = sweep.lattice, sweep.wiring, _scores(sweep)
    tables, waves, (batch, rank) = tables_for(lattice, wiring), waves_of(lattice), grad_root.shape
    # The pass is linear in the incoming gradient; at unit size nothing in it underflows.
    unit = grad_root.abs().amax(1, keepdim=True).clamp(min=1e-30)
    given = (*scores, *(part.numpy() for part in chart), as_array(grad_root / unit))
    # Strips that run side by side use the same cuts and transfer, so each sums into its own copy.
    strips = max(map(len, waves))
    leaves, cuts, transfer, bias = (
        np.zeros((batch, copies, *score.shape[1:]), np.float32)
        for score, copies in zip(scores, (1, strips, strips, 1), strict=True)
    )

    def prepare(b: int) -> tuple[int, list[Array]]:
        reached, sides = np.zeros((lattice.n_regions, 2), np.bool_), _sides(wiring, given[5][b])
        return b, [reached, *sides, new_sides(lattice.n_regions, rank)]

    def visit(image: tuple[int, list[Array]], strip: int, regions: Array) -> None:
        b, scratch = image
        grads = leaves[b, 0], cuts[b, strip], transfer[b, strip], bias[b, 0]
        arrays = *(a[b] for a in given), *grads, *scratch
        cpu_loops.outside(tables, regions, sweep.first_split, *arrays)

    run_waves(waves[::-1], batch, prepare, visit)
    parts = map(torch.from_numpy, (leaves, cuts, transfer, bias))
    grads = (part.sum(1) if part.shape[1] > 1 else part[:, 0] for part in parts)
    return [
        grad.mul_(unit.float().view(-1, *[1] * (grad.ndim - 1))).to(score.dtype)
        for grad, score in zip(grads, sweep.scores, strict=True)
    ]
