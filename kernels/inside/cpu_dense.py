"""A short cut for the CPU sweep where every message sums over every rule.

Such a sum is a matrix product of max-shifted exps. `exp` gives 0 below 2^-64, so a sum above
_TRUSTED has lost less than float32 rounding. A region with any smaller sum goes term by term.
"""

import numpy as np

from sprig.kernels.lanes import (
    LANES,
    Lanes,
    largest,
    load,
    load_first,
    splat,
    store,
    store_first,
    total,
    where,
)
from sprig.kernels.simd import (
    LOG_ZERO,
    LOWEST,
    Array,
    add_to,
    exp,
    helper,
    inlined,
    log,
    maximum,
    scratch,
    zeros,
)

_TRUSTED = 2.0**-30


@helper
def shifted(transfer: Array, n_messages: int, rank: int) -> tuple[Array, Array, Array]:
    """Each message's peak weight [M], and exp(weight - peak) as [M, R] and as [R, M].

    M is 0 unless all shapes share the weights and every band is whole.
    """
    count = n_messages if transfer.shape == (1, n_messages * rank) else 0
    peaks, by_message, by_rule = zeros(count), scratch(count, rank), scratch(rank, count)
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
def _combined(rows: Array, column: int, weights: Array) -> Lanes:
    """16 columns of weights @ rows. Two sums run side by side, to hide each other's latency."""
    even, odd = splat(0), splat(0)
    for i in range(1, len(rows), 2):
        even += load(rows, (i - 1, column)) * weights[np.uint64(i - 1)]
        odd += load(rows, (i, column)) * weights[np.uint64(i)]
    if len(rows) % 2:
        even += load(rows, (len(rows) - 1, column)) * weights[len(rows) - 1]
    return even + odd


@inlined
def _exps(splits: Array, out: Array) -> None:
    for k in range(0, len(splits), LANES):
        store(out, k, exp(load_first(splits, k, len(splits) - k, LOG_ZERO)))


@inlined
def send(peaks: Array, by_rule: Array, splits: Array, messages: Array, shares: Array) -> bool:
    """Fill a region's messages from its splits, whose largest is 0. False if they are not exact."""
    _exps(splits, shares)
    doubts = splat(0)
    for m in range(0, len(messages), LANES):
        mass = _combined(by_rule, m, shares)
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
    pairs: Array,
    shares: Array,
    pulls: Array,
) -> bool:
    """The gradient of `send`, or False. The transfer's is `by_message` times the sum in `pairs`."""
    doubts = splat(0)
    for m in range(0, len(messages), LANES):
        mass = exp(load_first(messages, m, len(messages) - m, 0.0) - load(peaks, m))
        doubts += where(mass > _TRUSTED, 0, 1)
        store(pulls, m, load(grad_messages, m) / mass)
    if total(doubts) != 0:
        return False
    _exps(splits, shares)
    for k in range(0, len(splits), LANES):
        share = load(shares, k)
        store(grad_splits, k, share * _combined(by_message, k, pulls))
        for m in range(len(messages)):
            add_to(pairs, (m, k), share * pulls[m])
    return True
