"""log p(a leaf's pixels | ground, figure) in the exact view, a leaf at a time."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from sprig.kernels.figures import bits
from sprig.kernels.ground.mixture import bin_mass
from sprig.kernels.lanes import LANES, load, load_first, splat, store, store_first
from sprig.kernels.simd import (
    LOWEST,
    Array,
    as_array,
    exp,
    helper,
    kernel,
    log,
    maximum,
    scratch,
)
from sprig.kernels.threads import for_each

_FAR = 41.0
_LEAST = math.exp(-_FAR)


def log_prob(
    leaves: Sequence[Tensor],
    logistics: Tensor,
    inks: tuple[Tensor, bool, float],
    placements: tuple[Tensor, Tensor, Tensor, Array],
    tables: tuple[Tensor, Tensor],
    sizes: tuple[int, int, int],
) -> Tensor:
    """[n, stencils, patterns, inks].

    `leaves` are the interiors' codes, inked and visible [n, pixels], and each one's ground and its
    row of `logistics` [rows, 9, coverages · shades · inks]. `inks` are α along that last axis,
    whether they copy, and their uniform share. `placements` are each one's stencil, log-prior and
    levels, and its clashes as `bits`. `tables` are the outline and each pattern's shades.
    """
    _, inked, visible, _, row = leaves
    codes, grounds = (as_array(leaves[i], torch.int32) for i in (0, 3))
    state, seen = (
        as_array(inked.int().where(visible, 2), torch.int8),
        bits(torch.cat([inked, visible & ~inked], 1)),
    )
    by_ground, rows, alpha = as_array(logistics), row.tolist(), as_array(inks[0])
    placed = *(part.contiguous().numpy() for part in placements[:3]), placements[3]
    shared = alpha, *inks[1:], *placed, as_array(tables[0]), as_array(tables[1], torch.long)
    found = torch.empty(len(codes), *sizes, dtype=torch.float32)
    out = found.numpy()

    def task(i: int) -> None:
        _leaf(codes[i], state[i], seen[i], grounds[i], by_ground[rows[i]], *shared, out[i])

    for_each(task, len(codes))
    return found


@helper
def _base(out: Array, code: int, logistic: Array, wild: float) -> None:
    """The rows of `logistic` are three each of means, log-scales and couplings, on [−1, 1]."""
    count = logistic.shape[1]
    for at in range(0, count, LANES):
        chance, red, green = splat(1 - wild), splat(0), splat(0)
        for c in range(3):
            level = splat(code >> (16 - 8 * c) & 255)
            error = level - (load_first(logistic, (c, at), count - at, 0.0) + 1) * 127.5
            if c > 0:
                error -= load_first(logistic, (5 + c, at), count - at, 0.0) * red
            if c > 1:
                error -= load_first(logistic, (8, at), count - at, 0.0) * green
            sharpness = exp(0 - load_first(logistic, (3 + c, at), count - at, 0.0)) * (1 / 127.5)
            chance = maximum(chance * bin_mass(error, level, sharpness, _FAR), splat(_LEAST))
            red, green = (error, green) if c == 0 else (red, error)
        store(out, at, chance + wild * 2.0**-24)


@helper
def _colour_scores(
    codes: Array, ground: int, logistic: Array, alpha: Array, copies: bool, wild: float
) -> Array:
    """log q of each inked pixel, in order: [pixels, coverages · shades · inks]."""
    count = len(alpha)
    bases, table = scratch(len(codes) + 1, count), scratch(len(codes), count)
    total = bases[len(codes)]
    _base(total, ground, logistic, wild)
    for at in range(0, count, LANES):
        store(total, at, load_first(alpha, at, count - at, 1.0) * (1 - load(total, at)))
    for i in range(len(codes)):
        first, earlier = i, 0
        for j in range(i):
            if codes[j] == codes[i]:
                first, earlier = min(first, j), earlier + 1
        if first == i:
            _base(bases[i], codes[i], logistic, wild)
        for at in range(0, count, LANES):
            base, weight = load(bases, (first, at)), load_first(alpha, at, count - at, 1.0)
            store(table, (i, at), log(base * (weight + earlier * copies) / load(total, at)))
            store(total, at, load(total, at) + base * np.float32(copies))
    return table


@kernel
def _leaf(
    codes: Array,
    state: Array,
    seen: Array,
    ground: int,
    logistic: Array,
    alpha: Array,
    copies: bool,
    wild: float,
    stencil: Array,
    log_prior: Array,
    levels: Array,
    clashes: Array,
    outline: Array,
    shades: Array,
    out: Array,
) -> None:
    """A pixel's `state` is its row of the `outline`: ground, inked or hidden."""
    n_stencils, n_patterns, n_inks = out.shape
    inked, per_coverage = np.flatnonzero(state == 1), len(alpha) // (outline.shape[1] - 1)
    table = _colour_scores(codes[inked], ground, logistic, alpha, copies, wild)
    peaks, totals = (
        scratch(n_stencils * n_patterns, n_inks),
        scratch(n_stencils * n_patterns, n_inks),
    )
    peaks[:], totals[:] = LOWEST, 0
    for placement in range(len(stencil)):
        clash = np.uint64(0)
        for word in range(len(seen)):
            clash |= clashes[placement, word] & seen[word]
        if clash:
            continue
        own, shape = levels[placement], log_prior[placement]
        for pixel in range(len(state)):
            shape += outline[state[pixel], own[pixel]]
        for pattern in range(n_patterns):
            row = stencil[placement] * n_patterns + pattern
            for at in range(0, n_inks, LANES):
                score = splat(shape)
                for i, place in enumerate(inked):
                    column = (own[place] - 1) * per_coverage + shades[pattern, place] * n_inks + at
                    score += load_first(table, (i, column), n_inks - at, 0.0)
                old = load(peaks, (row, at))
                new = maximum(score, old)
                store(
                    totals, (row, at), load(totals, (row, at)) * exp(old - new) + exp(score - new)
                )
                store(peaks, (row, at), new)
    flat = out.reshape(-1, n_inks)
    for row in range(len(flat)):
        for at in range(0, n_inks, LANES):
            store_first(
                flat, (row, at), n_inks - at, log(load(totals, (row, at))) + load(peaks, (row, at))
            )
