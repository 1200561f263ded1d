"""What the CPU emission loops need of one texel at 16 pixels, and the way back for its gradient.

It holds whatever does not depend on the leaf. h is half a bin over the scale.
"""

import numpy as np

from sprig.kernels.emission import problem
from sprig.kernels.emission.problem import COMPONENTS, HALF_BIN, PER_COMPONENT
from sprig.kernels.lanes import (
    LANES,
    load,
    load_doubled,
    load_repeated,
    magnitude,
    negated,
    splat,
    split_exponent,
    store,
    times_sign,
    where,
)
from sprig.kernels.simd import (
    LN_2,
    LOG2_E,
    Array,
    add_to,
    exp,
    inlined,
    maximum,
    minimum,
    split_exp2,
)

_MIN, _MAX = problem.MIN_LOG_SCALE, problem.MAX_LOG_SCALE

# `texel` has a group of rows for each component. The first ten are its channels, with the weight
# and the couplings activated. Then come three each of 1 / scale in base 2, 2 cosh h and 2 sinh h,
# and last the weight times every 2 sinh h, as FACTOR * 2^ORDER.
WEIGHT, MEAN, SCALE, COUPLING = problem.WEIGHT, problem.MEANS, problem.LOG_SCALES, problem.COUPLINGS
RATE, COSH2, SINH2, FACTOR = range(PER_COMPONENT, PER_COMPONENT + 12, 3)
ORDER = FACTOR + 1
ROWS = ORDER + 1
TEXEL_ROWS = COMPONENTS * ROWS
_ALL = tuple(range(PER_COMPONENT))
# `sums` has the same rows, for what the leaves add to the gradient.


@inlined
def load_channels(
    texel: Array, coarse: Array, bias: Array, source: Array, begin: int, rows: tuple[int, ...]
) -> None:
    """coarse [40, Q] + bias [40, P] in some `rows` of each component, from pixel `begin` on.

    Most tiles read neighbouring values of `coarse`, in one of three orders.
    """
    first, is_run, is_doubled, is_repeated = np.int64(source[begin]), True, True, True
    for p in range(LANES):
        step = np.int64(source[begin + p]) - first
        is_run &= step == p
        is_doubled &= step == p // 2
        is_repeated &= step == p % (LANES // 2)
    for j in range(COMPONENTS):
        for row in rows:
            channel, at = j * PER_COMPONENT + row, j * ROWS + row
            if is_run:
                value = load(coarse, (channel, first))
            elif is_doubled:
                value = load_doubled(coarse, (channel, first))
            elif is_repeated:
                value = load_repeated(coarse, (channel, first))
            else:
                for p in range(LANES):
                    texel[at, p] = coarse[channel, source[begin + p]]
                value = load(texel, at)
            store(texel, at, value + load(bias, (channel, begin)))


@inlined
def load_texel(texel: Array, coarse: Array, bias: Array, source: Array, begin: int) -> None:
    load_channels(texel, coarse, bias, source, begin, _ALL)
    peak, mass = splat(-np.inf), splat(0)
    for j in range(COMPONENTS):
        peak = maximum(peak, load(texel, j * ROWS + WEIGHT))
    for j in range(COMPONENTS):
        mass += exp(load(texel, j * ROWS + WEIGHT) - peak)
    for j in range(0, TEXEL_ROWS, ROWS):
        for at in range(j, j + 3):
            inverse = exp(negated(minimum(maximum(load(texel, at + SCALE), _MIN), _MAX)))
            store(texel, at + RATE, inverse * LOG2_E)
    for j in range(0, TEXEL_ROWS, ROWS):
        for at in range(j, j + 3):
            raw = load(texel, at + COUPLING)
            decay = exp(-2 * magnitude(raw))
            store(texel, at + COUPLING, times_sign((1 - decay) / (1 + decay), raw))
    for j in range(0, TEXEL_ROWS, ROWS):
        logit = load(texel, j + WEIGHT) - peak
        factor, order = split_exp2(logit * LOG2_E)
        for at in range(j, j + 3):
            h = load(texel, at + RATE) * (LN_2 * HALF_BIN)
            grown = exp(h)
            sinh2 = where(h < 0.25, h * (2 + h * h * (1 / 3 + h * h * (1 / 60))), grown - 1 / grown)
            store(texel, at + COSH2, grown + 1 / grown)
            store(texel, at + SINH2, sinh2)
            factor *= sinh2
        mantissa, exponent = split_exponent(factor / mass)
        store(texel, j + WEIGHT, exp(logit) / mass)
        store(texel, j + FACTOR, mantissa + 0 * factor)  # keeps a NaN
        store(texel, j + ORDER, order + exponent)


@inlined
def store_gradient(
    sums: Array, texel: Array, grad_coarse: Array, grad_bias: Array, source: Array, begin: int
) -> None:
    """Apply what all leaves share, then go back through the softmax, the clamp and the tanh."""
    shares = splat(0)
    for j in range(0, TEXEL_ROWS, ROWS):
        shares += load(sums, j + WEIGHT)
    for j in range(0, TEXEL_ROWS, ROWS):
        for c in range(3):
            at = j + c
            inverse = load(texel, at + RATE) * LN_2
            store(sums, at + MEAN, load(sums, at + MEAN) * inverse)
            sinh2, interior = (
                load(texel, at + SINH2),
                load(sums, j + WEIGHT) - load(sums, at + SINH2),
            )
            by_h = load(sums, at + COSH2) * sinh2 - interior * load(texel, at + COSH2) / sinh2
            d_scale = load(sums, at + SCALE) * LN_2 + by_h * inverse * HALF_BIN
            raw = load(texel, at + SCALE)
            store(sums, at + SCALE, where(raw < _MIN, 0, where(raw > _MAX, 0, d_scale)))
            # The couplings move green's mean, then blue's twice.
            coupling, moved = load(texel, at + COUPLING), load(texel, j + RATE + min(c + 1, 2))
            slope = (LN_2 - LN_2 * coupling * coupling) * moved
            store(sums, at + COUPLING, load(sums, at + COUPLING) * slope)
        add_to(sums, j + WEIGHT, negated(shares) * load(texel, j + WEIGHT))
    for j in range(COMPONENTS):
        for row in range(PER_COMPONENT):
            add_to(grad_bias, (j * PER_COMPONENT + row, begin), load(sums, j * ROWS + row))
        for p in range(LANES):
            for row in range(PER_COMPONENT):
                grad_coarse[j * PER_COMPONENT + row, source[begin + p]] += sums[j * ROWS + row, p]
