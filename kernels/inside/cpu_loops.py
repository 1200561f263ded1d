"""The compiled loops of the inside and outside passes on a CPU, for one image.

`__init__.py` gives the recurrence, and `problem.py` the shapes.
"""

import numpy as np

from sprig.kernels.inside import cpu_dense
from sprig.kernels.inside.cpu_cuts import (
    NEGLIGIBLE,
    Tables,
    collect,
    fill_sides,
    i64,
    keep,
    split,
    split_back,
    u64,
)
from sprig.kernels.lanes import (
    LANES,
    Lanes,
    largest,
    load,
    load_first,
    on_stack,
    splat,
    store,
    store_first,
    total,
)
from sprig.kernels.matmul import matrix, padded, product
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

_REGIONS_AT_ONCE = 32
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
def _extent(first: Array, start: Array, m: int) -> tuple[int, int, int]:
    """A band's first rule, its first weight, and its length."""
    return i64(first[m]), i64(start[m]), i64(start[m + 1] - start[m])


@inlined
def _band(weights: Array, at: int, splits: Array, rule: int, count: int) -> Lanes:
    """The next of a band's `count` remaining terms."""
    return load_first(weights, at, count, LOG_ZERO) + load_first(splits, rule, count, 0.0)


@kernel
def inside(
    tables: Tables,
    regions: Array,
    first_split: int,
    viterbi: bool,
    leaves: Array,
    cuts: Array,
    transfer: Array,
    cut_bias: Array,
    splits: Array,
    messages: Array,
    scale: Array,
    sides: Array,
    ready: Array,
    loads: Array,
) -> None:
    """Fill these regions of the chart (splits [N, R], messages [N, M], scale [N]), in order.

    `loads` [N] gets the greatest load of each region's finite messages, or more.
    """
    cut_lo, cut_hi, (load_of, message_ends, rule_ends) = tables[3], tables[4], tables[11:]
    region_shape, cut_start, first, start = tables[0], tables[2], tables[7], tables[8]
    rank, n_messages = splits.shape[1], messages.shape[1]
    shifts = np.empty(i64(cut_start[-1] - cut_start[-2]), f32)
    terms, own = scratch(len(shifts), LANES), zeros(rank)
    band_peak, band_mass, alone = zeros(n_messages), zeros(n_messages), zeros(n_messages)
    dense_peaks, by_message, by_rule = cpu_dense.shifted(transfer, n_messages, rank)
    is_dense, shares = len(by_message) > 0 and not viterbi, zeros(rank)
    sums, most = zeros(padded(n_messages)), len(rule_ends) - 1
    are_sides_apart = sides.ctypes.data != messages.ctypes.data

    for r in regions:
        is_leaf, level = r < len(leaves), np.float64(LOWEST)
        heaviest = 0
        for m in range(n_messages if is_leaf else 0):
            level = max(level, leaves[r, m])
            heaviest = i64(load_of[m]) if leaves[r, m] != LOG_ZERO else heaviest
        for cut in range(cut_start[r], cut_start[r + 1] if most and r >= first_split else u64(0)):
            heaviest = min(most, max(heaviest, loads[cut_lo[cut]] + loads[cut_hi[cut]]))
        loads[r], rules, live = heaviest, i64(rule_ends[heaviest]), i64(message_ends[heaviest])
        if r < first_split:
            scale[r], splits[r] = level, LOG_ZERO
            for m in range(n_messages):
                messages[r, m] = leaves[r, m] - level
            continue

        if are_sides_apart:
            fill_sides(tables, r, rules, messages, sides, ready)
        base, best = split(
            tables, r, viterbi, rules, cuts, cut_bias, scale, sides, shifts, terms, own
        )
        # A region that cannot be derived at all gets the lowest scale, and so never sets `base`.
        scale[r] = level = max(level, base + best)
        keep(r, own, f32(base - level) if best > LOWEST else f32(0), splits)

        # messages[r, m] = leaves[r, m] ⊕ (⊕ over the band of m of weights[j] + splits[r, rule(j)])
        if (
            is_dense
            and not is_leaf
            and cpu_dense.send(dense_peaks, by_rule, splits[r], messages[r], shares, sums)
        ):
            continue
        weights = transfer[min(i64(region_shape[r]), len(transfer) - 1)]
        band_peak[live:], band_mass[live:], alone[live:] = LOG_ZERO, 0, LOG_ZERO
        for m in range(live):
            rule, at, width = _extent(first, start, m)
            peak = splat(leaves[r, m] - level if is_leaf else LOG_ZERO)
            for j in range(0, width, LANES):
                peak = maximum(peak, _band(weights, at + j, own, rule + j, width - j))
            band_peak[m] = largest(peak)
            if is_leaf:
                alone[m] = leaves[r, m] - level
        for m in range(0 if viterbi else live):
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


@kernel
def outside(
    tables: Tables,
    regions: Array,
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
    reached: Array,
    sides: Array,
    ready: Array,
    grad_sides: Array,
) -> None:
    """The regions in reverse. A term t of a sum s gets grad[s] exp(t - s), its posterior."""
    region_shape, first, start = tables[0], tables[7], tables[8]
    n_regions, rank = splits.shape
    n_messages = messages.shape[1]
    chart = splits, messages, scale
    grad_splits, grad_messages, alone = zeros(rank + LANES), zeros(n_messages), zeros(n_messages)
    blocks = np.empty(rank // LANES + 1, np.int64)
    peaks, by_message, _ = cpu_dense.shifted(transfer, n_messages, rank)
    # The outer products of several regions' pulls and shares are summed into `pairs` at once.
    pairs, sums, waiting = matrix(len(by_message), rank), zeros(padded(rank)), 0
    shares, pulls = matrix(_REGIONS_AT_ONCE, rank), matrix(_REGIONS_AT_ONCE, n_messages)

    for r in regions[::-1]:
        if not (reached[r, 0] or reached[r, 1] or r == n_regions - 1):
            continue
        shape = region_shape[r]
        grad_splits[:] = 0
        if r == n_regions - 1:
            for k in range(rank):
                grad_splits[k] = grad_root[k]
        else:
            grad_messages[:] = 0
            collect(tables, r, reached, grad_sides, grad_messages)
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
                shares[waiting],
                pulls[waiting],
                sums,
            )
            waiting += is_done
            if waiting == _REGIONS_AT_ONCE:
                product(pairs, pulls, shares, True, True)
                waiting = 0
        for m in range(0 if is_done else n_messages):
            grad, whole = grad_messages[m], messages[r, m]
            if abs(grad) <= NEGLIGIBLE:
                continue
            rule, at, width = _extent(first, start, m)
            for j in range(0, width, LANES):
                part = grad * exp(_band(weights, at + j, own, rule + j, width - j) - whole)
                so_far = load_first(grad_transfer, (group, at + j), width - j, 0.0)
                store_first(grad_transfer, (group, at + j), width - j, so_far + part)
                add_to(grad_splits, rule + j, part)

        split_back(
            tables, r, cuts, cut_bias, chart, grad_splits, grad_cuts, grad_bias,
            reached, sides, ready, grad_sides, blocks,
        )  # fmt: skip

    product(pairs, pulls, shares[:waiting], True, True)
    for m in range(len(by_message)):
        for k in range(rank):
            grad_transfer[0, m * rank + k] += by_message[m, k] * pairs[m, k]
