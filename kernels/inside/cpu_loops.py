"""The compiled loops of the inside and outside passes on a CPU, for one image.

`__init__.py` gives the recurrence, and `problem.py` the shapes.
"""

from typing import Any

import numpy as np

from sprig.kernels.inside import cpu_dense
from sprig.kernels.lanes import (
    LANES,
    Lanes,
    largest,
    load,
    load_first,
    magnitude,
    on_stack,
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
    exp,
    f32,
    inlined,
    kernel,
    log,
    maximum,
    scratch,
    zeros,
)

u64 = np.uint64
i64: Any = np.int64  # numba would turn a mix of signed and unsigned into a float
# A region whose gradient is this far below the root's is left out of the backward pass.
_NEGLIGIBLE = f32(1e-12)
_ROWS_AT_ONCE = 4  # they share each load of the weights


@kernel
def max_plus(x: Array, w: Array, out: Array) -> None:
    """The product in the Viterbi semiring: out[n, m] = max over k of x[n, k] + w[k, m]."""
    depth, width = w.shape
    best = on_stack(_ROWS_AT_ONCE)
    for m in range(0, width, LANES):
        for n in range(0, len(x), _ROWS_AT_ONCE):
            for i in range(_ROWS_AT_ONCE):
                store(best, i, LOG_ZERO)
            for k in range(u64(depth)):
                weights = load_first(w, (k, m), width - m, 0.0)
                for i in range(_ROWS_AT_ONCE):
                    term = weights + x[u64(min(n + i, len(x) - 1)), k]
                    store(best, i, maximum(load(best, i), term))
            for i in range(min(_ROWS_AT_ONCE, len(x) - n)):
                store_first(out, (n + i, m), width - m, load(best, i))


@inlined
def _spread(messages: Array, r: int, left: Array, right: Array, lows: Array, highs: Array) -> None:
    """Lay a region's messages out by rule, so that the loops over cuts read contiguously."""
    own, low, high = messages[r], lows[r], highs[r]
    for k in range(len(left)):
        low[k], high[k] = own[left[k]], own[right[k]]
    for k in range(len(left), len(low)):
        low[k] = high[k] = LOG_ZERO


@inlined
def _collect(by_message: Array, message: Array, by_rule: Array) -> None:
    """The gradient of one side of `_spread`."""
    for begin in range(0, len(message), LANES):
        if total(magnitude(load(by_rule, begin))) != 0:
            for k in range(u64(begin), u64(min(begin + LANES, len(message)))):
                by_message[message[k]] += by_rule[k]


@inlined
def _extent(first: Array, start: Array, m: int) -> tuple[int, int, int]:
    """A band's first rule, its first weight, and its length."""
    return i64(first[m]), i64(start[m]), i64(start[m + 1] - start[m])


@inlined
def _band(weights: Array, at: int, splits: Array, rule: int, count: int) -> Lanes:
    """The next of a band's `count` remaining terms."""
    return load_first(weights, at, count, LOG_ZERO) + load_first(splits, rule, count, 0.0)


@kernel
def inside(
    tables: tuple[Array, ...],
    first_split: int,
    viterbi: bool,
    leaves: Array,
    cuts: Array,
    transfer: Array,
    cut_bias: Array,
    splits: Array,
    messages: Array,
    scale: Array,
) -> None:
    """Fill the chart (splits [N, R], messages [N, M], scale [N]), children before parents."""
    region_shape, class_start, cut_start, cut_lo, cut_hi, left, right, first, start = tables
    n_regions, rank = splits.shape
    n_messages = messages.shape[1]
    lows, highs = scratch(n_regions, rank), scratch(n_regions, rank)
    shifts = np.empty(i64(cut_start[-1] - cut_start[-2]), f32)
    terms, own = scratch(len(shifts), LANES), zeros(rank)
    band_peak, band_mass, alone = zeros(n_messages), zeros(n_messages), zeros(n_messages)
    dense_peaks, by_message, by_rule = cpu_dense.shifted(transfer, n_messages, rank)
    is_dense, shares = len(by_message) > 0 and not viterbi, zeros(rank)

    for r in range(n_regions):
        is_leaf, level = r < len(leaves), np.float64(LOWEST)
        if is_leaf:
            for m in range(n_messages):
                level = max(level, leaves[r, m])
        if r < first_split:
            scale[r], splits[r] = level, LOG_ZERO
            for m in range(n_messages):
                messages[r, m] = leaves[r, m] - level
            _spread(messages, r, left, right, lows, highs)
            continue

        # splits[r, k] = ⊕ over cuts c of lows[lo[c], k] + highs[hi[c], k] + cuts[c, k] + shifts[c]
        shape, begin, end = region_shape[r], cut_start[r], cut_start[r + 1]
        lo, hi, row = cut_lo[begin:end], cut_hi[begin:end], i64(class_start[shape])
        base = -np.inf
        for c in range(len(lo)):
            base = max(base, scale[lo[c]] + scale[hi[c]])
        for c in range(len(lo)):
            shifts[c] = f32(scale[lo[c]] + scale[hi[c]] - base) + cut_bias[begin + u64(c)]
        peaks = splat(LOWEST)
        for k in range(0, rank, LANES):
            peak = splat(LOG_ZERO)
            for c in range(len(lo)):
                term = load(lows, (lo[c], k)) + load(highs, (hi[c], k))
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
        best = largest(peaks)
        # A region that cannot be derived at all gets the lowest scale, and so never sets `base`.
        scale[r] = level = max(level, base + best)
        shift = f32(base - level) if best > LOWEST else f32(0)
        for k in range(0, rank, LANES):
            add_to(own, k, splat(shift))
            store_first(splits, (r, k), rank - k, load(own, k))

        # messages[r, m] = leaves[r, m] ⊕ (⊕ over the band of m of weights[j] + splits[r, rule(j)])
        if (
            is_dense
            and not is_leaf
            and cpu_dense.send(dense_peaks, by_rule, splits[r], messages[r], shares)
        ):
            _spread(messages, r, left, right, lows, highs)
            continue
        weights = transfer[min(i64(shape), len(transfer) - 1)]
        for m in range(n_messages):
            rule, at, width = _extent(first, start, m)
            peak = splat(leaves[r, m] - level if is_leaf else LOG_ZERO)
            for j in range(0, width, LANES):
                peak = maximum(peak, _band(weights, at + j, own, rule + j, width - j))
            band_peak[m] = largest(peak)
            if is_leaf:
                alone[m] = leaves[r, m] - level
        for m in range(0 if viterbi else n_messages):
            rule, at, width = _extent(first, start, m)
            mass, best = splat(0), max(band_peak[m], LOWEST)
            for j in range(0, width, LANES):
                mass += exp(_band(weights, at + j, own, rule + j, width - j) - best)
            band_mass[m] = total(mass)
        for m in range(0, n_messages, LANES):
            message = load(band_peak, m)
            if not viterbi:
                mass = load(band_mass, m)
                if is_leaf:
                    mass += exp(load(alone, m) - maximum(message, LOWEST))
                message += log(mass)
            store_first(messages, (r, m), n_messages - m, message)
        _spread(messages, r, left, right, lows, highs)


@kernel
def outside(
    tables: tuple[Array, ...],
    first_split: int,
    leaves: Array,
    cuts: Array,
    transfer: Array,
    cut_bias: Array,
    splits: Array,
    messages: Array,
    scale: Array,
    grad_root: Array,
    grad_leaves: Array,
    grad_cuts: Array,
    grad_transfer: Array,
    grad_bias: Array,
) -> None:
    """Parents before children. A term t of a sum s gets grad[s] exp(t - s), its posterior."""
    region_shape, class_start, cut_start, cut_lo, cut_hi, left, right, first, start = tables
    n_regions, rank = splits.shape
    n_messages = messages.shape[1]
    # Rows are filled when a region first receives gradient, so untouched ones cost nothing.
    reached = np.zeros(n_regions, np.bool_)
    lows, highs = scratch(n_regions, rank), scratch(n_regions, rank)
    grad_lows, grad_highs = scratch(n_regions, rank), scratch(n_regions, rank)
    grad_splits, grad_messages, alone = zeros(rank + LANES), zeros(n_messages), zeros(n_messages)
    blocks = np.empty(rank // LANES + 1, np.int64)
    peaks, by_message, _ = cpu_dense.shifted(transfer, n_messages, rank)
    pairs, shares, pulls = np.zeros_like(by_message), zeros(rank), zeros(n_messages)

    for r in range(n_regions - 1, -1, -1):
        if not (reached[r] or r == n_regions - 1):
            continue
        shape = region_shape[r]
        grad_splits[:] = 0
        if r == n_regions - 1:
            for k in range(rank):
                grad_splits[k] = grad_root[k]
        else:
            grad_messages[:] = 0
            _collect(grad_messages, left, grad_lows[r])
            _collect(grad_messages, right, grad_highs[r])
        if r < len(leaves):
            for m in range(n_messages):
                alone[m] = f32(leaves[r, m] - scale[r]) - max(messages[r, m], LOWEST)
            for m in range(0, n_messages, LANES):
                part = load(grad_messages, m) * exp(load(alone, m))
                store_first(grad_leaves, (r, m), n_messages - m, part)
        if r < first_split:
            continue

        # From messages[r] to splits[r] and the transfer weights.
        group = min(i64(shape), len(transfer) - 1)
        weights, own = transfer[group], splits[r]
        is_done = r == n_regions - 1
        if len(by_message) and len(leaves) <= r and not is_done:
            is_done = cpu_dense.send_back(
                peaks,
                by_message,
                own,
                messages[r],
                grad_messages,
                grad_splits,
                pairs,
                shares,
                pulls,
            )
        for m in range(0 if is_done else n_messages):
            grad, whole = grad_messages[m], messages[r, m]
            if abs(grad) <= _NEGLIGIBLE:
                continue
            rule, at, width = _extent(first, start, m)
            for j in range(0, width, LANES):
                part = grad * exp(_band(weights, at + j, own, rule + j, width - j) - whole)
                so_far = load_first(grad_transfer, (group, at + j), width - j, 0.0)
                store_first(grad_transfer, (group, at + j), width - j, so_far + part)
                add_to(grad_splits, rule + j, part)

        # From splits[r] to each cut and its children, for the blocks of rules that have gradient.
        n_blocks = 0
        for k in range(0, rank, LANES):
            blocks[n_blocks] = k
            n_blocks += not total(magnitude(load(grad_splits, k))) <= _NEGLIGIBLE
        begin = cut_start[r]
        for c in range(cut_start[r + 1] - begin if n_blocks else u64(0)):
            lo, hi, row = cut_lo[begin + c], cut_hi[begin + c], class_start[shape] + c
            for child in (lo, hi):
                if not reached[child]:
                    reached[child] = True
                    _spread(messages, child, left, right, lows, highs)
                    for k in range(0, rank, LANES):
                        store(grad_lows, (child, k), 0.0)
                        store(grad_highs, (child, k), 0.0)
            shift = f32(scale[lo] + scale[hi] - scale[r]) + cut_bias[begin + c]
            mass = splat(0)
            for block in range(n_blocks):
                k = blocks[block]
                term = load(lows, (lo, k)) + load(highs, (hi, k))
                term = term + load_first(cuts, (row, k), rank - k, 0.0) + shift
                whole_split = maximum(load_first(own, k, rank - k, 0.0), LOWEST)
                part = load(grad_splits, k) * exp(term - whole_split)
                mass += part
                so_far = load_first(grad_cuts, (row, k), rank - k, 0.0)
                store_first(grad_cuts, (row, k), rank - k, so_far + part)
                add_to(grad_lows, (lo, k), part)
                add_to(grad_highs, (hi, k), part)
            grad_bias[begin + c] = total(mass)

    for m in range(len(by_message)):
        for k in range(rank):
            grad_transfer[0, m * rank + k] += by_message[m, k] * pairs[m, k]
