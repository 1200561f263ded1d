"""The compiled loops of CPU emission scoring, 16 pixels at a time.

With z = (x - mean) / scale, h = half a bin / scale and e = exp(-|z|), an interior bin has

    P = exp(-|z|) * 2 sinh h / (1 + e² + 2e cosh h)

and a tail bin is a sigmoid. Either way P = exp(top) / bottom, so a pixel takes one log. Logs and
z are in base 2.
"""

import numpy as np

from sprig.kernels.emission import problem
from sprig.kernels.emission.problem import CHANNELS, COMPONENTS, HALF_BIN, PER_COMPONENT, TAIL
from sprig.kernels.lanes import (
    LANES,
    Lanes,
    largest,
    load,
    load_first,
    magnitude,
    negated,
    on_stack,
    splat,
    store,
    store_first,
    total,
    where,
)
from sprig.kernels.simd import (
    LN_2,
    LOG2_E,
    Array,
    add_to,
    exp,
    exp2,
    inlined,
    kernel,
    log2,
    maximum,
    minimum,
    scratch,
)

# A component with less of a pixel than this gets no gradient, which would be a (slow) subnormal.
_NO_SHARE = 1e-12
_PLACES = np.arange(LANES, dtype=np.float32)
_MIN, _MAX = problem.MIN_LOG_SCALE, problem.MAX_LOG_SCALE

# A component's rows of `texel`, three for each but the first and the last. The first ten are its
# channels, with the weight and the couplings activated.
_WEIGHT, _MEAN, _SCALE = problem.WEIGHT, problem.MEANS, problem.LOG_SCALES
_COUPLING = problem.COUPLINGS
_RATE, _COSH2, _LOG_SINH2, _H_SINH2, _H_COTH, _BASE = range(PER_COMPONENT, PER_COMPONENT + 18, 3)
_ROWS = _BASE + 1
_TEXEL_ROWS = COMPONENTS * _ROWS

# Leaves go through each short stage in blocks, which lets the processor overlap them. `parts`
# carries their components between stages; each quantity has a row per leaf and component.
_BLOCK = 8
_PART = _BLOCK * COMPONENTS
_TOP, _BOTTOM, _D_MEAN, _D_SCALE, _PART_ROWS = (_PART * count for count in (0, 1, 2, 5, 8))


@inlined
def _columns(source: Array, begin: int) -> tuple[int, int]:
    """The first and the last column of `coarse` that 16 pixels read. `source` is float32."""
    columns = load(source, begin)
    return -int(largest(negated(columns))), int(largest(columns))


@inlined
def _load_texel(texel: Array, coarse: Array, bias: Array, source: Array, begin: int) -> None:
    """Everything about 16 pixels of one texel that does not depend on the leaf."""
    columns, (first, last) = load(source, begin), _columns(source, begin)
    rows, peak = on_stack(PER_COMPONENT), splat(-np.inf)
    for j in range(COMPONENTS):
        at = j * PER_COMPONENT
        for row in range(PER_COMPONENT):
            store(rows, row, 0.0)
        # Neighbouring pixels read neighbouring columns, so this is far quicker than a gather.
        for column in range(first, last + 1):
            reads = magnitude(columns - column) < 0.5
            for row in range(PER_COMPONENT):
                store(rows, row, where(reads, coarse[at + row, np.uint64(column)], load(rows, row)))
        for row in range(PER_COMPONENT):
            store(texel, j * _ROWS + row, load(rows, row) + load(bias, (at + row, begin)))
        peak = maximum(peak, load(texel, j * _ROWS + _WEIGHT))
    mass = splat(0)
    for j in range(COMPONENTS):
        mass += exp(load(texel, j * _ROWS + _WEIGHT) - peak)
    for j in range(0, COMPONENTS * _ROWS, _ROWS):
        base = (load(texel, j + _WEIGHT) - peak) * LOG2_E - log2(mass)
        store(texel, j + _WEIGHT, base)
        for at in range(j, j + 3):
            inverse = exp(negated(minimum(maximum(load(texel, at + _SCALE), _MIN), _MAX)))
            h = inverse * HALF_BIN
            grown = exp(h)
            cosh2 = grown + 1 / grown
            sinh2 = where(h < 0.25, h * (2 + h * h * (1 / 3 + h * h * (1 / 60))), grown - 1 / grown)
            log_sinh2 = log2(sinh2)
            base += log_sinh2
            store(texel, at + _RATE, inverse * LOG2_E)
            store(texel, at + _COSH2, cosh2)
            store(texel, at + _LOG_SINH2, log_sinh2)
            store(texel, at + _H_SINH2, h * sinh2)
            store(texel, at + _H_COTH, h * cosh2 / sinh2)
            raw = load(texel, at + _COUPLING)
            decay = exp(-2 * magnitude(raw))
            store(texel, at + _COUPLING, where(raw < 0, decay - 1, 1 - decay) / (1 + decay))
        store(texel, j + _BASE, base)


@inlined
def _bin(texel: Array, at: int, x: Lanes, away: Lanes, tails: bool) -> tuple[Lanes, ...]:
    """For a subpixel x that lies `away` from its mean: top less log 2 sinh h, bottom, and the
    slopes of ln P in the mean and in the log-scale."""
    rate = load(texel, at + _RATE)
    z = away * rate
    top = negated(magnitude(z))
    is_tail, inward = magnitude(x) > TAIL, rate * HALF_BIN - x * z  # a tail's x is -1 or 1
    e = exp2(where(is_tail, negated(magnitude(inward)), top) if tails else top)
    rest = e + load(texel, at + _COSH2)
    bottom = 1 + e * (where(is_tail, 1, rest) if tails else rest)
    share = 1 / bottom
    pull = (LN_2 - LN_2 * e * e) * share
    d_mean = where(z < 0, negated(pull), pull)
    d_scale = e * load(texel, at + _H_SINH2) * share - load(texel, at + _H_COTH) - top * pull
    if tails:
        push = where(inward > 0, e, 1) * share * LN_2
        top = where(is_tail, minimum(inward, 0) - load(texel, at + _LOG_SINH2), top)
        d_mean = where(is_tail, x * push, d_mean)
        d_scale = where(is_tail, negated(inward) * push, d_scale)
    return top, bottom, d_mean * rate, d_scale


@inlined
def _components(
    parts: Array, texel: Array, pixels: Array, light: Array, block: Array, tails: bool, slopes: bool
) -> None:
    """Fill `parts` for a block of leaves. Callers pass constant flags, which compile away."""
    for j in range(COMPONENTS):
        at = j * _ROWS
        for i, n in enumerate(block):
            red, green, blue = load(pixels, (n, 0)), load(pixels, (n, 1)), load(pixels, (n, 2))
            away_r = red - light[n, 3] - load(texel, at + _MEAN) * light[n, 0]
            away_g = green - light[n, 4] - load(texel, at + _MEAN + 1) * light[n, 1]
            away_b = blue - light[n, 5] - load(texel, at + _MEAN + 2) * light[n, 2]
            away_g -= load(texel, at + _COUPLING) * red
            away_b -= load(texel, at + _COUPLING + 1) * red
            away_b -= load(texel, at + _COUPLING + 2) * green
            r = _bin(texel, at, red, away_r, tails)
            g = _bin(texel, at + 1, green, away_g, tails)
            b = _bin(texel, at + 2, blue, away_b, tails)
            row = i * COMPONENTS + j
            store(parts, _TOP + row, load(texel, at + _BASE) + r[0] + g[0] + b[0])
            store(parts, _BOTTOM + row, r[1] * g[1] * b[1])
            if slopes:
                for c, colour in enumerate((r, g, b)):
                    store(parts, _D_MEAN + c * _PART + row, colour[2])
                    store(parts, _D_SCALE + c * _PART + row, colour[3])


@inlined
def _mixture(parts: Array, i: int) -> tuple[Lanes, Lanes]:
    """A pixel's largest top and its probability relative to that. Tops become the parts of it."""
    row, peak, whole = i * COMPONENTS, load(parts, _TOP + i * COMPONENTS), splat(-0.0)
    for j in range(1, COMPONENTS):
        peak = maximum(peak, load(parts, _TOP + row + j))
    for j in range(COMPONENTS):
        mass = exp2(load(parts, _TOP + row + j) - peak) / load(parts, _BOTTOM + row + j)
        store(parts, _TOP + row + j, mass)
        whole += mass
    return peak, whole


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
    """Fill texels first:stop of scores [B, T, n]."""
    batch, n_tiles, leaves = tiles.shape[:3]
    texel, parts, sums = on_stack(_TEXEL_ROWS), on_stack(_D_MEAN), scratch(leaves, LANES)
    every = np.arange(leaves)
    for b in range(batch):
        for t in range(first, stop):
            sums[:] = 0
            for tile in range(n_tiles):
                _load_texel(texel, coarse[b, t], bias[t], source, tile * LANES)
                pixels = tiles[b, tile]
                for begin in range(0, leaves, _BLOCK):
                    block = every[begin : begin + _BLOCK]
                    if has_tails[b, tile]:
                        _components(parts, texel, pixels, light[b], block, True, False)
                    else:
                        _components(parts, texel, pixels, light[b], block, False, False)
                    for i in range(len(block)):
                        peak, whole = _mixture(parts, i)
                        store(parts, _TOP + i * COMPONENTS, peak)
                        store(parts, _BOTTOM + i * COMPONENTS, whole)
                    for i, n in enumerate(block):
                        peak, whole = (
                            load(parts, _TOP + i * COMPONENTS),
                            load(parts, _BOTTOM + i * COMPONENTS),
                        )
                        add_to(sums, n, load(pixels, (n, 3)) * (peak + log2(whole)))
            for n in range(leaves):
                scores[b, t, n] = total(load(sums, n)) * LN_2


@inlined
def _add_gradients(
    grads: Array,
    d_light: Array,
    parts: Array,
    texel: Array,
    pixels: Array,
    light: Array,
    block: Array,
    incoming: Array,
) -> None:
    """Add a block of leaves to the gradients of the activated channels and of the light."""
    for i, n in enumerate(block):
        whole = _mixture(parts, i)[1]
        for row in range(_TOP + i * COMPONENTS, _TOP + (i + 1) * COMPONENTS):
            store(parts, row, where(load(parts, row) < whole * _NO_SHARE, 0, load(parts, row)))
        store(parts, _BOTTOM + i * COMPONENTS, load(pixels, (n, 3)) * incoming[n] / whole)
    for i, n in enumerate(block):
        red, green = load(pixels, (n, 0)), load(pixels, (n, 1))
        unit = load(parts, _BOTTOM + i * COMPONENTS)
        for c in range(3):
            d_gain = d_shift = splat(-0.0)
            for j in range(COMPONENTS):
                row, at = i * COMPONENTS + j, j * PER_COMPONENT
                share = load(parts, _TOP + row) * unit
                pull = share * load(parts, _D_MEAN + c * _PART + row)
                add_to(grads, at + _MEAN + c, pull * light[n, c])
                add_to(grads, at + _SCALE + c, share * load(parts, _D_SCALE + c * _PART + row))
                if c == 0:
                    add_to(grads, at + _WEIGHT, share)
                else:
                    add_to(grads, at + _COUPLING + c - 1, pull * red)
                if c == 2:
                    add_to(grads, at + _COUPLING + 2, pull * green)
                d_gain += pull * load(texel, j * _ROWS + _MEAN + c)
                d_shift += pull
            add_to(d_light, 6 * n + c, d_gain)
            add_to(d_light, 6 * n + 3 + c, d_shift)


@inlined
def _store_gradient(
    grads: Array, texel: Array, grad_coarse: Array, grad_bias: Array, source: Array, begin: int
) -> None:
    """Back through the softmax, the clamp and the tanh, into the two halves of the atlas."""
    shares = splat(0)
    for j in range(COMPONENTS):
        shares += load(grads, j * PER_COMPONENT + _WEIGHT)
    for j in range(COMPONENTS):
        at, own = j * PER_COMPONENT, j * _ROWS
        add_to(grads, at + _WEIGHT, negated(shares) * exp2(load(texel, own + _WEIGHT)))
        for c in range(3):
            raw, coupling = load(texel, own + _SCALE + c), load(texel, own + _COUPLING + c)
            d_scale = where(raw < _MIN, 0, where(raw > _MAX, 0, load(grads, at + _SCALE + c)))
            store(grads, at + _SCALE + c, d_scale)
            d_coupling = load(grads, at + _COUPLING + c) * (1 - coupling * coupling)
            store(grads, at + _COUPLING + c, d_coupling)
    for channel in range(CHANNELS):
        add_to(grad_bias, (channel, begin), load(grads, channel))
    rows, (first, last) = on_stack(PER_COMPONENT), _columns(source, begin)
    for column in range(first, last + 1, LANES):
        columns, count = load(_PLACES, 0) + column, last + 1 - column
        for at in range(0, CHANNELS, PER_COMPONENT):
            for row in range(PER_COMPONENT):
                store(rows, row, load_first(grad_coarse, (at + row, column), count, 0.0))
            for p in range(LANES):
                is_read = where(magnitude(columns - source[np.uint64(begin + p)]) < 0.5, 1, 0)
                for row in range(PER_COMPONENT):
                    add_to(rows, row, is_read * grads[at + row, p])
            for row in range(PER_COMPONENT):
                store_first(grad_coarse, (at + row, column), count, load(rows, row))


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
    batch, n_tiles, leaves = tiles.shape[:3]
    texel, parts, grads = on_stack(_TEXEL_ROWS), on_stack(_PART_ROWS), on_stack(CHANNELS)
    d_light = scratch(leaves * 6, LANES)
    for b in range(batch):
        d_light[:] = 0
        for t in range(first, stop):
            incoming = grad_scores[b, t]
            used = incoming.nonzero()[0]
            for tile in range(n_tiles if len(used) else 0):
                _load_texel(texel, coarse[b, t], bias[t], source, tile * LANES)
                grads[:] = 0
                pixels = tiles[b, tile]
                for begin in range(0, len(used), _BLOCK):
                    block = used[begin : begin + _BLOCK]
                    if has_tails[b, tile]:
                        _components(parts, texel, pixels, light[b], block, True, True)
                    else:
                        _components(parts, texel, pixels, light[b], block, False, True)
                    _add_gradients(grads, d_light, parts, texel, pixels, light[b], block, incoming)
                _store_gradient(grads, texel, grad_coarse[b, t], grad_bias[t], source, tile * LANES)
        for n in range(leaves):
            for i in range(6):
                grad_light[b, n, i] = total(load(d_light, 6 * n + i))
