"""Triton kernels of emission scoring, by the closed form that `cpu_loops.py` states.

A program is one warp, for one image, one texel and one tile of pixels. Each thread holds the four
components of one pixel in registers and walks over the leaves, loading each while it works on
the one before. Logs are in base 2, which the hardware computes.

Tensors are [pixel, component], but memory is only read and written a [pixel] vector at a time.
Which axis of a 2-D gather Triton spreads over threads differs between its versions, while the axis
that `tl.join` makes always stays inside a thread, so sums over components need no shuffles.
"""

from typing import NamedTuple

import triton
import triton.language as tl

from sprig.kernels.emission import problem
from sprig.kernels.triton_math import LN_2, LOG2_E, clamped_span, exp

_COMPONENTS, _WIDTH = tl.constexpr(problem.COMPONENTS), tl.constexpr(problem.PER_COMPONENT)
_CHANNELS = tl.constexpr(problem.CHANNELS)
_WEIGHT, _MEANS = tl.constexpr(problem.WEIGHT), tl.constexpr(problem.MEANS)
_LOG_SCALES, _COUPLINGS = tl.constexpr(problem.LOG_SCALES), tl.constexpr(problem.COUPLINGS)
_MIN, _MAX = tl.constexpr(problem.MIN_LOG_SCALE), tl.constexpr(problem.MAX_LOG_SCALE)
_HALF_BIN, _TAIL = tl.constexpr(problem.HALF_BIN), tl.constexpr(problem.TAIL)


class Sizes(NamedTuple):
    texels: tl.tensor
    leaves: tl.tensor
    pixels: tl.tensor
    sources: tl.tensor  # pixels of `coarse`


@triton.jit
def _locate(
    source: tl.tensor, sizes: Sizes, image: tl.tensor, t: tl.tensor, TILE: tl.constexpr
) -> tl.tuple:
    """Offsets [pixel] of channel 0 in `coarse` and `bias`, their steps by channel, and a mask."""
    p, mask = clamped_span(tl.program_id(2) * TILE, sizes.pixels, TILE)
    in_coarse = (image * sizes.texels + t) * _CHANNELS * sizes.sources + tl.load(source + p)
    return in_coarse, sizes.sources, t * _CHANNELS * sizes.pixels + p, sizes.pixels, mask


@triton.jit
def _read(coarse: tl.tensor, bias: tl.tensor, place: tl.tuple, channel: tl.constexpr) -> tl.tensor:
    """coarse + bias at one channel of every component, [pixel, component]."""
    in_coarse, coarse_step, in_bias, bias_step, _ = place
    coarse, bias = coarse + in_coarse, bias + in_bias
    parts = [
        tl.load(coarse + at * coarse_step) + tl.load(bias + at * bias_step)
        for at in (channel, channel + _WIDTH, channel + 2 * _WIDTH, channel + 3 * _WIDTH)
    ]
    pairs = tl.join(tl.join(parts[0], parts[2]), tl.join(parts[1], parts[3]))
    return pairs.reshape(pairs.shape[0], _COMPONENTS)


@triton.jit
def _add(
    coarse: tl.tensor, bias: tl.tensor, place: tl.tuple, channel: tl.constexpr, value: tl.tensor
) -> None:
    """The transpose of `_read`: add value [pixel, component] to both."""
    in_coarse, coarse_step, in_bias, bias_step, mask = place
    by_parity = value.reshape(value.shape[0], 2, 2).split()
    for component in tl.static_range(_COMPONENTS):
        part, at = by_parity[component % 2].split()[component // 2], channel + component * _WIDTH
        part *= 1.0  # Triton 3.6's interpreter misreads a strided view, which `split` gives
        tl.atomic_add(coarse + in_coarse + at * coarse_step, part, mask, sem="relaxed")
        tl.atomic_add(bias + in_bias + at * bias_step, part, mask, sem="relaxed")


@triton.jit
def _colour(coarse: tl.tensor, bias: tl.tensor, place: tl.tuple, c: tl.constexpr) -> tl.tuple:
    """Everything about one colour that does not depend on the leaf, and the c-th coupling."""
    log_scale = _read(coarse, bias, place, _LOG_SCALES + c)
    raw, mean = _read(coarse, bias, place, _COUPLINGS + c), _read(coarse, bias, place, _MEANS + c)
    inverse = exp(-tl.minimum(tl.maximum(log_scale, _MIN), _MAX))
    h = inverse * _HALF_BIN
    grown, shrunk = exp(h), exp(-h)
    sinh2 = tl.where(h < 0.25, h * (2 + h * h * (1 / 3 + h * h * (1 / 60))), grown - shrunk)
    decay = exp(-2 * tl.abs(raw))
    coupling = tl.where(raw < 0, decay - 1, 1 - decay) / (1 + decay)
    rate, cosh2 = inverse * LOG2_E, grown + shrunk
    half = rate * _HALF_BIN
    return mean, coupling, rate, cosh2, tl.log2(sinh2), half * sinh2, half * cosh2 / sinh2


@triton.jit
def _log_weights(coarse: tl.tensor, bias: tl.tensor, place: tl.tuple) -> tl.tensor:
    logit = _read(coarse, bias, place, _WEIGHT) * LOG2_E
    logit -= tl.max(logit, 1, keep_dims=True)
    return logit - tl.log2(tl.sum(tl.exp2(logit), 1, keep_dims=True))


@triton.jit
def _texel(coarse: tl.tensor, bias: tl.tensor, place: tl.tuple) -> tl.tuple:
    """The three colours, and each component's top for a pixel that is at its means."""
    colours = [_colour(coarse, bias, place, c) for c in (0, 1, 2)]
    highest = _log_weights(coarse, bias, place) + colours[0][4] + colours[1][4] + colours[2][4]
    return colours[0], colours[1], colours[2], highest


@triton.jit
def _reciprocal(x: tl.tensor) -> tl.tensor:
    """For 0 < x < 1e18. Division would add a range check."""
    return tl.rsqrt(x * x)


@triton.jit
def _bin(colour: tl.tuple, x: tl.tensor, error: tl.tensor, TAILS: tl.constexpr) -> tl.tuple:
    """P = 2 sinh(h) 2^-drop / bottom for one subpixel, then z and e = 2^-|z| for its slopes.

    A tail's z is measured inward from the bin's edge.
    """
    _, _, rate, cosh2, log_sinh2, _, _ = colour
    z = error * rate
    if TAILS:
        is_tail = tl.abs(x) > _TAIL
        z = tl.where(is_tail, rate * _HALF_BIN - x * z, z)  # a tail's x is -1 or 1
        e = tl.exp2(-tl.abs(z))
        drop = tl.where(is_tail, log_sinh2 - tl.minimum(z, 0.0), tl.abs(z))
        return drop, 1 + e * tl.where(is_tail, 1.0, e + cosh2), z, e
    else:
        e = tl.exp2(-tl.abs(z))
        return tl.abs(z), 1 + e * (e + cosh2), z, e


@triton.jit
def _slopes(
    colour: tl.tuple, x: tl.tensor, own: tl.tuple, inverse: tl.tensor, TAILS: tl.constexpr
) -> tl.tuple:
    """The slopes of log2 P in the mean and the log-scale, from a `_bin` and its 1 / bottom."""
    _, _, rate, _, _, h_sinh2, h_coth = colour
    _, _, z, e = own
    small = e * inverse
    pull = inverse - e * small
    d_mean = tl.where(z < 0, -pull, pull)
    d_scale = tl.abs(z) * pull + (small * h_sinh2 - h_coth)
    if TAILS:
        is_tail, push = tl.abs(x) > _TAIL, tl.where(z > 0, small, inverse)
        d_mean = tl.where(is_tail, x * push, d_mean)
        d_scale = tl.where(is_tail, -z * push, d_scale)
    return d_mean * rate, d_scale


@triton.jit
def _leaf(tiles: tl.tensor, has_tails: tl.tensor, light: tl.tensor, TILE: tl.constexpr) -> tl.tuple:
    """One leaf's red, green, blue and weight, whether any is a tail, and its light."""
    at = tiles + tl.arange(0, TILE)
    return (
        [tl.load(at + plane * TILE)[:, None] for plane in (0, 1, 2, 3)],
        tl.load(has_tails),
        [tl.load(light + i) for i in (0, 1, 2, 3, 4, 5)],
    )


@triton.jit
def _mixture(texel: tl.tuple, leaf: tl.tuple, TAILS: tl.constexpr) -> tl.tuple:
    """A pixel's largest top, and by component 2^(top - that), 1 / Π bottom and the three bins."""
    red, green, blue, highest = texel
    x, _, light = leaf
    errors = [x[c] - light[3 + c] - texel[c][0] * (1 + light[c]) for c in (0, 1, 2)]
    r = _bin(red, x[0], errors[0], TAILS)
    g = _bin(green, x[1], errors[1] - red[1] * x[0], TAILS)
    b = _bin(blue, x[2], errors[2] - green[1] * x[0] - blue[1] * x[1], TAILS)
    top = highest - r[0] - g[0] - b[0]
    peak = tl.max(top, 1, keep_dims=True)
    return peak, tl.exp2(top - peak), _reciprocal(r[1] * g[1] * b[1]), (r, g, b)


@triton.jit
def _log_prob(texel: tl.tuple, leaf: tl.tuple, TAILS: tl.constexpr) -> tl.tensor:
    peak, above, inverse, _ = _mixture(texel, leaf, TAILS)
    return peak + tl.log2(tl.sum(above * inverse, 1, keep_dims=True))


@triton.jit
def _first_leaf(sizes: Sizes, image: tl.tensor) -> tuple[tl.tensor, tl.tensor]:
    """The index of this program's leaf 0 among [B, tiles, n], and among [B, n]."""
    return (image * tl.num_programs(2) + tl.program_id(2)) * sizes.leaves, image * sizes.leaves


@triton.jit(do_not_specialize=["texels", "leaves"])
def forward(
    tiles: tl.tensor,
    has_tails: tl.tensor,
    source: tl.tensor,
    light: tl.tensor,
    coarse: tl.tensor,
    bias: tl.tensor,
    scores: tl.tensor,
    texels: tl.int32,
    leaves: tl.int32,
    pixels: tl.constexpr,
    sources: tl.constexpr,
    TILE: tl.constexpr,
) -> None:
    """One tile's part of the scores, [B, tiles, n, T]: Σ_p weight[n, p] ln Σ_j π_j Π_c P_jc.

    j is a component, π its weight, and P_jc the mass of the bin that colour c of pixel p is in.
    """
    sizes, row = Sizes(texels, leaves, pixels, sources), tl.program_id(0)
    image, t = (row // texels).to(tl.int64), (row % texels).to(tl.int64)
    texel = _texel(coarse, bias, _locate(source, sizes, image, t, TILE))
    tile, first = _first_leaf(sizes, image)
    tiles, has_tails, light = tiles + tile * 4 * TILE, has_tails + tile, light + first * 6
    scores += tile * texels + t
    upcoming = _leaf(tiles, has_tails, light, TILE)
    n = 0
    while n < leaves:
        leaf, ahead = upcoming, tl.minimum(n + 1, leaves - 1)
        upcoming = _leaf(tiles + ahead * 4 * TILE, has_tails + ahead, light + ahead * 6, TILE)
        log_prob = _log_prob(texel, leaf, True) if leaf[1] else _log_prob(texel, leaf, False)
        tl.store(scores + n * texels, _total(log_prob * leaf[0][3]) * LN_2)
        n += 1


@triton.jit
def _plus(sums: tl.tuple, a: tl.tensor, b: tl.tensor, c: tl.tensor) -> tl.tuple:
    return sums[0] + a, sums[1] + b, sums[2] + c


@triton.jit
def _total(values: tl.tensor) -> tl.tensor:
    return tl.sum(tl.sum(values, 1), 0)


@triton.jit
def _add_leaf(
    sums: tl.tuple, texel: tl.tuple, leaf: tl.tuple, incoming: tl.tensor, TAILS: tl.constexpr
) -> tl.tuple:
    """The texel's gradients with this leaf's added; and its gains' and shifts', each [pixel].

    Shares are times ln 2, since the slopes are those of log2.
    """
    d_weight, d_means, d_scales, d_couplings = sums
    x, _, light = leaf
    _, above, inverse, bins = _mixture(texel, leaf, TAILS)
    mass = above * inverse
    share = mass * (incoming * LN_2 * x[3] / tl.sum(mass, 1, keep_dims=True))
    # 1 / bottom is the other two bottoms over the product of all three.
    without_blue = inverse * bins[2][1]
    r = _slopes(texel[0], x[0], bins[0], without_blue * bins[1][1], TAILS)
    g = _slopes(texel[1], x[1], bins[1], without_blue * bins[0][1], TAILS)
    b = _slopes(texel[2], x[2], bins[2], inverse * (bins[0][1] * bins[1][1]), TAILS)
    pulls = share * r[0], share * g[0], share * b[0]
    lit = [pulls[c] * (1 + light[c]) for c in (0, 1, 2)]
    sums = (
        d_weight + share,
        _plus(d_means, lit[0], lit[1], lit[2]),
        _plus(d_scales, share * r[1], share * g[1], share * b[1]),
        _plus(d_couplings, pulls[1] * x[0], pulls[2] * x[0], pulls[2] * x[1]),
    )
    d_gains = [tl.sum(pulls[c] * texel[c][0], 1) for c in (0, 1, 2)]
    return sums, d_gains, [tl.sum(pulls[c], 1) for c in (0, 1, 2)]


@triton.jit
def _fold(low: tl.tensor, high: tl.tensor, BIT: tl.constexpr) -> tl.tensor:
    """Sums over pairs of lanes that differ in BIT: of `high` where it is set, else of `low`."""
    lane = tl.arange(0, low.shape[0])
    is_high = lane & BIT != 0
    return tl.where(is_high, high, low) + tl.gather(tl.where(is_high, low, high), lane ^ BIT, 0)


@triton.jit
def _add_light(grad_light: tl.tensor, gains: tl.tuple, shifts: tl.tuple) -> None:
    """Six sums over the pixels, with one shuffle for every two values. Lane 2c ends with the sum of
    colour c's gain, and lane 2c + 1 with its shift's."""
    lane = tl.arange(0, gains[0].shape[0])
    pairs = [_fold(gains[c], shifts[c], 1) for c in (0, 1, 2)]
    sums = _fold(_fold(pairs[0], pairs[1], 2), _fold(pairs[2], pairs[2], 2), 4)
    for bit in tl.static_range(3, 6):
        if 2**bit < lane.shape[0]:
            sums += tl.gather(sums, lane ^ 2**bit, 0)
    tl.atomic_add(grad_light + lane // 2 + lane % 2 * 3, sums, lane < 6, sem="relaxed")


@triton.jit(do_not_specialize=["texels", "leaves"])
def backward(
    tiles: tl.tensor,
    has_tails: tl.tensor,
    source: tl.tensor,
    light: tl.tensor,
    coarse: tl.tensor,
    bias: tl.tensor,
    grad_scores: tl.tensor,
    is_used: tl.tensor,
    grad_light: tl.tensor,
    grad_coarse: tl.tensor,
    grad_bias: tl.tensor,
    texels: tl.int32,
    leaves: tl.int32,
    pixels: tl.constexpr,
    sources: tl.constexpr,
    TILE: tl.constexpr,
) -> None:
    """Add one tile's gradients, skipping the zeros of grad_scores [B, T, n] and is_used [B, T].

    With share_j = grad_scores[n] weight[n, p] (the posterior of component j), a parameter θ of
    that component gets Σ_n share_j ∂ ln P_jc / ∂θ, and its log weight gets Σ_n share_j.
    """
    image, t = tl.program_id(0).to(tl.int64), tl.program_id(1).to(tl.int64)
    row = image * texels + t
    if not tl.load(is_used + row):
        return
    sizes = Sizes(texels, leaves, pixels, sources)
    texel = _texel(coarse, bias, _locate(source, sizes, image, t, TILE))
    tile, first = _first_leaf(sizes, image)
    tiles, has_tails, light = tiles + tile * 4 * TILE, has_tails + tile, light + first * 6
    grad_scores, grad_light = grad_scores + row * leaves, grad_light + first * 6
    zero = tl.zeros((TILE, _COMPONENTS), tl.float32)
    sums = zero, (zero, zero, zero), (zero, zero, zero), (zero, zero, zero)
    upcoming = tl.load(grad_scores), _leaf(tiles, has_tails, light, TILE)
    n = 0
    while n < leaves:
        incoming, leaf = upcoming
        ahead = tl.minimum(n + 1, leaves - 1)
        upcoming = (
            tl.load(grad_scores + ahead),
            _leaf(tiles + ahead * 4 * TILE, has_tails + ahead, light + ahead * 6, TILE),
        )
        if incoming != 0:
            if leaf[1]:
                sums, d_gains, d_shifts = _add_leaf(sums, texel, leaf, incoming, True)
            else:
                sums, d_gains, d_shifts = _add_leaf(sums, texel, leaf, incoming, False)
            _add_light(grad_light + n * 6, d_gains, d_shifts)
        n += 1

    # Back through the softmax, the clamp and the tanh, into the two halves of the atlas.
    place = _locate(source, sizes, image, t, TILE)
    d_weight, d_means, d_scales, d_couplings = sums
    weights = tl.exp2(texel[3] - texel[0][4] - texel[1][4] - texel[2][4])
    d_weight -= tl.sum(d_weight, 1, keep_dims=True) * weights
    log_scales = [_read(coarse, bias, place, _LOG_SCALES + c) for c in (0, 1, 2)]
    _add(grad_coarse, grad_bias, place, _WEIGHT, d_weight * LOG2_E)
    for c in tl.static_range(3):
        log_scale, coupling = log_scales[c], texel[c][1]
        d_scale = tl.where((log_scale >= _MIN) & (log_scale <= _MAX), d_scales[c], 0.0)
        d_coupling = d_couplings[c] * (1 - coupling * coupling)
        _add(grad_coarse, grad_bias, place, _MEANS + c, d_means[c])
        _add(grad_coarse, grad_bias, place, _LOG_SCALES + c, d_scale)
        _add(grad_coarse, grad_bias, place, _COUPLINGS + c, d_coupling)
