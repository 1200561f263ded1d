"""A float32 matrix product for use inside a CPU kernel, on one thread."""

import numpy as np
import torch

from sprig.kernels.lanes import LANES, load, on_stack, splat, store
from sprig.kernels.simd import Array, helper, scratch

u64 = np.uint64
PANEL = 4 * LANES
"""Rows that a product reads or writes in lanes are padded to a multiple of this."""
# A tile of the result stays in registers, of which only AVX-512 has enough for a whole panel.
_ROWS, _GROUPS = 6, 4 if torch.backends.cpu.get_cpu_capability() == "AVX512" else 1
_TILE = _ROWS * _GROUPS


@helper
def padded(columns: int) -> int:
    """One more group than the panels need: rows 4 KiB apart would share a set of the cache."""
    return -(-columns // PANEL) * PANEL + LANES


@helper
def unset(rows: int, columns: int) -> Array:
    """For a product's result or its first factor, whose padding is never read."""
    return scratch(rows, padded(columns))


@helper
def matrix(rows: int, columns: int) -> Array:
    result = unset(rows, columns)
    result[:] = 0
    return result


@helper
def product(out: Array, a: Array, b: Array, turn: bool, add: bool) -> None:
    """out = a @ b, or with `turn` aᵀ @ b; with `add`, on top of what `out` holds.

    `out` and `b` have padded rows, and their lengths say how much of `a` is read.
    """
    values, rows, sums = a.reshape(a.size), len(out), on_stack(_TILE)
    down, along = (1, a.shape[1]) if turn else (a.shape[1], 1)
    for column in range(0, b.shape[1] - LANES, _GROUPS * LANES):
        for top in range(0, rows, _ROWS):
            for i in range(_TILE):
                store(sums, i, 0.0)
            for k in range(len(b)):
                for i in range(_ROWS):
                    x = splat(values[u64(min(top + i, rows - 1) * down + k * along)])
                    for j in range(_GROUPS):
                        at = i * _GROUPS + j
                        store(sums, at, load(sums, at) + x * load(b, (k, column + j * LANES)))
            for i in range(_ROWS):
                for j in range(_GROUPS if top + i < rows else 0):
                    place, value = (top + i, column + j * LANES), load(sums, i * _GROUPS + j)
                    store(out, place, value + load(out, place) if add else value)
