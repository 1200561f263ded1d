"""The compiled loops of CPU emission scoring, 16 pixels at a time.

With z = (x - mean) / scale, h = half a bin / scale and e = exp(-|z|), an interior bin has

    P = e * 2 sinh h / (1 + e² + 2e cosh h)

and a tail bin is a sigmoid. Each e is made as a mantissa and a power of 2. Mantissas multiply and
powers add, so nothing underflows, and a pixel takes 12 exps and one log. z is in base 2.
"""

import numpy as np

from sprig.kernels.emission.cpu_texel import (
    COSH2,
    COUPLING,
    FACTOR,
    MEAN,
    ORDER,
    RATE,
    ROWS,
    SCALE,
    SINH2,
    TEXEL_ROWS,
    WEIGHT,
    load_texel,
    store_gradient,
)
from sprig.kernels.emission.problem import CHANNELS, COMPONENTS, HALF_BIN, TAIL
from sprig.kernels.lanes import (
    LANES,
    Lanes,
    load,
    magnitude,
    on_stack,
    prefetch,
    splat,
    store,
    times_sign,
    total,
    where,
)
from sprig.kernels.simd import (
    LN_2,
    Array,
    add_to,
    decay,
    inlined,
    kernel,
    log2,
    maximum,
    power_of_2,
    scratch,
)

# These keep (slow) subnormals away, and are too small to show in a float32 sum: the least power of
# 2 in an e, the least in a component beside the largest, and the least share that gets a gradient.
_LEAST_E, _LEAST_ORDER, _NO_SHARE = -40, -80, 1e-12

# Leaves go through each short stage in blocks: the processor overlaps short chains of dependent
# steps, but not long ones. `parts` carries the results along, with a row per leaf and component for
# the first two quantities, and three such groups of rows, one per colour, for each of the others.
_BLOCK = 22
_PART = _BLOCK * COMPONENTS
_MASS, _ORDER, _Z, _E, _PART_ROWS = (_PART * n for n in (0, 1, 2, 5, 8))


@inlined
def _distances(
    parts: Array, texel: Array, pixels: Array, light: Array, block: Array, tails: bool
) -> None:
    """Each z. In a tail, where x is -1 or 1, it is measured from the bin's inner edge."""
    for i, n in enumerate(block):
        red, green = load(pixels, (n, 0)), load(pixels, (n, 1))
        for c in range(3):
            x, gain = load(pixels, (n, c)), light[n, c]
            if tails:
                x = where(magnitude(x) > TAIL, x - x * HALF_BIN, x)
            unlit = x - light[n, 3 + c]
            for j in range(COMPONENTS):
                at = j * ROWS + c
                away = unlit - load(texel, at + MEAN) * gain
                if c > 0:
                    away -= load(texel, at + COUPLING - 1) * red
                if c > 1:
                    away -= load(texel, at + COUPLING) * green
                store(parts, _Z + c * _PART + i * COMPONENTS + j, away * load(texel, at + RATE))


@inlined
def _decays(parts: Array, texel: Array, pixels: Array, block: Array, c: int, tails: bool) -> None:
    """One colour's e, and its part of each component's mass and order."""
    for i, n in enumerate(block):
        for j in range(COMPONENTS):
            row, at = i * COMPONENTS + j, j * ROWS
            z = load(parts, _Z + c * _PART + row)
            top, power, e = decay(magnitude(z), _LEAST_E)
            store(parts, _E + c * _PART + row, e)
            if tails:
                x = load(pixels, (n, c))
                holds_mean = where(magnitude(x) > TAIL, x, 0) * z < 0
                top, power = where(holds_mean, 1, top), where(holds_mean, 0, power)
            mass = load(parts, _MASS + row) if c else load(texel, at + FACTOR)
            order = load(parts, _ORDER + row) if c else load(texel, at + ORDER)
            store(parts, _MASS + row, mass * top)
            store(parts, _ORDER + row, order + power)


@inlined
def _bottom(texel: Array, at: int, x: Lanes, e: Lanes, tails: bool) -> Lanes:
    rest = e + load(texel, at + COSH2)
    return 1 + e * (where(magnitude(x) > TAIL, 1, rest) if tails else rest)


@inlined
def _components(
    parts: Array, texel: Array, pixels: Array, light: Array, block: Array, tails: bool
) -> None:
    """Each component's probability as mass * 2^order. A constant `tails` compiles away."""
    _distances(parts, texel, pixels, light, block, tails)
    _decays(parts, texel, pixels, block, 0, tails)
    _decays(parts, texel, pixels, block, 1, tails)
    _decays(parts, texel, pixels, block, 2, tails)
    for i, n in enumerate(block):
        for j in range(COMPONENTS):
            row, bottom = i * COMPONENTS + j, splat(1)
            for c in range(3):
                at, x = j * ROWS + c, load(pixels, (n, c))
                bottom *= _bottom(texel, at, x, load(parts, _E + c * _PART + row), tails)
                if tails:  # a tail has no 2 sinh h
                    bottom *= where(magnitude(x) > TAIL, load(texel, at + SINH2), 1)
            store(parts, _MASS + row, load(parts, _MASS + row) / bottom)


@inlined
def _mixture(parts: Array, i: int) -> tuple[Lanes, Lanes]:
    """A pixel's probability as 2^peak * whole. Its components' masses become the parts of that."""
    row, peak, whole = i * COMPONENTS, load(parts, _ORDER + i * COMPONENTS), splat(-0.0)
    for j in range(1, COMPONENTS):
        peak = maximum(peak, load(parts, _ORDER + row + j))
    for j in range(COMPONENTS):
        below = maximum(load(parts, _ORDER + row + j) - peak, _LEAST_ORDER)
        mass = load(parts, _MASS + row + j) * power_of_2(below)
        store(parts, _MASS + row + j, mass)
        whole += mass
    return peak, whole


@inlined
def _read_tile(
    texel: Array,
    parts: Array,
    given: tuple[Array, ...],
    index: tuple[int, int, int],
    alive: Array,
    count: int,
    peaks: Array,
    counts: Array,
    scores: Array,
) -> None:
    """Put a tile's score in place of its bound, for the first `count` leaves that are `alive`."""
    (tiles, has_tails, source, light, coarse, bias), (b, t, tile) = given, index
    load_texel(texel, coarse[b, t], bias[t], source, tile * LANES)
    pixels, own, inner, peak = tiles[b, tile], scores[b, t], counts[b, tile], peaks[b, t, tile]
    for begin in range(0, count, _BLOCK):
        block = alive[begin : min(begin + _BLOCK, count)]
        if has_tails[b, tile]:
            _components(parts, texel, pixels, light[b], block, True)
        else:
            _components(parts, texel, pixels, light[b], block, False)
        for i in range(len(block)):
            order, whole = _mixture(parts, i)
            store(parts, _ORDER + i * COMPONENTS, order)
            store(parts, _MASS + i * COMPONENTS, whole)
        for i, n in enumerate(block):
            row = i * COMPONENTS
            log_p = load(parts, _ORDER + row) + log2(load(parts, _MASS + row))
            own[n] += total(load(pixels, (n, 3)) * log_p) * LN_2 - peak * inner[n]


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
    span: tuple[int, int],
    peaks: Array,
    counts: Array,
    best: Array,
    wanted: bool,
    floors: Array,
    scores: Array,
) -> None:
    """Read a `span` of tiles into texels first:stop of scores [B, T, n].

    For a tile that is not read yet, a score holds peaks[b, t, tile] · counts[b, tile, n]. It reads
    only each leaf's `best` texel if that is `wanted`, else only the others, and those for as long
    as they are above the leaf's floor.
    """
    batch, _, leaves = tiles.shape[:3]
    texel, parts, alive = on_stack(TEXEL_ROWS), on_stack(_PART_ROWS), np.empty(leaves, np.uint64)
    for b in range(batch):
        for t in range(first, stop):
            count = 0
            for n in range(leaves):
                alive[count] = n
                count += (best[b, n] == t) == wanted
            for tile in range(span[0], span[1]):
                before, count = count, 0
                for i in range(before):
                    alive[count] = n = alive[i]
                    count += not scores[b, t, n] < floors[b, n]
                if not count:
                    break
                # The atlas is too large for the cache, and its channels too far apart to foresee.
                upcoming = (b, t + 1) if t + 1 < stop else (b + 1, first)
                for channel in range(0 if wanted else CHANNELS):
                    prefetch(coarse, (*upcoming, channel, np.int64(source[tile * LANES])))
                given = tiles, has_tails, source, light, coarse, bias
                _read_tile(texel, parts, given, (b, t, tile), alive, count, peaks, counts, scores)


@inlined
def _share_out(parts: Array, pixels: Array, block: Array, incoming: Array) -> None:
    """Turn each component's mass into its share of the pixel's incoming gradient."""
    for i, n in enumerate(block):
        whole = _mixture(parts, i)[1]
        unit = load(pixels, (n, 3)) * incoming[n] / whole
        for row in range(_MASS + i * COMPONENTS, _MASS + (i + 1) * COMPONENTS):
            mass = load(parts, row)
            store(parts, row, where(mass < whole * _NO_SHARE, 0, mass) * unit)


@inlined
def _add_colour(
    sums: Array,
    d_light: Array,
    parts: Array,
    texel: Array,
    pixels: Array,
    light: Array,
    block: Array,
    c: int,
    tails: bool,
) -> None:
    """Add one colour of a block of leaves to the light's gradient and to the texel's `sums`.

    `pull` is the slope in the mean, times the scale. `store_gradient` supplies the factors that all
    leaves share, so the rows COSH2 and SINH2 gather e / bottom and the shares of tail bins.
    """
    for i, n in enumerate(block):
        x = load(pixels, (n, c))
        d_gain, d_shift = load(d_light, 6 * n + c), load(d_light, 6 * n + 3 + c)
        for j in range(COMPONENTS):
            row, at = i * COMPONENTS + j, j * ROWS + c
            z, e = load(parts, _Z + c * _PART + row), load(parts, _E + c * _PART + row)
            share = load(parts, _MASS + row)
            over = share / _bottom(texel, at, x, e, tails)
            pull = times_sign((1 - e * e) * over, z)
            if tails:
                is_tail = magnitude(x) > TAIL
                pull = where(is_tail, x * where(x * z < 0, e, 1) * over, pull)
                over = where(is_tail, 0, over)
                add_to(sums, at + SINH2, where(is_tail, share, 0))
            add_to(sums, at + MEAN, pull * light[n, c])
            add_to(sums, at + SCALE, pull * z)
            add_to(sums, at + COSH2, e * over)
            if c == 0:
                add_to(sums, at + WEIGHT, share)
            else:
                add_to(sums, at + COUPLING - 1, pull * load(pixels, (n, 0)))
            if c == 2:
                add_to(sums, at + COUPLING, pull * load(pixels, (n, 1)))
            pull *= load(texel, at + RATE)
            d_gain += pull * load(texel, at + MEAN)
            d_shift += pull
        store(d_light, 6 * n + c, d_gain)
        store(d_light, 6 * n + 3 + c, d_shift)


@inlined
def _add_block(
    sums: Array,
    d_light: Array,
    parts: Array,
    texel: Array,
    pixels: Array,
    light: Array,
    block: Array,
    incoming: Array,
    tails: bool,
) -> None:
    _components(parts, texel, pixels, light, block, tails)
    _share_out(parts, pixels, block, incoming)
    _add_colour(sums, d_light, parts, texel, pixels, light, block, 0, tails)
    _add_colour(sums, d_light, parts, texel, pixels, light, block, 1, tails)
    _add_colour(sums, d_light, parts, texel, pixels, light, block, 2, tails)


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
    texel, parts, sums = on_stack(TEXEL_ROWS), on_stack(_PART_ROWS), on_stack(TEXEL_ROWS)
    d_light = scratch(leaves * 6, LANES)
    for b in range(batch):
        d_light[:] = 0
        for t in range(first, stop):
            incoming, lit = grad_scores[b, t], light[b]
            used = incoming.nonzero()[0]
            for tile in range(n_tiles if len(used) else 0):
                load_texel(texel, coarse[b, t], bias[t], source, tile * LANES)
                sums[:] = 0
                pixels = tiles[b, tile]
                for begin in range(0, len(used), _BLOCK):
                    block = used[begin : begin + _BLOCK]
                    if has_tails[b, tile]:
                        _add_block(sums, d_light, parts, texel, pixels, lit, block, incoming, True)
                    else:
                        _add_block(sums, d_light, parts, texel, pixels, lit, block, incoming, False)
                store_gradient(sums, texel, grad_coarse[b, t], grad_bias[t], source, tile * LANES)
        for n in range(leaves):
            for i in range(6):
                grad_light[b, n, i] = total(load(d_light, 6 * n + i)) * LN_2
