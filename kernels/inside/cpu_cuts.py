"""The CPU sweep's step from two children to their parent, and its gradient, for one region r.

    splits[r, k] = ⊕ over cuts c:  sides[lo[c], 0, k] + sides[hi[c], 1, k] + cuts[c, k] + shift[c]

`sides` [N, 2, R] holds each region's messages in the order of the rules that read them, as a low
child and as a high one. shift[c] is the cut's bias and its children's scales.
"""

from typing import Any

import numpy as np

from sprig.kernels.lanes import (
    LANES,
    largest,
    load,
    load_first,
    magnitude,
    splat,
    store,
    store_first,
    total,
)
from sprig.kernels.simd import (
    LOG_ZERO,
    LOWEST,
    Array,
    add_to,
    aligned,
    exp,
    f32,
    inlined,
    log,
    maximum,
)

u64 = np.uint64
i64: Any = np.int64  # numba would turn a mix of signed and unsigned into a float
Tables = tuple[Array, ...]
NEGLIGIBLE = f32(1e-12)
"""A gradient this far below the root's is not passed on."""


def new_sides(n_regions: int, rank: int) -> Array:
    return aligned(n_regions, 2, -(-rank // LANES) * LANES)


@inlined
def _spread_side(
    tables: Tables, r: int, side: int, span: tuple[int, int], messages: Array, sides: Array
) -> None:
    message, is_run, row = tables[5 + side], tables[9 + side], sides[r, side]
    for begin in range(span[0], span[1], LANES):
        if is_run[u64(begin // LANES)]:
            store(row, begin, load(messages, (r, message[u64(begin)])))
            continue
        store(row, begin, LOG_ZERO)
        for k in range(u64(begin), u64(min(begin + LANES, len(message)))):
            row[k] = messages[r, message[k]]


@inlined
def fill_sides(
    tables: Tables, r: int, rules: int, messages: Array, sides: Array, ready: Array
) -> None:
    """Bring the sides of r's children up to this many rules. `ready` [N, 2] is how far each is."""
    for cut in range(tables[2][r], tables[2][r + 1]):
        for side in range(2):
            child = tables[3 + side][cut]
            if ready[child, side] < rules:
                _spread_side(tables, child, side, (i64(ready[child, side]), rules), messages, sides)
                ready[child, side] = -(-rules // LANES) * LANES


@inlined
def collect(tables: Tables, r: int, reached: Array, grad_sides: Array, grad: Array) -> None:
    """Add the gradient of its sides to that of the region's messages."""
    for side in range(2):
        message, is_run, row = tables[5 + side], tables[9 + side], grad_sides[r, side]
        for begin in range(0, len(message) if reached[r, side] else 0, LANES):
            if is_run[u64(begin // LANES)]:
                add_to(grad, message[u64(begin)], load(row, begin))
            elif total(magnitude(load(row, begin))) != 0:
                for k in range(u64(begin), u64(min(begin + LANES, len(message)))):
                    grad[message[k]] += row[k]


@inlined
def split(
    tables: Tables,
    r: int,
    viterbi: bool,
    rules: int,
    cuts: Array,
    cut_bias: Array,
    scale: Array,
    sides: Array,
    shifts: Array,
    terms: Array,
    own: Array,
) -> tuple[float, float]:
    """Fill `own` with splits[r] - base. Returns base, and the largest of `own`.

    Only the first so many `rules` can be finite.
    """
    region_shape, class_start, cut_start, cut_lo, cut_hi = tables[:5]
    begin, end, rank = cut_start[r], cut_start[r + 1], cuts.shape[1]
    lo, hi, row = cut_lo[begin:end], cut_hi[begin:end], i64(class_start[region_shape[r]])
    base = -np.inf
    for c in range(len(lo)):
        base = max(base, scale[lo[c]] + scale[hi[c]])
    for c in range(len(lo)):
        shifts[c] = f32(scale[lo[c]] + scale[hi[c]] - base) + cut_bias[begin + u64(c)]
    peaks = splat(LOWEST)
    for k in range(-(-rules // LANES) * LANES, rank, LANES):
        store(own, k, LOG_ZERO)
    for k in range(0, rules, LANES):
        peak = splat(LOG_ZERO)
        for c in range(len(lo)):
            term = load(sides, (lo[c], 0, k)) + load(sides, (hi[c], 1, k))
            term = term + load_first(cuts, (row + c, k), rank - k, 0.0) + shifts[c]
            store(terms, c, term)
            peak = maximum(peak, term)
        if not viterbi:
            mass, peak = splat(0), maximum(peak, LOWEST)
            for c in range(len(lo)):
                mass += exp(load(terms, c) - peak)
            peak += log(mass)
        store(own, k, peak)
        peaks = maximum(peaks, peak)
    return base, largest(peaks)


@inlined
def keep(r: int, own: Array, shift: float, splits: Array) -> None:
    """Move `own` to the region's final scale, and into the chart."""
    for k in range(0, splits.shape[1], LANES):
        add_to(own, k, splat(shift))
        store_first(splits, (r, k), splits.shape[1] - k, load(own, k))


@inlined
def split_back(
    tables: Tables,
    r: int,
    cuts: Array,
    cut_bias: Array,
    chart: tuple[Array, Array, Array],
    grad_splits: Array,
    grad_cuts: Array,
    grad_bias: Array,
    reached: Array,
    sides: Array,
    ready: Array,
    grad_sides: Array,
    blocks: Array,
) -> None:
    """A term t of a sum s gets grad[s] exp(t - s), its posterior.

    A child's side is filled when it is first `reached` [N, 2], so untouched ones cost nothing.
    """
    region_shape, class_start, cut_start, cut_lo, cut_hi = tables[:5]
    splits, messages, scale = chart
    begin, rank, n_blocks = cut_start[r], cuts.shape[1], 0
    for k in range(0, rank, LANES):  # the blocks of rules that have gradient
        blocks[n_blocks] = k
        n_blocks += not total(magnitude(load(grad_splits, k))) <= NEGLIGIBLE
    for c in range(cut_start[r + 1] - begin if n_blocks else u64(0)):
        lo, hi, row = cut_lo[begin + c], cut_hi[begin + c], class_start[region_shape[r]] + c
        for side, child in enumerate((lo, hi)):
            if not reached[child, side]:
                reached[child, side] = True
                _spread_side(tables, child, side, (i64(ready[child, side]), rank), messages, sides)
                for k in range(0, rank, LANES):
                    store(grad_sides, (child, side, k), 0.0)
        shift = f32(scale[lo] + scale[hi] - scale[r]) + cut_bias[begin + c]
        mass = splat(0)
        for block in range(n_blocks):
            k = blocks[block]
            term = load(sides, (lo, 0, k)) + load(sides, (hi, 1, k))
            term = term + load_first(cuts, (row, k), rank - k, 0.0) + shift
            whole = maximum(load_first(splits, (r, k), rank - k, 0.0), LOWEST)
            part = load(grad_splits, k) * exp(term - whole)
            mass += part
            so_far = load_first(grad_cuts, (row, k), rank - k, 0.0)
            store_first(grad_cuts, (row, k), rank - k, so_far + part)
            add_to(grad_sides, (lo, 0, k), part)
            add_to(grad_sides, (hi, 1, k), part)
        grad_bias[begin + c] = total(mass)
