"""Triton kernels of emission scoring, by the closed form that `cpu_loops.py` states.

A program is one warp, for one image, one texel and one tile of pixels. Each thread holds the four
components of one pixel in registers and walks over the leaves. Logs are in base 2, which the
hardware computes.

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
    # Or the assembler would start all of a texel's 80 loads at once, and run short of registers.
    tl.debug_barrier()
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
    inverse = exp(-tl.minimum(tl.maximum(log_scale, _MIN), _MAX))
    h = inverse * _HALF_BIN
    grown, shrunk = exp(h), exp(-h)
    sinh2 = tl.where(h < 0.25, h * (2 + h * h * (1 / 3 + h * h * (1 / 60))), grown - shrunk)
    raw = _read(coarse, bias, place, _COUPLINGS + c)
    decay = exp(-2 * tl.abs(raw))
    coupling = tl.where(raw < 0, decay - 1, 1 - decay) / (1 + decay)
    mean = _read(coarse, bias, place, _MEANS + c)
    cosh2, h_sinh2 = grown + shrunk, h * sinh2
    return mean, coupling, inverse * LOG2_E, cosh2, tl.log2(sinh2), h_sinh2, h * cosh2 / sinh2


@triton.jit
def _texel(coarse: tl.tensor, bias: tl.tensor, place: tl.tuple) -> tl.tuple:
    """The three colours, and the components' log weights."""
    logit = _read(coarse, bias, place, _WEIGHT) * LOG2_E
    logit -= tl.max(logit, 1, keep_dims=True)
    return (
        _colour(coarse, bias, place, 0),
        _colour(coarse, bias, place, 1),
        _colour(coarse, bias, place, 2),
        logit - tl.log2(tl.sum(tl.exp2(logit), 1, keep_dims=True)),
    )


@triton.jit
def _reciprocal(x: tl.tensor) -> tl.tensor:
    """For 0 < x < 1e18. Division would add a range check."""
    return tl.rsqrt(x * x)


@triton.jit
def _bin(colour: tl.tuple, x: tl.tensor, mean: tl.tensor, TAILS: tl.constexpr) -> tl.tuple:
    """P = 2^top / bottom for one subpixel, and the slopes of ln P in the mean and log-scale."""
    _, _, rate, cosh2, log_sinh2, h_sinh2, h_coth = colour
    z = (x - mean) * rate
    if TAILS:
        is_tail = tl.abs(x) > _TAIL
        inward = rate * _HALF_BIN - x * z  # a tail's x is -1 or 1
        e = tl.exp2(-tl.abs(tl.where(is_tail, inward, z)))
        top = tl.where(is_tail, tl.minimum(inward, 0.0), log_sinh2 - tl.abs(z))
        bottom = 1 + e * tl.where(is_tail, 1.0, e + cosh2)
    else:
        e = tl.exp2(-tl.abs(z))
        top, bottom = log_sinh2 - tl.abs(z), 1 + e * (e + cosh2)
    share = _reciprocal(bottom)
    pull = (1 - e * e) * share * LN_2
    d_mean = tl.where(z < 0, -pull, pull)
    d_scale = tl.abs(z) * pull + e * h_sinh2 * share - h_coth
    if TAILS:
        push = tl.where(inward > 0, e, 1.0) * share * LN_2
        d_mean = tl.where(is_tail, x * push, d_mean)
        d_scale = tl.where(is_tail, -inward * push, d_scale)
    return top, bottom, d_mean * rate, d_scale


@triton.jit
def _leaf(tiles: tl.tensor, light: tl.tensor, TILE: tl.constexpr) -> tl.tuple:
    """One leaf's red, green, blue and weight, then its gains, then its shifts."""
    at = tiles + tl.arange(0, TILE)
    return (
        [tl.load(at + plane * TILE)[:, None] for plane in (0, 1, 2, 3)],
        (1 + tl.load(light), 1 + tl.load(light + 1), 1 + tl.load(light + 2)),
        (tl.load(light + 3), tl.load(light + 4), tl.load(light + 5)),
    )


@triton.jit
def _mixture(texel: tl.tuple, leaf: tl.tuple, TAILS: tl.constexpr) -> tl.tuple:
    """A pixel's largest top, each component's probability relative to it, and the three bins."""
    red, green, blue, log_weight = texel
    x, gain, shift = leaf
    r = _bin(red, x[0], red[0] * gain[0] + shift[0], TAILS)
    g = _bin(green, x[1], green[0] * gain[1] + shift[1] + red[1] * x[0], TAILS)
    b = _bin(blue, x[2], blue[0] * gain[2] + shift[2] + green[1] * x[0] + blue[1] * x[1], TAILS)
    top = log_weight + r[0] + g[0] + b[0]
    peak = tl.max(top, 1, keep_dims=True)
    return peak, tl.exp2(top - peak) * _reciprocal(r[1] * g[1] * b[1]), (r, g, b)


@triton.jit
def _first_leaf(sizes: Sizes, image: tl.tensor) -> tuple[tl.tensor, tl.tensor]:
    """The index of this program's leaf 0 among [B, tiles, n], and among [B, n]."""
    return (image * tl.num_programs(2) + tl.program_id(2)) * sizes.leaves, image * sizes.leaves


@triton.jit(do_not_specialize=["texels", "leaves", "pixels", "sources"])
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
    pixels: tl.int32,
    sources: tl.int32,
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
    n = 0
    while n < leaves:
        leaf = _leaf(tiles, light, TILE)
        if tl.load(has_tails + n):
            peak, mass, _ = _mixture(texel, leaf, True)
        else:
            peak, mass, _ = _mixture(texel, leaf, False)
        log_prob = peak + tl.log2(tl.sum(mass, 1, keep_dims=True))
        tl.store(scores, _total(log_prob * leaf[0][3]) * LN_2)
        tiles, light, scores, n = tiles + 4 * TILE, light + 6, scores + texels, n + 1


@triton.jit
def _plus(sums: tl.tuple, a: tl.tensor, b: tl.tensor, c: tl.tensor) -> tl.tuple:
    return sums[0] + a, sums[1] + b, sums[2] + c


@triton.jit
def _total(values: tl.tensor) -> tl.tensor:
    return tl.sum(tl.sum(values, 1), 0)


@triton.jit(do_not_specialize=["texels", "leaves", "pixels", "sources"])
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
    pixels: tl.int32,
    sources: tl.int32,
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
    zero = tl.zeros((TILE, _COMPONENTS), tl.float32)
    d_weight, d_means = zero, (zero, zero, zero)
    d_scales, d_couplings = (zero, zero, zero), (zero, zero, zero)
    n = 0
    while n < leaves:
        incoming = tl.load(grad_scores + row * leaves + n)
        if incoming != 0:
            leaf = _leaf(tiles + (tile + n) * 4 * TILE, light + (first + n) * 6, TILE)
            x, gain, _ = leaf
            if tl.load(has_tails + tile + n):
                _peak, mass, bins = _mixture(texel, leaf, True)
            else:
                _peak, mass, bins = _mixture(texel, leaf, False)
            share = mass * (incoming * x[3] / tl.sum(mass, 1, keep_dims=True))
            pulls = share * bins[0][2], share * bins[1][2], share * bins[2][2]
            d_weight += share
            d_means = _plus(d_means, pulls[0] * gain[0], pulls[1] * gain[1], pulls[2] * gain[2])
            d_scales = _plus(d_scales, share * bins[0][3], share * bins[1][3], share * bins[2][3])
            d_couplings = _plus(d_couplings, pulls[1] * x[0], pulls[2] * x[0], pulls[2] * x[1])
            for c in tl.static_range(3):
                d_light = grad_light + (first + n) * 6 + c
                tl.atomic_add(d_light, _total(pulls[c] * texel[c][0]), sem="relaxed")
                tl.atomic_add(d_light + 3, _total(pulls[c]), sem="relaxed")
        n += 1

    # Back through the softmax, the clamp and the tanh, into the two halves of the atlas.
    place = _locate(source, sizes, image, t, TILE)
    d_weight -= tl.sum(d_weight, 1, keep_dims=True) * tl.exp2(texel[3])
    _add(grad_coarse, grad_bias, place, _WEIGHT, d_weight)
    for c in tl.static_range(3):
        log_scale, coupling = _read(coarse, bias, place, _LOG_SCALES + c), texel[c][1]
        d_scale = tl.where((log_scale >= _MIN) & (log_scale <= _MAX), d_scales[c], 0.0)
        d_coupling = d_couplings[c] * (1 - coupling * coupling)
        _add(grad_coarse, grad_bias, place, _MEANS + c, d_means[c])
        _add(grad_coarse, grad_bias, place, _LOG_SCALES + c, d_scale)
        _add(grad_coarse, grad_bias, place, _COUPLINGS + c, d_coupling)
