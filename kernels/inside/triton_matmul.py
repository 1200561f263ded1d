"""Triton kernels of the log-domain matrix product.

A tile is an ordinary float32 product of max-shifted factors wherever that is exact to rounding.
A tile in which the shift would lose terms that matter is summed term by term instead. The choice
is made on the device, tile by tile.
"""

import triton
import triton.language as tl

from sprig.kernels.triton_math import LOG_ZERO, LOWEST, TRUSTED_GAP, TRUSTED_SUM, exp, span

# Only which strides are 1 picks a variant, so that few are compiled.
_SIZES = ["x_strides", "w_strides", "height", "width", "depth"]


@triton.jit
def _rows(matrix: tl.tensor, strides: tl.tuple, index: tl.tensor) -> tl.tensor:
    """Pointers to the starts of some rows of this program's matrix."""
    return matrix + tl.program_id(0).to(tl.int64) * strides[0] + index * strides[1]


@triton.jit
def _factors(pointers: tl.tensor, mask: tl.tensor, peak: tl.tensor) -> tl.tensor:
    return exp((tl.load(pointers, mask, LOG_ZERO) - peak).to(tl.float32))


@triton.jit
def _terms(a: tl.tensor, b: tl.tensor) -> tl.tensor:
    return tl.load(a)[:, None] + tl.load(b)[None, :]


@triton.jit(do_not_specialize_on_alignment=_SIZES)
def product(
    x: tl.tensor,
    x_strides: tl.tuple,
    x_peaks: tl.tensor,
    w: tl.tensor,
    w_strides: tl.tuple,
    w_peaks: tl.tensor,
    out: tl.tensor,
    height: tl.int32,
    width: tl.int32,
    depth: tl.int32,
    MAXIMUM: tl.constexpr,
    TILE: tl.constexpr,
    STEP: tl.constexpr,
) -> None:
    """out[b, n, m] = ⊕ over k of x[b, n, k] + w[b, m, k]. Peaks are each row's largest entry."""
    image = tl.program_id(0).to(tl.int64)
    n, n_mask = span(tl.program_id(1) * TILE, height, TILE)
    m, m_mask = span(tl.program_id(2) * TILE, width, TILE)
    x, w = _rows(x, x_strides, n), _rows(w, w_strides, m)
    out += (image * height + n[:, None]) * width + m[None, :]
    mask = n_mask[:, None] & m_mask[None, :]

    by_term = tl.full((), 1, tl.int32)
    if not MAXIMUM:
        x_peak = tl.load(x_peaks + image * height + n, n_mask, LOWEST)
        w_peak = tl.load(w_peaks + image * width + m, m_mask, LOWEST)
        total = tl.zeros((TILE, TILE), tl.float32)
        begin = 0
        while begin < depth:
            k, k_mask = span(begin, depth, STEP)
            x_at, w_at = (
                x[:, None] + k[None, :] * x_strides[2],
                w[None, :] + k[:, None] * w_strides[2],
            )
            x_factor = _factors(x_at, n_mask[:, None] & k_mask[None, :], x_peak[:, None])
            w_factor = _factors(w_at, k_mask[:, None] & m_mask[None, :], w_peak[None, :])
            total = tl.dot(x_factor, w_factor, total, input_precision="ieee")
            begin += STEP
        possible = (x_peak > LOWEST)[:, None] & (w_peak > LOWEST)[None, :]
        by_term = tl.max((possible & (total < TRUSTED_SUM)).to(tl.int32))
        if by_term == 0:
            tl.store(out, tl.log(total).to(tl.float64) + x_peak[:, None] + w_peak[None, :], mask)

    if by_term != 0:
        # Rows past the end repeat the last one, so these loads need no mask.
        x -= tl.maximum(n - height + 1, 0) * x_strides[1]
        w -= tl.maximum(m - width + 1, 0) * w_strides[1]
        best = tl.full((TILE, TILE), LOG_ZERO, tl.float64)
        at = tl.zeros((), tl.int64)
        while at < depth:
            terms = _terms(x + at * x_strides[2], w + at * w_strides[2])
            best = tl.where(terms > best, terms, best)
            at += 1
        if not MAXIMUM:
            best = tl.maximum(best, LOWEST)
            mass = tl.zeros((TILE, TILE), tl.float32)
            while at > 0:
                at -= 1
                terms = _terms(x + at * x_strides[2], w + at * w_strides[2])
                mass += exp((terms - best).to(tl.float32))
            best += tl.log(mass).to(tl.float64)
        tl.store(out, best, mask)


@triton.jit(do_not_specialize_on_alignment=[*_SIZES, "out_strides"])
def gradient(
    x: tl.tensor,
    x_strides: tl.tuple,
    x_peaks: tl.tensor,
    w: tl.tensor,
    w_strides: tl.tuple,
    w_peaks: tl.tensor,
    out: tl.tensor,
    grad_out: tl.tensor,
    out_strides: tl.tuple,
    grad_x: tl.tensor,
    height: tl.int32,
    width: tl.int32,
    depth: tl.int32,
    TILE: tl.constexpr,
    STEP: tl.constexpr,
) -> None:
    """grad_x[b, n, k] = Σ_m grad_out[b, n, m] exp(x[b, n, k] + w[b, m, k] - out[b, n, m])."""
    image = tl.program_id(0).to(tl.int64)
    n, n_mask = span(tl.program_id(1) * TILE, height, TILE)
    k, k_mask = span(tl.program_id(2) * TILE, depth, TILE)
    x = _rows(x, x_strides, n)[:, None] + k[None, :] * x_strides[2]
    w = _rows(w, w_strides, 0) + k * w_strides[2]
    out, grad_out = _rows(out, out_strides, n), _rows(grad_out, out_strides, n)
    mask = n_mask[:, None] & k_mask[None, :]
    x_peak = tl.load(x_peaks + image * height + n, n_mask, LOWEST)

    total = tl.zeros((TILE, TILE), tl.float32)
    widest_gap = tl.zeros((TILE, STEP), tl.float32)
    begin = 0
    while begin < width:
        m, m_mask = span(begin, width, STEP)
        w_peak = tl.load(w_peaks + image * width + m, m_mask, LOWEST)
        columns, present = m[None, :] * out_strides[2], n_mask[:, None] & m_mask[None, :]
        result = tl.load(out[:, None] + columns, present, LOG_ZERO)
        incoming = tl.load(grad_out[:, None] + columns, present, 0.0).to(tl.float32)
        gap = (x_peak[:, None] + w_peak[None, :] - result).to(tl.float32)
        gap = tl.where((incoming != 0) & (result > LOWEST), gap, LOG_ZERO)
        widest_gap = tl.maximum(widest_gap, gap)
        w_at = w[None, :] + m[:, None] * w_strides[1]
        w_factor = _factors(w_at, m_mask[:, None] & k_mask[None, :], w_peak[:, None])
        weight = incoming * exp(tl.minimum(gap, TRUSTED_GAP))
        total = tl.dot(weight, w_factor, total, input_precision="ieee")
        begin += STEP

    grad_x += (image * height + n[:, None]) * depth + k[None, :]
    if tl.max(widest_gap) <= TRUSTED_GAP:
        tl.store(grad_x, total * _factors(x, mask, x_peak[:, None]), mask)
    else:
        own = tl.load(x, mask, LOG_ZERO)
        exact = tl.zeros((TILE, TILE), tl.float32)
        at = tl.zeros((), tl.int64)
        while at < width:
            whole = tl.maximum(tl.load(out + at * out_strides[2], n_mask, 0.0), LOWEST)
            scale = tl.load(grad_out + at * out_strides[2], n_mask, 0.0).to(tl.float32)
            terms = own + tl.load(w + at * w_strides[1], k_mask, LOG_ZERO)[None, :]
            exact += scale[:, None] * exp((terms - whole[:, None]).to(tl.float32))
            at += 1
        tl.store(grad_x, exact, mask)
