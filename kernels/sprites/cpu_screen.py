"""A quick lower bound on what a stamp's terms lose against their boosts. Logs are in base 2.

For any level above floor, floor + x ≤ max(level, x / (1 − floor / level)). So with a level of at
least `least`, and a boost of at least 1,

    log boost − log max(ratio, least) ≥ min(log boost − log level, 2 log((a · r − b)² + c))

where a, b and c take in the slope, the offset, the peak and that factor. A float's bits are a lower
bound on its log, so this needs no division and no logarithm.
"""

import numpy as np

from sprig.kernels.lanes import Lanes, bits_of, largest, load, on_stack, splat, store, where
from sprig.kernels.simd import Array, add_to, f32, inlined, maximum, minimum

u64 = np.uint64
_TERMS_A_CHECK = 24
_ABOVE_FLOOR = 1.5
_UNIT, _ZERO = 2.0**22, 127 * 2.0**23  # 2 log x ≥ (bits_of(x) − _ZERO) / _UNIT


def screening_terms(terms: Array) -> Array:
    """[J, 5] -> [J, 4]: a, b, c, and the level's log on the scale of `bits_of`."""
    slope, offset, peak, floor, least = terms.T.astype(np.float64)
    level = np.where(least > 1.01 * floor, least, _ABOVE_FLOOR * floor + 2.0**-60)
    c = ((1 - floor / level) / np.maximum(peak, 2.0**-60)) ** 0.5
    rows = slope * c**0.5, offset * c**0.5, c, np.log2(level) * _UNIT - _ZERO
    return np.stack(rows, 1).astype(f32)


@inlined
def screening_boost(boost: Lanes, most: Lanes) -> Lanes:
    """`most` is the boost's log, or 0. A hidden subpixel loses nothing."""
    return where(boost < 0, -np.inf, most * _UNIT)


@inlined
def screen(
    planes: Array, boosts: Array, reads: Array, terms: Array, places: Array, leads: Array
) -> int:
    """Keep those `places` where any of 16 positions may lose less than its lead, and count them.

    A few terms are taken to every place before the next few, which suits the cache.
    """
    count, lost = len(places), on_stack(2)
    for begin in range(0, len(terms), _TERMS_A_CHECK):
        end, kept = min(begin + _TERMS_A_CHECK, len(terms)), 0
        for first in range(0, count, 2):  # two places share each term's loads
            pair = places[u64(first)], places[u64(min(first + 1, count - 1))]
            for i in range(2):
                store(lost, i, -_ZERO * (end - begin))
            for j in range(u64(begin), u64(end)):
                a, b, c, level = terms[j, 0], terms[j, 1], terms[j, 2], terms[j, 3]
                for i in range(2):
                    error = load(planes, pair[i] + reads[j, 0]) * a - b
                    most = load(boosts, pair[i] + reads[j, 1]) - level
                    loss = minimum(bits_of(error * error + c), most)
                    add_to(lost, i, maximum(loss, splat(_ZERO)))
            for i in range(2):
                if first + i < count:
                    lead = load(leads, first + i) - load(lost, i) * (1 / _UNIT)
                    places[u64(kept)] = pair[i]
                    store(leads, kept, lead)
                    kept += not largest(lead) < 0
        count = kept
    return count
