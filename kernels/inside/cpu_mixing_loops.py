"""The compiled loops of `cpu_mixing`, for one image: float32 matrix products of probabilities.

A leaf has two ways to be derived: it stops (0) or it expands (1). For each way w,

    mixed[w, r, A] = Σ over rules k:  by_rule[w, r, k] · rules[A, k]
    mass[r, A]     = Σ over w:  gate[w, r, A] · mixed[w, r, A]
    totals[r, m]   = Σ over A:  children[m, A] · mass[r, A]

where the gate is `stop` or `expand`, by_rule[1] is the leaf's splits, and

    by_rule[0, r, k] = Σ over texels t:  scores[r, t] · prior[k, t]

Each factor is at most about 1. It is held times 2^32, and as 0 below 2^-96, so that products use
the whole range of float32 and are not (slow) subnormals. A sum then loses under 2^-96 for each
nonterminal, so a total above 2^-62 has lost no more than rounding does.
"""

import numpy as np

from sprig.kernels.inside.cpu_cuts import (
    NEGLIGIBLE,
    Tables,
    collect,
    fill_sides,
    i64,
    keep,
    split,
    split_back,
)
from sprig.kernels.lanes import (
    LANES,
    Lanes,
    largest,
    load,
    load_first,
    magnitude,
    splat,
    store,
    store_first,
    total,
    where,
)
from sprig.kernels.matmul import matrix, product, unset
from sprig.kernels.simd import (
    LOG_ZERO,
    LOWEST,
    Array,
    add_to,
    exp,
    f32,
    helper,
    inlined,
    kernel,
    log,
    maximum,
    scratch,
    zeros,
)

ONE = 2.0**32
TRUSTED = 2.0**-62 * ONE * ONE
"""As a product of two factors."""
BLOCK = 66
"""The most leaves that share a product."""
Pair = tuple[Array, Array]


@inlined
def _factor(score: Lanes) -> Lanes:
    half = exp(score * 0.5) * 2.0**16  # `exp` alone ends at 2^-64
    return where(half < 2.0**-32, 0, half * half)


@inlined
def _settled(product: Lanes) -> Lanes:
    """A product, less the 2^32 of one of its factors."""
    return where(magnitude(product) < 1 / ONE, 0, product) * (1 / ONE)


@helper
def _settle(products: Array) -> None:
    for i in range(len(products)):
        for j in range(0, products.shape[1] - LANES, LANES):
            store(products, (i, j), _settled(load(products, (i, j))))


@inlined
def _gate(gates: Array, r: int, at: int, peak: float) -> Lanes:
    return _factor(load_first(gates, (r, at), gates.shape[1] - at, LOG_ZERO) - peak)


@inlined
def _peak(row: Array) -> float:
    peak = splat(LOWEST)
    for at in range(0, len(row), LANES):
        peak = maximum(peak, load_first(row, at, len(row) - at, LOG_ZERO))
    return largest(peak)


@helper
def _logs(totals: Array, out: Array) -> bool:
    """The logs of some totals. False if one may not be exact."""
    doubts, width = splat(0), out.shape[1]
    for i in range(len(out)):
        for m in range(0, width, LANES):
            value = load_first(totals, (i, m), width - m, ONE)
            doubts += where(value > TRUSTED, 0 * value, 1)  # an infinity gives NaN
            store_first(out, (i, m), width - m, log(value * (1 / ONE**2)))
    return bool(total(doubts) == 0)


@helper
def _sides(leaves: int, rank: int) -> Array:
    return scratch(2 * leaves, rank).reshape(leaves, 2, -1)


@kernel
def factors(scores: Array) -> Pair:
    """A table of log-probabilities as factors, and their transpose."""
    rows, columns = scores.shape
    plain, turned = matrix(rows, columns), matrix(columns, rows)
    for i in range(rows):
        for j in range(0, columns, LANES):
            store(plain, (i, j), _gate(scores, i, j, 0.0))
    for top in range(0, rows, LANES):
        for j in range(np.uint64(columns)):
            for i in range(np.uint64(top), np.uint64(min(top + LANES, rows))):
                turned[j, i] = plain[i, j]
    return plain, turned


@kernel
def forward(
    tables: Tables,
    blocks: Array,
    prior: Pair,
    children: Pair,
    rules: Pair,
    gates: Pair,
    cuts: Array,
    cut_bias: Array,
    chart: tuple[Array, Array, Array],
    kept: tuple[Array, ...],
    scores: Array,
    likeliest: Array,
    whole: Array,
    transfer: Array,
) -> bool:
    """Fill the leaves' chart, what `backward` needs, `whole` (their messages with their scales) and
    `transfer`. False if they are inexact.

    `prior` is relative to each texel's `likeliest` rule, which goes with its score instead.
    """
    (splits, messages, scale), (by_rule, mixed, peaks, drawn, totals, links) = chart, kept
    symbols, (leaves, texels), rank, cut_start = (
        len(rules[0]),
        scores.shape,
        len(prior[0]),
        tables[2],
    )
    relative = zeros(texels)
    shifts = np.empty(i64(np.diff(cut_start[: leaves + 1]).max()), f32)
    terms, own, mass = scratch(len(shifts), LANES), zeros(rank), unset(BLOCK, symbols)
    sides, ready = _sides(leaves, rank), np.zeros((leaves, 2), np.int32)
    by_rule[:] = 0
    product(links, children[0], rules[0], False, False)
    if not _logs(links, transfer):
        return False
    for begin, end in blocks:
        ways = 1 + (cut_start[begin + 1] > cut_start[begin])
        for r in range(begin, end):
            # The scale is the best score of either way, with its gate at its widest.
            peaks[0, r] = _peak(gates[0][r])
            best_texel = np.float64(LOWEST)
            for t in range(texels):
                best_texel = max(best_texel, scores[r, t] + likeliest[t])
            level = best_texel + peaks[0, r]
            if ways == 2:
                fill_sides(tables, r, rank, messages, sides, ready)
                base, best = split(
                    tables, r, False, rank, cuts, cut_bias, scale, sides, shifts, terms, own
                )
                peaks[1, r] = _peak(gates[1][r])
                level = max(level, base + best + peaks[1, r])
                for k in range(0, rank, LANES):
                    score = load(own, k) + f32(base + peaks[1, r] - level)
                    store(by_rule, (1, r, k), _factor(score))
                keep(r, own, f32(base - level), splits)
            scale[r] = level
            for t in range(texels):
                relative[t] = scores[r, t] + likeliest[t] + (peaks[0, r] - level)
            for t in range(0, texels, LANES):
                store(drawn, (r, t), _factor(load_first(relative, t, texels - t, LOG_ZERO)))
        product(by_rule[0, begin:end], drawn[begin:end], prior[1], False, False)
        _settle(by_rule[0, begin:end])
        for way in range(ways):
            product(mixed[way, begin:end], by_rule[way, begin:end], rules[1], False, False)
            for r in range(begin, end):
                for at in range(0, symbols, LANES):
                    gate = _gate(gates[way], r, at, peaks[way, r])
                    part = _settled(gate * _settled(load(mixed, (way, r, at))))
                    store(
                        mass, (r - begin, at), part + load(mass, (r - begin, at)) if way else part
                    )
        product(totals[begin:end], mass, children[1], False, False)
        if not _logs(totals[begin:end], messages[begin:end]):
            return False
    for r in range(leaves):
        for m in range(2 * rank):
            whole[r, m] = messages[r, m] + scale[r]
    return True


@inlined
def _pulls(grad: Array, totals: Array, width: int, out: Array) -> None:
    """The gradient in some totals, from that in their logs."""
    for m in range(0, width, LANES):
        whole = load_first(totals, m, width - m, ONE) * (1 / ONE**2)
        store(out, m, _settled(load_first(grad, m, width - m, 0.0) * ONE) / whole)


@helper
def _to_scores(grad: Array, factor: Array, unit: float, out: Array) -> None:
    """The gradient in a table's log-probabilities, from that in its factors."""
    for i in range(len(out)):
        for j in range(0, out.shape[1], LANES):
            value = _settled(_settled(load(grad, (i, j))) * load(factor, (i, j)))
            store_first(out, (i, j), out.shape[1] - j, value * unit)


@kernel
def backward(
    tables: Tables,
    blocks: Array,
    prior: Pair,
    children: Pair,
    rules: Pair,
    gates: Pair,
    cuts: Array,
    cut_bias: Array,
    chart: tuple[Array, Array, Array],
    kept: tuple[Array, ...],
    unit: float,
    grad_messages: Array,
    grad_transfer: Array,
    grad_scores: Array,
    grad_prior: Array,
    grad_gates: Pair,
    grad_rules: Array,
    grad_children: Array,
    grad_cuts: Array,
    grad_bias: Array,
) -> None:
    """Larger leaves first, and only those that have gradient.

    The two given gradients are in multiples of `unit`, and `grad_messages` is used up.
    """
    by_rule, mixed, peaks, drawn, totals, links = kept
    (symbols, rank), n_messages, cut_start = grad_rules.shape, len(grad_children), tables[2]
    reached, used = np.zeros((len(totals), 2), np.bool_), np.empty(BLOCK, np.int64)
    rule_blocks, grad_splits = np.empty(rank // LANES + 1, np.int64), matrix(BLOCK, rank)
    pulls, inputs = matrix(max(BLOCK, n_messages), n_messages), matrix(BLOCK, rank)
    mass, d_mass, d_mixed = matrix(BLOCK, symbols), unset(BLOCK, symbols), unset(BLOCK, symbols)
    d_rules, d_children = unset(symbols, rank), unset(n_messages, symbols)
    d_inputs, ready = matrix(max(BLOCK, n_messages), rank), np.zeros((len(totals), 2), np.int32)
    sides, grad_sides = _sides(len(totals), rank), _sides(len(totals), rank)
    texels = grad_prior.shape[1]
    d_prior, own_drawn, d_drawn = matrix(rank, texels), matrix(BLOCK, texels), matrix(BLOCK, texels)
    grad_scores[:], grad_cuts[:], grad_bias[:] = 0, 0, 0

    for m in range(n_messages):
        _pulls(grad_transfer[m], links[m], rank, d_inputs[m])
    product(d_rules, children[1], d_inputs[:n_messages], False, False)
    product(d_children, d_inputs, rules[1], False, False)

    for block in range(len(blocks) - 1, -1, -1):
        (begin, end), n = blocks[block], 0
        ways = 1 + (cut_start[begin + 1] > cut_start[begin])
        for r in range(begin, end):
            collect(tables, r, reached, grad_sides, grad_messages[r])
            size = splat(0)
            for m in range(0, n_messages, LANES):
                size += magnitude(load_first(grad_messages, (r, m), n_messages - m, 0.0))
            is_used = not total(size) <= NEGLIGIBLE
            for way in range(ways if is_used else 0, 2):
                grad_gates[way][r] = 0
            if is_used:
                _pulls(grad_messages[r], totals[r], n_messages, pulls[n])
                used[n], n = r, n + 1
        if n == 0:
            continue
        product(d_mass[:n], pulls, children[0], False, False)
        for way in range(ways):
            for i, r in enumerate(used[:n]):
                for k in range(0, rank, LANES):
                    store(inputs, (i, k), load(by_rule, (way, r, k)))
                own, grad_gate, peak = gates[way], grad_gates[way][r], peaks[way, r]
                for at in range(0, symbols, LANES):
                    gate = _gate(own, r, at, peak)
                    part = _settled(gate * _settled(load(mixed, (way, r, at))))
                    pull = _settled(load(d_mass, (i, at)))
                    store(d_mixed, (i, at), _settled(pull * gate))
                    store_first(grad_gate, at, symbols - at, _settled(pull * part) * unit)
                    if way:
                        add_to(mass, (i, at), part)
                    else:
                        store(mass, (i, at), part)
            product(d_rules, d_mixed, inputs[:n], True, True)
            product(d_inputs[:n], d_mixed, rules[0], False, False)
            if way:
                _to_scores(d_inputs, inputs, f32(1), grad_splits[:n])
                for i, r in enumerate(used[:n]):
                    split_back(
                        tables, r, cuts, cut_bias, chart, grad_splits[i], grad_cuts, grad_bias,
                        reached, sides, ready, grad_sides, rule_blocks,
                    )  # fmt: skip
                continue
            _settle(d_inputs[:n])
            product(d_drawn[:n], d_inputs, prior[0], False, False)
            for i, r in enumerate(used[:n]):
                _to_scores(d_drawn[i:], drawn[r:], unit, grad_scores[r : r + 1])
                for t in range(0, texels, LANES):
                    store(own_drawn, (i, t), load(drawn, (r, t)))
            product(d_prior, d_inputs, own_drawn[:n], True, True)
        product(d_children, pulls, mass[:n], True, True)
    _to_scores(d_prior, prior[0], unit, grad_prior)
    _to_scores(d_rules, rules[0], unit, grad_rules)
    _to_scores(d_children, children[0], unit, grad_children)
    grad_cuts *= unit
    grad_bias *= unit
