"""A short cut for the CPU sweep where every message sums over every rule.

Such a sum is a matrix product of max-shifted exps. `exp` gives 0 below 2^-64, so a sum above
_TRUSTED has lost less than float32 rounding. A region with any smaller sum goes term by term.
"""

import numpy as np

from sprig.kernels.lanes import (
    LANES,
    largest,
    load,
    load_first,
    splat,
    store,
    store_first,
    total,
    where,
)
from sprig.kernels.matmul import PANEL, matrix
from sprig.kernels.simd import (
    LOG_ZERO,
    LOWEST,
    Array,
    exp,
    helper,
    inlined,
    log,
    maximum,
    zeros,
)

_TRUSTED = 2.0**-30


@helper
def shifted(transfer: Array, n_messages: int, rank: int) -> tuple[Array, Array, Array]:
    """Each message's peak weight [M], and exp(weight - peak) as [M, R] and as [R, M].

    M is 0 unless all shapes share the weights and every band is whole.
    """
    count = n_messages if transfer.shape == (1, n_messages * rank) else 0
    peaks, by_message, by_rule = zeros(count), matrix(count, rank), matrix(rank, count)
    by_rule[:] = 1  # so that the padding is trusted
    for m in range(count):
        peak = splat(LOWEST)
        for k in range(0, rank, LANES):
            peak = maximum(peak, load_first(transfer, (0, m * rank + k), rank - k, LOG_ZERO))
        peaks[m] = largest(peak)
        for k in range(0, rank, LANES):
            weights = load_first(transfer, (0, m * rank + k), rank - k, LOG_ZERO)
            store(by_message, (m, k), exp(weights - peaks[m]))
        for k in range(rank):
            by_rule[k, m] = by_message[m, k]
    return peaks, by_message, by_rule


@inlined
def _combine(rows: Array, weights: Array, out: Array) -> None:
    """out = weights @ rows. Four sums run side by side, to hide each other's latency."""
    for at in range(0, rows.shape[1] - LANES, PANEL):
        a = b = c = d = splat(0)
        for i in range(np.uint64(len(rows))):
            a += load(rows, (i, at)) * weights[i]
            b += load(rows, (i, at + LANES)) * weights[i]
            c += load(rows, (i, at + 2 * LANES)) * weights[i]
            d += load(rows, (i, at + 3 * LANES)) * weights[i]
        store(out, at, a)
        store(out, at + LANES, b)
        store(out, at + 2 * LANES, c)
        store(out, at + 3 * LANES, d)


@inlined
def _exps(splits: Array, out: Array) -> None:
    for k in range(0, len(splits), LANES):
        store(out, k, exp(load_first(splits, k, len(splits) - k, LOG_ZERO)))


@inlined
def send(
    peaks: Array, by_rule: Array, splits: Array, messages: Array, shares: Array, sums: Array
) -> bool:
    """Fill a region's messages from its splits, whose largest is 0. False if they are not exact."""
    _exps(splits, shares)
    _combine(by_rule, shares, sums)
    doubts = splat(0)
    for m in range(0, len(messages), LANES):
        mass = load(sums, m)
        doubts += where(mass > _TRUSTED, 0, 1)
        store_first(messages, m, len(messages) - m, log(mass) + load(peaks, m))
    return total(doubts) == 0


@inlined
def send_back(
    peaks: Array,
    by_message: Array,
    splits: Array,
    messages: Array,
    grad_messages: Array,
    grad_splits: Array,
    shares: Array,
    pulls: Array,
    sums: Array,
) -> bool:
    """The gradient of `send`, or False. The transfer's is `by_message` · (pulls ⊗ shares)."""
    doubts = splat(0)
    for m in range(0, len(messages), LANES):
        mass = exp(load_first(messages, m, len(messages) - m, 0.0) - load(peaks, m))
        doubts += where(mass > _TRUSTED, 0, 1)
        store(pulls, m, load(grad_messages, m) / mass)
    if total(doubts) != 0:
        return False
    _exps(splits, shares)
    _combine(by_message, pulls, sums)
    for k in range(0, len(splits), LANES):
        store(grad_splits, k, load(shares, k) * load(sums, k))
    return True
