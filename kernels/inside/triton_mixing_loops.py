"""Triton kernels for the leaves of a low-rank grammar. For a leaf r and a nonterminal A:

    inside[r, A]   = Σ_k rules[A, k] (stop[r, A] emitted[r, k] + expand[r, A] splits[r, k])
    messages[r, m] = Σ_A children[m, A] inside[r, A]

A program holds a few leaves and walks over the nonterminals, so `inside` is never stored. It takes
these sums as matrix products of plain probabilities, relative to the leaf's scale. If any message
comes out too small to trust, it takes them again as logs, a nonterminal at a time.
"""

import triton
import triton.language as tl

from sprig.kernels.inside.triton_sweep import (
    Tables,
    add_term,
    columns,
    finish,
    share_of,
    spread_over_cuts,
    sum_cuts,
)
from sprig.kernels.triton_math import LOG_ZERO, LOWEST, TRUSTED_GAP, TRUSTED_SUM, clamped_span, exp


@triton.jit
def _tile(
    sizes: tl.constexpr,
    begin: tl.tensor,
    end: tl.tensor,
    REGIONS: tl.constexpr,
    RULES: tl.constexpr,
) -> tl.tuple:
    """This program's leaves [REGIONS, 1], rules [RULES] and messages [2 RULES], with masks."""
    r, r_mask = clamped_span(begin + tl.program_id(1) * REGIONS, end, REGIONS)
    rules, messages = columns(0, sizes.rules, RULES), columns(0, sizes.messages, 2 * RULES)
    return (r[:, None], r_mask[:, None]), rules, messages


@triton.jit
def _offsets(sizes: tl.constexpr, tile: tl.tuple, a: tl.tensor, SYMBOLS: tl.constexpr) -> tl.tuple:
    """Where nonterminals a [n] are in stop or expand [REGIONS, n], rules [n, RULES] and children
    [2 RULES, n]."""
    image = tl.program_id(0).to(tl.int64)
    return (
        (image * sizes.leaves + tile[0][0]) * SYMBOLS + a[None, :],
        (image * SYMBOLS + a[:, None]) * sizes.rules + tile[1][0][None, :],
        tile[2][0][:, None] * SYMBOLS + a[None, :],
    )


@triton.jit
def _factors(grammar: tl.tuple, at: tl.tuple, mask: tl.tensor) -> tl.tuple:
    """stop, expand, rules and children as probabilities. Nonterminals past the end get none."""
    stop, expand, rules, children = grammar
    return (
        exp(tl.load(stop + at[0], mask[None, :], LOG_ZERO)),
        exp(tl.load(expand + at[0], mask[None, :], LOG_ZERO)),
        exp(tl.load(rules + at[1])),
        exp(tl.load(children + at[2])),
    )


@triton.jit
def _dot(a: tl.tensor, b: tl.tensor, total: tl.tensor | None = None) -> tl.tensor:
    return tl.dot(a, b, total, input_precision="ieee")


@triton.jit
def _log_sum(terms: tl.tensor) -> tl.tensor:
    peak = tl.maximum(tl.max(terms, 1, keep_dims=True), LOWEST)
    return peak + tl.log(tl.sum(exp(terms - peak), 1, keep_dims=True))


@triton.jit(do_not_specialize=["begin", "end", "fan"])
def mix(
    tables: Tables,
    sizes: tl.constexpr,
    emitted: tl.tensor,
    stop: tl.tensor,
    expand: tl.tensor,
    rules: tl.tensor,
    children: tl.tensor,
    cuts: tl.tensor,
    cut_bias: tl.tensor,
    splits: tl.tensor,
    messages: tl.tensor,
    scale: tl.tensor,
    begin: tl.int32,
    end: tl.int32,
    fan: tl.int32,
    SYMBOLS: tl.constexpr,
    REGIONS: tl.constexpr,
    RULES: tl.constexpr,
    STEP: tl.constexpr,
) -> None:
    """Fill the chart's leaves begin:end, each with `fan` cuts."""
    tile = _tile(sizes, begin, end, REGIONS, RULES)
    r, r_mask = tile[0]
    k, k_mask = tile[1][0][None, :], tile[1][1][None, :]
    m, m_mask = tile[2][0][None, :], tile[2][1][None, :]
    row = tl.program_id(0).to(tl.int64) * sizes.leaves + r
    base, own = sum_cuts(tables, sizes, (cuts, cut_bias, messages, scale), r, k, fan, False)
    whole = tl.load(emitted + row * sizes.rules + k)
    level = base + tl.max(own, 1, keep_dims=True).to(tl.float64)
    level = tl.maximum(tl.maximum(level, tl.max(whole, 1, keep_dims=True)), LOWEST)
    alone = tl.where(k_mask, (whole - level).to(tl.float32), LOG_ZERO)
    own = tl.where(k_mask, own + (base - level).to(tl.float32), LOG_ZERO)
    tl.store(scale + row, level, r_mask)
    tl.store(splits + row * sizes.rules + k, own, r_mask & k_mask)

    by_stop, by_split = exp(alone), exp(own)
    total = tl.zeros((REGIONS, 2 * RULES), tl.float32)
    for first in range(0, SYMBOLS, STEP):
        a, a_mask = columns(first, SYMBOLS, STEP)
        at = _offsets(sizes, tile, a, SYMBOLS)
        stops, expands, rule, child = _factors((stop, expand, rules, children), at, a_mask)
        inside = stops * _dot(by_stop, rule.T)
        inside += expands * _dot(by_split, rule.T)
        total = _dot(inside, child.T, total)

    messages += row * sizes.messages + m
    if tl.min(total) >= TRUSTED_SUM:
        tl.store(messages, tl.log(total), r_mask & m_mask)
    else:
        peak = tl.full((REGIONS, 2 * RULES), LOWEST, tl.float32)
        mass = tl.zeros((REGIONS, 2 * RULES), tl.float32)
        of_image = rules + tl.program_id(0).to(tl.int64) * SYMBOLS * sizes.rules + k
        for symbol in range(SYMBOLS):
            log_rule = tl.load(of_image + symbol * sizes.rules)
            log_child = tl.load(children + m * SYMBOLS + symbol)
            stopped = _log_sum(alone + log_rule) + tl.load(stop + row * SYMBOLS + symbol)
            split = _log_sum(own + log_rule) + tl.load(expand + row * SYMBOLS + symbol)
            peak, mass = add_term(peak, mass, stopped + log_child)
            peak, mass = add_term(peak, mass, split + log_child)
        tl.store(messages, finish(peak, mass, False), r_mask & m_mask)


@triton.jit
def _shares(terms: tl.tensor, log_child: tl.tensor, whole: tl.tensor, grad: tl.tensor) -> tl.tuple:
    """For one nonterminal's terms [REGIONS, RULES]: their gradients, and its children's."""
    inside = _log_sum(terms)
    by_message = share_of(grad, inside + log_child, whole)
    return share_of(tl.sum(by_message, 1, keep_dims=True), terms, inside), tl.sum(by_message, 0)


@triton.jit(do_not_specialize=["begin", "end", "fan"])
def mix_gradient(
    tables: Tables,
    sizes: tl.constexpr,
    emitted: tl.tensor,
    stop: tl.tensor,
    expand: tl.tensor,
    rules: tl.tensor,
    children: tl.tensor,
    cuts: tl.tensor,
    cut_bias: tl.tensor,
    splits: tl.tensor,
    messages: tl.tensor,
    scale: tl.tensor,
    grad_messages: tl.tensor,
    grad_emitted: tl.tensor,
    grad_stop: tl.tensor,
    grad_expand: tl.tensor,
    grad_rules: tl.tensor,
    grad_children: tl.tensor,
    grad_cuts: tl.tensor,
    grad_bias: tl.tensor,
    begin: tl.int32,
    end: tl.int32,
    fan: tl.int32,
    SYMBOLS: tl.constexpr,
    REGIONS: tl.constexpr,
    RULES: tl.constexpr,
    STEP: tl.constexpr,
) -> None:
    """The outside pass for leaves begin:end. A score's gradient is its posterior: the score's
    probability times the slope of log Z in that probability.

    The first three gradients are stored, and the rest added to.
    """
    tile = _tile(sizes, begin, end, REGIONS, RULES)
    r, r_mask = tile[0]
    k, k_mask = tile[1][0][None, :], tile[1][1][None, :]
    m, m_mask = tile[2][0][None, :], tile[2][1][None, :]
    row = tl.program_id(0).to(tl.int64) * sizes.leaves + r
    by_rule = row * sizes.rules + k
    alone = (tl.load(emitted + by_rule, k_mask, LOG_ZERO) - tl.load(scale + row)).to(tl.float32)
    own = tl.load(splits + by_rule, k_mask, LOG_ZERO)
    whole = tl.load(messages + row * sizes.messages + m)
    grad = tl.load(grad_messages + row * sizes.messages + m, r_mask & m_mask, 0.0)

    d_alone, d_own = tl.zeros_like(alone), tl.zeros_like(own)
    if tl.min(whole) >= -TRUSTED_GAP:
        by_stop, by_split, slope = exp(alone), exp(own), grad * exp(-whole)
        for first in range(0, SYMBOLS, STEP):
            a, a_mask = columns(first, SYMBOLS, STEP)
            at = _offsets(sizes, tile, a, SYMBOLS)
            stops, expands, rule, child = _factors((stop, expand, rules, children), at, a_mask)
            stopped = stops * _dot(by_stop, rule.T)
            split = expands * _dot(by_split, rule.T)
            d_inside = _dot(slope, child)
            tl.store(grad_stop + at[0], d_inside * stopped, r_mask & a_mask[None, :])
            tl.store(grad_expand + at[0], d_inside * split, r_mask & a_mask[None, :])
            d_child = _dot(slope.T, stopped + split)
            tl.atomic_add(grad_children + at[2], d_child * child, sem="relaxed")
            d_stopped, d_split = d_inside * stops, d_inside * expands
            d_alone = _dot(d_stopped, rule, d_alone)
            d_own = _dot(d_split, rule, d_own)
            d_rule = _dot(d_stopped.T, by_stop)
            d_rule = _dot(d_split.T, by_split, d_rule)
            tl.atomic_add(grad_rules + at[1], d_rule * rule, sem="relaxed")
        d_alone, d_own = d_alone * by_stop, d_own * by_split
    else:
        for symbol in range(SYMBOLS):
            in_rules = (tl.program_id(0).to(tl.int64) * SYMBOLS + symbol) * sizes.rules + tile[1][0]
            in_children, in_gates = tile[2][0] * SYMBOLS + symbol, row * SYMBOLS + symbol
            log_rule = tl.load(rules + in_rules)[None, :]
            log_child = tl.load(children + in_children)[None, :]
            of_stop = _shares(alone + log_rule + tl.load(stop + in_gates), log_child, whole, grad)
            of_split = _shares(own + log_rule + tl.load(expand + in_gates), log_child, whole, grad)
            tl.store(grad_stop + in_gates, tl.sum(of_stop[0], 1, keep_dims=True), r_mask)
            tl.store(grad_expand + in_gates, tl.sum(of_split[0], 1, keep_dims=True), r_mask)
            tl.atomic_add(grad_children + in_children, of_stop[1] + of_split[1], sem="relaxed")
            tl.atomic_add(grad_rules + in_rules, tl.sum(of_stop[0] + of_split[0], 0), sem="relaxed")
            d_alone, d_own = d_alone + of_stop[0], d_own + of_split[0]

    tl.store(grad_emitted + by_rule, d_alone, r_mask & k_mask)
    scores, grads = (cuts, cut_bias, messages, scale), (grad_cuts, grad_bias, grad_messages)
    spread_over_cuts(tables, sizes, scores, grads, r, k, fan, tl.load(splits + by_rule), d_own)
