"""The compiled loops of the CPU sweep, for one image. `problem.py` gives the shapes."""

import numpy as np

from sprig.kernels.simd import LOG_ZERO, LOWEST, ZERO, Array, Scalar, exp, f32, inlined, kernel, log

u64 = np.uint64
# A region whose gradient is this far below the root's is left out of the backward pass.
_NEGLIGIBLE = f32(1e-12)


@kernel
def max_plus(x: Array, w: Array, out: Array) -> None:
    out[:] = LOG_ZERO
    for n in range(x.shape[0]):
        for k in range(x.shape[1]):
            value = x[n, k]
            for m in range(w.shape[1]):
                out[n, m] = max(out[n, m], value + w[k, m])


@inlined
def _peak(values: Array, row: int) -> Scalar:
    peak = LOWEST
    for i in range(values.shape[1]):
        peak = max(peak, values[row, i])
    return peak


@inlined
def _spread(messages: Array, r: int, left: Array, right: Array, lows: Array, highs: Array) -> None:
    """Lay a region's messages out by rule, so that the loops over cuts read contiguously."""
    for k in range(len(left)):
        lows[r, k] = messages[r, left[k]]
        highs[r, k] = messages[r, right[k]]


@kernel
def forward(
    tables: tuple[Array, ...],
    first_split: int,
    maximum: bool,
    leaves: Array,
    cuts: Array,
    transfer: Array,
    cut_bias: Array,
    splits: Array,
    messages: Array,
    scale: Array,
) -> None:
    region_shape, class_start, cut_start, cut_lo, cut_hi, left, right, first, start = tables
    n_regions, rank = splits.shape
    n_messages = messages.shape[1]
    lows, highs = np.empty_like(splits), np.empty_like(splits)
    terms = np.empty((int(cut_start[-1] - cut_start[-2]), rank), f32)
    peak, total = np.empty(rank, f32), np.empty(rank, f32)
    band_terms = np.empty(transfer.shape[1], f32)
    band_peak, band_total = np.empty(n_messages, f32), np.empty(n_messages, f32)

    for r in range(n_regions):
        level = np.float64(LOWEST)
        if r < len(leaves):
            level = _peak(leaves, r)
        if r < first_split:
            scale[r] = level
            splits[r] = LOG_ZERO
            for m in range(n_messages):
                messages[r, m] = leaves[r, m] - scale[r]
            _spread(messages, r, left, right, lows, highs)
            continue

        shape, begin, fan = region_shape[r], cut_start[r], cut_start[r + 1] - cut_start[r]
        base = -np.inf
        for c in range(fan):
            base = max(base, scale[cut_lo[begin + c]] + scale[cut_hi[begin + c]])
        peak[:] = LOG_ZERO
        for c in range(fan):
            lo, hi, row = cut_lo[begin + c], cut_hi[begin + c], class_start[shape] + c
            shift = f32(scale[lo] + scale[hi] - base) + cut_bias[begin + c]
            for k in range(rank):
                term = lows[lo, k] + highs[hi, k] + cuts[row, k] + shift
                terms[c, k] = term
                peak[k] = max(peak[k], term)
        if not maximum and fan > 1:
            total[:] = ZERO
            for c in range(fan):
                for k in range(rank):
                    total[k] += exp(terms[c, k] - max(peak[k], LOWEST))
            for k in range(rank):
                peak[k] += log(total[k])
        best = LOWEST
        for k in range(rank):
            best = max(best, peak[k])
        level = max(level, base + best)
        # A region that cannot be derived at all gets the lowest scale, and so never sets `base`.
        scale[r] = level
        shift = f32(base - level) if best > LOWEST else ZERO
        for k in range(rank):
            splits[r, k] = peak[k] + shift

        group = min(shape, u64(len(transfer) - 1))
        for m in range(n_messages):
            rule, at, width = first[m], start[m], start[m + 1] - start[m]
            best = LOG_ZERO
            for j in range(width):
                term = transfer[group, at + j] + splits[r, rule + j]
                band_terms[at + j] = term
                best = max(best, term)
            band_peak[m] = best
        if r < len(leaves):
            for m in range(n_messages):
                band_peak[m] = max(band_peak[m], f32(leaves[r, m] - level))
        if not maximum:
            for m in range(n_messages):
                at, best, mass = start[m], max(band_peak[m], LOWEST), ZERO
                if best > LOWEST:
                    for j in range(start[m + 1] - at):
                        mass += exp(band_terms[at + j] - best)
                    if r < len(leaves):
                        mass += exp(f32(leaves[r, m] - level) - best)
                band_total[m] = mass
            for m in range(n_messages):
                band_peak[m] += log(band_total[m])
        for m in range(n_messages):
            messages[r, m] = band_peak[m]
        _spread(messages, r, left, right, lows, highs)


@kernel
def backward(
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
    region_shape, class_start, cut_start, cut_lo, cut_hi, left, right, first, start = tables
    n_regions, rank = splits.shape
    n_messages = messages.shape[1]
    # Rows are filled when a region first receives gradient, so untouched ones cost nothing.
    reached = np.zeros(n_regions, np.bool_)
    lows, highs = np.empty_like(splits), np.empty_like(splits)
    grad_lows, grad_highs = np.empty_like(splits), np.empty_like(splits)
    grad_splits, share = np.empty(rank, f32), np.empty(rank, f32)
    grad_messages = np.empty(n_messages, f32)

    for r in range(n_regions - 1, -1, -1):
        shape = region_shape[r]
        if r == n_regions - 1:
            grad_splits[:] = grad_root
        elif reached[r]:
            grad_splits[:] = ZERO
            grad_messages[:] = ZERO
            for k in range(rank):
                grad_messages[left[k]] += grad_lows[r, k]
                grad_messages[right[k]] += grad_highs[r, k]
            group = min(shape, u64(len(transfer) - 1))
            for m in range(n_messages):
                grad, own = grad_messages[m], messages[r, m]
                if abs(grad) <= _NEGLIGIBLE:
                    continue
                if r < len(leaves):
                    grad_leaves[r, m] = grad * exp(f32(leaves[r, m] - scale[r]) - own)
                if r >= first_split:
                    rule, at = first[m], start[m]
                    for j in range(start[m + 1] - at):
                        part = grad * exp(transfer[group, at + j] + splits[r, rule + j] - own)
                        grad_transfer[group, at + j] += part
                        grad_splits[rule + j] += part
        else:
            continue
        if r < first_split:
            continue

        largest = ZERO
        for k in range(rank):
            largest = max(largest, abs(grad_splits[k]))
        if largest <= _NEGLIGIBLE:
            continue
        begin = cut_start[r]
        for c in range(cut_start[r + 1] - begin):
            lo, hi, row = cut_lo[begin + c], cut_hi[begin + c], class_start[shape] + c
            for child in (lo, hi):
                if not reached[child]:
                    reached[child] = True
                    _spread(messages, child, left, right, lows, highs)
                    grad_lows[child] = ZERO
                    grad_highs[child] = ZERO
            shift = f32(scale[lo] + scale[hi] - scale[r]) + cut_bias[begin + c]
            mass = ZERO
            for k in range(rank):
                term = lows[lo, k] + highs[hi, k] + cuts[row, k] + shift
                share[k] = grad_splits[k] * exp(term - max(splits[r, k], LOWEST))
                mass += share[k]
            grad_bias[begin + c] = mass
            for k in range(rank):
                grad_cuts[row, k] += share[k]
                grad_lows[lo, k] += share[k]
                grad_highs[hi, k] += share[k]
