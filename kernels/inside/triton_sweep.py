"""Triton kernels of the inside and outside passes. `__init__.py` gives the recurrence.

There is one launch per level of the CKY chart, so a program only reads regions that earlier
launches finished. Every sum is taken term by term against its own maximum, so sharp rules lose
nothing.
"""

from typing import NamedTuple

import triton
import triton.language as tl

from sprig.kernels.triton_math import LOG_ZERO, LOWEST, clamped_span, exp


class Tables(NamedTuple):
    """The lattice's and the wiring's index tables."""

    region_shape: tl.tensor
    class_start: tl.tensor
    cut_start: tl.tensor
    cut_lo: tl.tensor
    cut_hi: tl.tensor
    left: tl.tensor
    right: tl.tensor
    first: tl.tensor
    start: tl.tensor


class Sizes(NamedTuple):
    """Compile-time constants: they change only with the model and its canvas."""

    regions: int
    leaves: int
    classes: int
    cuts: int
    rules: int
    messages: int
    groups: int  # 1, or the number of shapes
    weights: int  # the sum of the band lengths


@triton.jit
def add_term(peak: tl.tensor, total: tl.tensor, term: tl.tensor) -> tuple[tl.tensor, tl.tensor]:
    """One step of a running logsumexp, peak + log(total), at the cost of one exp."""
    ratio = exp(-tl.abs(term - peak))
    return tl.maximum(peak, term), tl.where(term > peak, total * ratio + 1, total + ratio)


@triton.jit
def finish(peak: tl.tensor, total: tl.tensor, MAXIMUM: tl.constexpr) -> tl.tensor:
    if MAXIMUM:
        return tl.where(peak > LOWEST, peak, LOG_ZERO)
    else:
        return peak + tl.log(total)


@triton.jit
def _children(
    tables: Tables, scale: tl.tensor, cut: tl.tensor
) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    """The two children of some cuts, and the sum of their scales."""
    lo, hi = tl.load(tables.cut_lo + cut), tl.load(tables.cut_hi + cut)
    return lo, hi, tl.load(scale + lo) + tl.load(scale + hi)


@triton.jit
def columns(
    begin: tl.tensor, STOP: tl.constexpr, SIZE: tl.constexpr
) -> tuple[tl.tensor, tl.tensor]:
    """Like `clamped_span`, but when SIZE divides STOP it leaves vector loads possible."""
    index = begin + tl.arange(0, SIZE)
    mask = index < STOP
    if STOP % SIZE != 0:
        index = tl.minimum(index, STOP - 1)
    return index, mask


@triton.jit
def sum_cuts(
    tables: Tables,
    sizes: tl.constexpr,
    scores: tl.tuple,
    r: tl.tensor,
    k: tl.tensor,
    fan: tl.tensor,
    MAXIMUM: tl.constexpr,
) -> tuple[tl.tensor, tl.tensor]:
    """base = max_e scale[lo(e)] + scale[hi(e)] of regions r [n, 1], and splits[r, k] less that.

    `scores` are the batch's cuts, cut_bias, messages and scale.
    """
    cuts, cut_bias, messages, scale = _of_image(sizes, scores)
    first_cut = tl.load(tables.cut_start + r)
    cuts += tl.load(tables.class_start + tl.load(tables.region_shape + r)) * sizes.rules + k
    left, right = tl.load(tables.left + k), tl.load(tables.right + k)
    base = tl.full(r.shape, LOWEST, tl.float64)
    c = 0
    while c < fan:
        base = tl.maximum(base, _children(tables, scale, first_cut + c)[2])
        c += 1
    peak = tl.full(cuts.shape, LOWEST, tl.float32)
    total = tl.zeros(cuts.shape, tl.float32)
    c = 0
    while c < fan:
        lo, hi, both = _children(tables, scale, first_cut + c)
        term = tl.load(messages + lo * sizes.messages + left)
        term += tl.load(messages + hi * sizes.messages + right)
        term += tl.load(cuts + c * sizes.rules)
        term += (both - base).to(tl.float32) + tl.load(cut_bias + first_cut + c)
        peak, total = add_term(peak, total, term)
        c += 1
    return base, finish(peak, total, MAXIMUM)


@triton.jit
def spread_over_cuts(
    tables: Tables,
    sizes: tl.constexpr,
    scores: tl.tuple,
    grads: tl.tuple,
    r: tl.tensor,
    k: tl.tensor,
    fan: tl.tensor,
    own: tl.tensor,
    grad: tl.tensor,
) -> None:
    """The transpose of `sum_cuts`, given own = splits[r, k] and its gradient:

        part[r, e, k] = grad[r, k] exp(the term of cut e in splits[r, k] - splits[r, k])

    `part` is the posterior of rule k at cut e. It is added to the gradient of each of the term's
    four summands: the two children's messages, the cut's class and its bias.

    Children are shared, so the additions are atomic. None of them is to a region of this level.
    """
    cuts, cut_bias, messages, scale = _of_image(sizes, scores)
    grad_cuts, grad_bias, grad_messages, _ = _of_image(sizes, (grads[0], grads[1], grads[2], scale))
    left, right = tl.load(tables.left + k), tl.load(tables.right + k)
    level, first_cut = tl.load(scale + r), tl.load(tables.cut_start + r)
    of_class = tl.load(tables.class_start + tl.load(tables.region_shape + r)) * sizes.rules + k
    own = tl.maximum(own, LOWEST)
    c = 0
    while c < fan:
        lo, hi, both = _children(tables, scale, first_cut + c)
        low, high = lo * sizes.messages + left, hi * sizes.messages + right
        cut, cut_class = first_cut + c, of_class + c * sizes.rules
        term = tl.load(messages + low) + tl.load(messages + high) + tl.load(cuts + cut_class)
        term += (both - level).to(tl.float32) + tl.load(cut_bias + cut)
        part = grad * exp(term - own)
        tl.atomic_add(grad_messages + low, part, part != 0, sem="relaxed")
        tl.atomic_add(grad_messages + high, part, part != 0, sem="relaxed")
        tl.atomic_add(grad_cuts + cut_class, part, part != 0, sem="relaxed")
        mass = tl.sum(part, 1, keep_dims=True)
        tl.atomic_add(grad_bias + cut, mass, mass != 0, sem="relaxed")
        c += 1


@triton.jit
def _of_image(sizes: tl.constexpr, scores: tl.tuple) -> tl.tuple:
    image = tl.program_id(0).to(tl.int64)
    return (
        scores[0] + image * sizes.classes * sizes.rules,
        scores[1] + image * sizes.cuts,
        scores[2] + image * sizes.regions * sizes.messages,
        scores[3] + image * sizes.regions,
    )


@triton.jit(do_not_specialize=["begin", "stop", "fan"])
def forward_level(
    tables: Tables,
    sizes: tl.constexpr,
    leaves: tl.tensor,
    cuts: tl.tensor,
    transfer: tl.tensor,
    cut_bias: tl.tensor,
    splits: tl.tensor,
    messages: tl.tensor,
    scale: tl.tensor,
    begin: tl.int32,
    stop: tl.int32,
    fan: tl.int32,
    MAXIMUM: tl.constexpr,
    DENSE: tl.constexpr,
    REGIONS: tl.constexpr,
    RULES: tl.constexpr,
    MESSAGES: tl.constexpr,
) -> None:
    """The inside pass for the chart's regions r in begin:stop, each with `fan` cuts e:

        splits[r, k]   = ⊕_e messages[lo(e), left[k]] + messages[hi(e), right[k]]
                             + cuts[class(e), k] + cut_bias[e]                  [REGIONS, RULES]
        messages[r, m] = leaves[r, m] ⊕ (⊕_k transfer[m, k] + splits[r, k])     [REGIONS, MESSAGES]

    Both are stored less scale[r], the region's best score. MAXIMUM makes ⊕ the max of Viterbi.
    RULES covers all the rules. With DENSE, transfer comes transposed, as [rules, messages].
    """
    r, r_mask = clamped_span(begin + tl.program_id(1) * REGIONS, stop, REGIONS)
    k, k_mask = columns(0, sizes.rules, RULES)
    r, r_mask, k, k_mask = r[:, None], r_mask[:, None], k[None, :], k_mask[None, :]
    base, own = sum_cuts(tables, sizes, (cuts, cut_bias, messages, scale), r, k, fan, MAXIMUM)

    image = tl.program_id(0).to(tl.int64)
    leaves += image * sizes.leaves * sizes.messages
    transfer += image * sizes.groups * sizes.weights
    splits += image * sizes.regions * sizes.rules
    messages += image * sizes.regions * sizes.messages
    scale += image * sizes.regions

    # scale[r], as `level` [REGIONS, 1]: the best of the splits and the leaf scores.
    level = tl.maximum(base + tl.max(own, 1, keep_dims=True).to(tl.float64), LOWEST)
    is_leaf = begin < sizes.leaves
    leaves += r * sizes.messages
    if is_leaf:
        for block in range(0, sizes.messages, MESSAGES):
            m, _ = columns(block, sizes.messages, MESSAGES)
            level = tl.maximum(level, tl.max(tl.load(leaves + m[None, :]), 1, keep_dims=True))
    splits += r * sizes.rules
    tl.store(scale + r, level, r_mask)
    tl.store(splits + k, own + (base - level).to(tl.float32), r_mask & k_mask)
    # Below, each thread reads splits that other threads of this program have just stored.
    tl.debug_barrier()

    # messages, a block at a time, as a running logsumexp over each message's band of rules.
    if sizes.groups > 1:
        transfer += tl.load(tables.region_shape + r) * sizes.weights
    for block in range(0, sizes.messages, MESSAGES):
        m, m_mask = columns(block, sizes.messages, MESSAGES)
        band_peak = tl.full((REGIONS, MESSAGES), LOWEST, tl.float32)
        band_total = tl.zeros((REGIONS, MESSAGES), tl.float32)
        if is_leaf:
            alone = (tl.load(leaves + m[None, :]) - level).to(tl.float32)
            band_peak, band_total = add_term(band_peak, band_total, alone)
        if fan > 0:
            if DENSE:
                # Broadcast, so that a thread takes four neighbouring messages of a few regions.
                weights = (transfer + m[None, :]).broadcast_to(REGIONS, MESSAGES)
                for rule in tl.range(sizes.rules, loop_unroll_factor=4):
                    weighted = tl.load(weights + rule * sizes.messages) + tl.load(splits + rule)
                    band_peak, band_total = add_term(band_peak, band_total, weighted)
            else:
                # Term j of message m is transfer[start[m] + j] + splits[r, first[m] + j].
                band = tl.load(tables.start + m[None, :])
                length = tl.load(tables.start + m[None, :] + 1) - band
                first = tl.load(tables.first + m[None, :])
                longest = tl.max(length)
                j = 0
                while j < longest:
                    weight = tl.load(transfer + band + j, j < length, LOG_ZERO)
                    weighted = weight + tl.load(splits + first + j, j < length, LOG_ZERO)
                    band_peak, band_total = add_term(band_peak, band_total, weighted)
                    j += 1
        message = finish(band_peak, band_total, MAXIMUM)
        tl.store(messages + r * sizes.messages + m[None, :], message, r_mask & m_mask[None, :])


@triton.jit(do_not_specialize=["begin", "stop", "fan"])
def backward_level(
    tables: Tables,
    sizes: tl.constexpr,
    cuts: tl.tensor,
    transfer: tl.tensor,
    cut_bias: tl.tensor,
    splits: tl.tensor,
    messages: tl.tensor,
    scale: tl.tensor,
    grad_root: tl.tensor,
    grad_messages: tl.tensor,
    grad_cuts: tl.tensor,
    grad_bias: tl.tensor,
    begin: tl.int32,
    stop: tl.int32,
    fan: tl.int32,
    DENSE: tl.constexpr,
    REGIONS: tl.constexpr,
    RULES: tl.constexpr,
) -> None:
    """The outside pass for regions r in begin:stop and some rules k, on [REGIONS, RULES] tiles:

        grad[r, k] = Σ_m grad_messages[r, m] exp(transfer[m, k] + splits[r, k] - messages[r, m])

    This is the gradient of splits[r, k], which goes on to the cuts.
    """
    image = tl.program_id(0).to(tl.int64)
    transfer += image * sizes.groups * sizes.weights
    first_rule = tl.program_id(2) * RULES
    r, r_mask = clamped_span(begin + tl.program_id(1) * REGIONS, stop, REGIONS)
    k, k_mask = columns(first_rule, sizes.rules, RULES)
    r, k, mask = r[:, None], k[None, :], r_mask[:, None] & k_mask[None, :]
    row = image * sizes.regions + r
    own = tl.load(splits + row * sizes.rules + k)

    if sizes.groups > 1:
        transfer += tl.load(tables.region_shape + r) * sizes.weights
    grad = tl.where(r == sizes.regions - 1, tl.load(grad_root + image * sizes.rules + k), 0.0)
    wholes, incoming = messages + row * sizes.messages, grad_messages + row * sizes.messages
    if DENSE:
        for m in tl.range(sizes.messages, loop_unroll_factor=4):
            weighted = tl.load(transfer + k + m * sizes.rules) + own
            grad += share_of(tl.load(incoming + m), weighted, tl.load(wholes + m))
    else:
        for m in range(sizes.messages):
            first, band = tl.load(tables.first + m), tl.load(tables.start + m)
            last = first + tl.load(tables.start + m + 1) - band - 1
            if (first < first_rule + RULES) & (last >= first_rule):
                weight = tl.load(transfer + band + k - first, (k >= first) & (k <= last), LOG_ZERO)
                grad += share_of(tl.load(incoming + m), weight + own, tl.load(wholes + m))
    scores, grads = (cuts, cut_bias, messages, scale), (grad_cuts, grad_bias, grad_messages)
    spread_over_cuts(tables, sizes, scores, grads, r, k, fan, own, tl.where(mask, grad, 0.0))


@triton.jit
def share_of(incoming: tl.tensor, term: tl.tensor, whole: tl.tensor) -> tl.tensor:
    """The part of the gradient of a logsumexp, `whole`, that goes to one of its terms."""
    return incoming * exp(term - tl.maximum(whole, LOWEST))


@triton.jit
def transfer_gradient(
    sizes: tl.constexpr,
    group_start: tl.tensor,
    weight_message: tl.tensor,
    weight_rule: tl.tensor,
    transfer: tl.tensor,
    splits: tl.tensor,
    messages: tl.tensor,
    grad_messages: tl.tensor,
    grad_transfer: tl.tensor,
    REGIONS: tl.constexpr,
    WEIGHTS: tl.constexpr,
) -> None:
    """After the last level, sum each weight's gradient over the regions r of its group.

    For the weight j that takes rule k to message m:

        grad_transfer[j] = Σ_r grad_messages[r, m] exp(transfer[j] + splits[r, k] - messages[r, m])
    """
    image, group = tl.program_id(0).to(tl.int64), tl.program_id(1)
    j, j_mask = columns(tl.program_id(2) * WEIGHTS, sizes.weights, WEIGHTS)
    at = (image * sizes.groups + group) * sizes.weights + j
    weight = tl.load(transfer + at)
    begin, stop = tl.load(group_start + group), tl.load(group_start + group + 1)
    row, remaining = image * sizes.regions + begin, (stop - begin).to(tl.int32)
    splits += row * sizes.rules + tl.load(weight_rule + j)
    m = row * sizes.messages + tl.load(weight_message + j)
    messages, grad_messages = messages + m, grad_messages + m

    total = tl.zeros((WEIGHTS,), tl.float32)
    while remaining > 0:
        for r in tl.static_range(REGIONS):
            live = tl.full((WEIGHTS,), r, tl.int32) < remaining
            term = weight + tl.load(splits + r * sizes.rules, live, LOG_ZERO)
            whole = tl.load(messages + r * sizes.messages, live, 0.0)
            incoming = tl.load(grad_messages + r * sizes.messages, live, 0.0)
            total += share_of(incoming, term, whole)
        splits, remaining = splits + REGIONS * sizes.rules, remaining - REGIONS
        messages += REGIONS * sizes.messages
        grad_messages += REGIONS * sizes.messages
    tl.store(grad_transfer + at, total, j_mask)
