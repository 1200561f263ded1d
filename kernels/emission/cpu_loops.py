"""The compiled loops of CPU emission scoring.

With z = (x - mean) / scale, h = half a bin / scale and e = exp(-|z|), an interior bin has

    P = exp(-|z|) * 2 sinh h / (1 + e² + 2e cosh h)

and a tail bin is a sigmoid. Either way P = exp(top) / bottom, so a pixel takes one log.

All scratch is one array of a constant shape, [component, row, pixel]: LLVM can then prove that
its rows do not overlap, which it needs in order to vectorise.
"""

import numpy as np

from sprig.kernels.emission import problem
from sprig.kernels.emission.problem import COMPONENTS, COUPLINGS, LOG_SCALES, MEANS, WEIGHT
from sprig.kernels.simd import ONE, TWO, ZERO, Array, Scalar, exp, f32, inlined, kernel, log

TILE = 64

_WIDTH = problem.PER_COMPONENT
_HALF_BIN, _TAIL = f32(problem.HALF_BIN), f32(problem.TAIL)
_MIN, _MAX = f32(problem.MIN_LOG_SCALE), f32(problem.MAX_LOG_SCALE)

# Scratch rows. The first ten are the raw channels, with the weight and couplings activated.
_INVERSE, _COSH2, _SINH2, _LOG_SINH2, _H_COTH = 10, 13, 16, 19, 22  # per texel, three each
_TOP, _BOTTOM = 25, 26  # per leaf
_D_MEAN, _D_SCALE = 27, 30  # per leaf, three each
_GRAD = 33  # ten, summed over leaves
_PIXEL = 43  # four: red, green, blue, weight
_SCRATCH = (COMPONENTS, 47, TILE)


@inlined
def _load_texel(work: Array, coarse: Array, bias: Array, source: Array, begin: int) -> None:
    """Everything about one tile of one texel that does not depend on the leaf."""
    count = min(TILE, len(source) - begin)
    offset = np.uint64(begin)
    for j in range(COMPONENTS):
        for row in range(_WIDTH):
            channel = j * _WIDTH + row
            for p in range(count):
                at = offset + np.uint64(p)
                work[j, row, p] = coarse[channel, source[at]] + bias[channel, at]
            for p in range(count, TILE):
                work[j, row, p] = ZERO
        for c in range(3):
            for p in range(TILE):
                inverse = exp(-min(max(work[j, LOG_SCALES + c, p], _MIN), _MAX))
                h = inverse * _HALF_BIN
                grown = exp(h)
                series = h * (TWO + h * h * (f32(1 / 3) + h * h * f32(1 / 60)))
                sinh2 = series if h < f32(0.25) else grown - ONE / grown
                work[j, _INVERSE + c, p] = inverse
                work[j, _COSH2 + c, p] = grown + ONE / grown
                work[j, _SINH2 + c, p] = sinh2
                work[j, _LOG_SINH2 + c, p] = log(sinh2)
                work[j, _H_COTH + c, p] = h * (grown + ONE / grown) / sinh2
                raw = work[j, COUPLINGS + c, p]
                decay = exp(-TWO * abs(raw))
                work[j, COUPLINGS + c, p] = np.copysign((ONE - decay) / (ONE + decay), raw)
    for p in range(TILE):
        a, b, c, d = work[0, WEIGHT, p], work[1, WEIGHT, p], work[2, WEIGHT, p], work[3, WEIGHT, p]
        peak = max(max(a, b), max(c, d))
        norm = peak + log(exp(a - peak) + exp(b - peak) + exp(c - peak) + exp(d - peak))
        work[0, WEIGHT, p], work[1, WEIGHT, p] = a - norm, b - norm
        work[2, WEIGHT, p], work[3, WEIGHT, p] = c - norm, d - norm


@inlined
def _bin(
    work: Array, j: int, c: int, p: int, x: Scalar, mean: Scalar, tails: bool, slopes: bool
) -> tuple[Scalar, Scalar]:
    """One subpixel's (top, bottom); with `slopes`, also stores the derivatives of log P."""
    inverse = work[j, _INVERSE + c, p]
    z, h = (x - mean) * inverse, inverse * _HALF_BIN
    is_tail = tails & (abs(x) > _TAIL)
    inward = h - x * z  # a tail's x is -1 or 1
    e = exp(-abs(inward if is_tail else z))
    interior = ONE + e * (e + work[j, _COSH2 + c, p])
    bottom = ONE + e if is_tail else interior
    peak = work[j, _LOG_SINH2 + c, p] - abs(z)
    if slopes:
        share = ONE / bottom
        d_inward = (e if inward > ZERO else ONE) * share
        d_z = np.copysign((ONE - e * e) * share, -z)
        d_h = work[j, _H_COTH + c, p] - h * e * work[j, _SINH2 + c, p] * share
        work[j, _D_MEAN + c, p] = inverse * (x * d_inward if is_tail else -d_z)
        work[j, _D_SCALE + c, p] = -inward * d_inward if is_tail else -z * d_z - d_h
    return min(inward, ZERO) if is_tail else peak, bottom


@inlined
def _components(work: Array, light: tuple[Scalar, ...], tails: bool, slopes: bool) -> None:
    gain_r, gain_g, gain_b, shift_r, shift_g, shift_b = light
    for j in range(COMPONENTS):
        for p in range(TILE):
            red, green, blue = work[j, _PIXEL, p], work[j, _PIXEL + 1, p], work[j, _PIXEL + 2, p]
            mean_r = work[j, MEANS, p] * gain_r + shift_r
            mean_g = work[j, MEANS + 1, p] * gain_g + shift_g + work[j, COUPLINGS, p] * red
            mean_b = work[j, MEANS + 2, p] * gain_b + shift_b + work[j, COUPLINGS + 1, p] * red
            mean_b += work[j, COUPLINGS + 2, p] * green
            top_r, bottom_r = _bin(work, j, 0, p, red, mean_r, tails, slopes)
            top_g, bottom_g = _bin(work, j, 1, p, green, mean_g, tails, slopes)
            top_b, bottom_b = _bin(work, j, 2, p, blue, mean_b, tails, slopes)
            work[j, _TOP, p] = work[j, WEIGHT, p] + top_r + top_g + top_b
            work[j, _BOTTOM, p] = bottom_r * bottom_g * bottom_b


@inlined
def _load_leaf(work: Array, tiles: Array, light: Array, n: int) -> tuple[Scalar, ...]:
    for j in range(COMPONENTS):
        for row in range(4):
            for p in range(TILE):
                work[j, _PIXEL + row, p] = tiles[n, row, p]
    gains = ONE + light[n, 0], ONE + light[n, 1], ONE + light[n, 2]
    return gains[0], gains[1], gains[2], light[n, 3], light[n, 4], light[n, 5]


@inlined
def _masses(work: Array, p: int) -> tuple[Scalar, ...]:
    """A pixel's largest top, and each component's probability relative to it."""
    a, b, c, d = work[0, _TOP, p], work[1, _TOP, p], work[2, _TOP, p], work[3, _TOP, p]
    peak = max(max(a, b), max(c, d))
    return (
        peak,
        exp(a - peak) / work[0, _BOTTOM, p],
        exp(b - peak) / work[1, _BOTTOM, p],
        exp(c - peak) / work[2, _BOTTOM, p],
        exp(d - peak) / work[3, _BOTTOM, p],
    )


@kernel
def forward(
    first: int,
    stop: int,
    tiles: Array,
    has_tails: Array,
    source: Array,
    light: Array,
    coarse: Array,
    bias: Array,
    scores: Array,
) -> None:
    """Add texels first:stop to scores [B, T, n]."""
    work = np.empty(_SCRATCH, f32)
    for b in range(tiles.shape[0]):
        lights = light[b]
        for t in range(first, stop):
            for tile in range(tiles.shape[1]):
                _load_texel(work, coarse[b, t], bias[t], source, tile * TILE)
                pixels = tiles[b, tile]
                for n in range(tiles.shape[2]):
                    lit = _load_leaf(work, pixels, lights, n)
                    # Constant flags, so that the usual case compiles without the tail terms.
                    if has_tails[b, tile, n]:
                        _components(work, lit, True, False)
                    else:
                        _components(work, lit, False, False)
                    total = ZERO
                    for p in range(TILE):
                        peak, m0, m1, m2, m3 = _masses(work, p)
                        total += work[0, _PIXEL + 3, p] * (peak + log(m0 + m1 + m2 + m3))
                    scores[b, t, n] += total


@inlined
def _add_leaf_gradient(
    work: Array, light: tuple[Scalar, ...], grad: Scalar, grad_light: Array, n: int
) -> None:
    for p in range(TILE):
        _, m0, m1, m2, m3 = _masses(work, p)
        unit = grad * work[0, _PIXEL + 3, p] / (m0 + m1 + m2 + m3)
        work[0, _TOP, p], work[1, _TOP, p] = m0 * unit, m1 * unit
        work[2, _TOP, p], work[3, _TOP, p] = m2 * unit, m3 * unit
    gain_r = gain_g = gain_b = shift_r = shift_g = shift_b = ZERO
    for j in range(COMPONENTS):
        for p in range(TILE):
            share = work[j, _TOP, p]
            red = share * work[j, _D_MEAN, p]
            green = share * work[j, _D_MEAN + 1, p]
            blue = share * work[j, _D_MEAN + 2, p]
            work[j, _GRAD + WEIGHT, p] += share
            work[j, _GRAD + MEANS, p] += red * light[0]
            work[j, _GRAD + MEANS + 1, p] += green * light[1]
            work[j, _GRAD + MEANS + 2, p] += blue * light[2]
            work[j, _GRAD + LOG_SCALES, p] += share * work[j, _D_SCALE, p]
            work[j, _GRAD + LOG_SCALES + 1, p] += share * work[j, _D_SCALE + 1, p]
            work[j, _GRAD + LOG_SCALES + 2, p] += share * work[j, _D_SCALE + 2, p]
            work[j, _GRAD + COUPLINGS, p] += green * work[j, _PIXEL, p]
            work[j, _GRAD + COUPLINGS + 1, p] += blue * work[j, _PIXEL, p]
            work[j, _GRAD + COUPLINGS + 2, p] += blue * work[j, _PIXEL + 1, p]
            gain_r += red * work[j, MEANS, p]
            gain_g += green * work[j, MEANS + 1, p]
            gain_b += blue * work[j, MEANS + 2, p]
            shift_r, shift_g, shift_b = shift_r + red, shift_g + green, shift_b + blue
    for i, total in enumerate((gain_r, gain_g, gain_b, shift_r, shift_g, shift_b)):
        grad_light[n, i] += total


@inlined
def _store_texel_gradient(
    work: Array, grad_coarse: Array, grad_bias: Array, source: Array, begin: int
) -> None:
    """Back through the softmax, the clamp and the tanh, into the two halves of the atlas."""
    for p in range(TILE):
        total = ZERO
        for j in range(COMPONENTS):
            total += work[j, _GRAD + WEIGHT, p]
        for j in range(COMPONENTS):
            work[j, _GRAD + WEIGHT, p] -= total * exp(work[j, WEIGHT, p])
    count = min(TILE, len(source) - begin)
    offset = np.uint64(begin)
    for j in range(COMPONENTS):
        for c in range(3):
            for p in range(TILE):
                raw, coupling = work[j, LOG_SCALES + c, p], work[j, COUPLINGS + c, p]
                work[j, _GRAD + LOG_SCALES + c, p] *= ONE if (raw >= _MIN) & (raw <= _MAX) else ZERO
                work[j, _GRAD + COUPLINGS + c, p] *= ONE - coupling * coupling
        for row in range(_WIDTH):
            channel = j * _WIDTH + row
            for p in range(count):
                grad_bias[channel, offset + np.uint64(p)] += work[j, _GRAD + row, p]
            for p in range(count):
                grad_coarse[channel, source[offset + np.uint64(p)]] += work[j, _GRAD + row, p]


@kernel
def backward(
    first: int,
    stop: int,
    tiles: Array,
    has_tails: Array,
    source: Array,
    light: Array,
    coarse: Array,
    bias: Array,
    grad_scores: Array,
    grad_light: Array,
    grad_coarse: Array,
    grad_bias: Array,
) -> None:
    """Add the gradients of texels first:stop, skipping zeros of grad_scores [B, T, n]."""
    work = np.empty(_SCRATCH, f32)
    for b in range(tiles.shape[0]):
        lights, grad_lights = light[b], grad_light[b]
        for t in range(first, stop):
            if not grad_scores[b, t].any():
                continue
            for tile in range(tiles.shape[1]):
                _load_texel(work, coarse[b, t], bias[t], source, tile * TILE)
                work[:, _GRAD : _GRAD + _WIDTH] = ZERO
                pixels = tiles[b, tile]
                for n in range(tiles.shape[2]):
                    if grad_scores[b, t, n] == ZERO:
                        continue
                    lit = _load_leaf(work, pixels, lights, n)
                    if has_tails[b, tile, n]:
                        _components(work, lit, True, True)
                    else:
                        _components(work, lit, False, True)
                    _add_leaf_gradient(work, lit, grad_scores[b, t, n], grad_lights, n)
                _store_texel_gradient(work, grad_coarse[b, t], grad_bias[t], source, tile * TILE)
