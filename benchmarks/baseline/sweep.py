"""The inside sweep in symbol space, one level of equal area at a time."""

from functools import cache
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from sprig.lattice import CUT_TYPES, Lattice

_NEVER = -1e30


class Grammar(NamedTuple):
    """Log-probabilities, but for `stop`, which is a logit."""

    u: Tensor  # [B, S, R]
    v: Tensor  # [R, S]
    w: Tensor  # [R, S]
    texels: Tensor  # [R, T]
    stop: Tensor  # [B, leaves, S]
    cuts: Tensor  # [B, classes, R]


class Inside(NamedTuple):
    log_z: Tensor  # [B]
    stopped: Tensor  # [B, leaves, S], with the termination factor
    expanded: Tensor  # [B, N, S], likewise
    left: Tensor  # [B, N, R]
    right: Tensor  # [B, N, R]
    prior: Tensor  # [B, S, T]


class _Level(NamedTuple):
    regions: Tensor
    n_leaves: int  # which come first
    cuts: Tensor
    parent: Tensor  # of each cut, as a place in `regions`
    cut_class: Tensor


@cache
def _levels(lattice: Lattice) -> list[_Level]:
    area = (lattice.rects[:, 2:] - lattice.rects[:, :2]).prod(1)
    parent = torch.repeat_interleave(lattice.cut_start.diff())
    place = torch.arange(lattice.n_cuts, device=area.device) - lattice.cut_start[parent]
    cut_class = lattice.class_start[lattice.region_shape[parent]] + place
    levels = []
    for size in area.unique():
        regions, cuts = (area == size).nonzero()[:, 0], (area[parent] == size).nonzero()[:, 0]
        leaves = int((regions < lattice.n_leaves).sum())
        slots = torch.searchsorted(regions, parent[cuts])
        levels.append(_Level(regions, leaves, cuts, slots, cut_class[cuts]))
    return levels


def cut_log_probs(lattice: Lattice, logits: Tensor) -> Tensor:
    """[B, R, 14] -> [B, classes, R]: a softmax over each shape's types, shared among equal cuts."""
    counts = logits.new_zeros(len(lattice.shapes), CUT_TYPES)
    classes = lattice.class_shape, lattice.class_type
    counts.index_put_(classes, counts.new_ones(()), accumulate=True)
    by_shape = logits[:, :, None].masked_fill(counts == 0, _NEVER).log_softmax(-1)
    return (by_shape[:, :, *classes] - counts[classes].log()).mT


def log_matmul(x: Tensor, w: Tensor, maximum: bool = False) -> Tensor:
    """[B, N, K] and [..., K, M] -> [B, N, M]."""
    if maximum:
        return torch.cat([(p[..., None] + w.unsqueeze(-3)).amax(2) for p in x.split(32, 1)], 1)
    x_peak, w_peak = x.detach().amax(-1, keepdim=True), w.detach().amax(-2, keepdim=True)
    return ((x - x_peak).exp() @ (w - w_peak).exp()).clamp(min=1e-15).log() + x_peak + w_peak


def _by_parent(terms: Tensor, level: _Level, maximum: bool) -> Tensor:
    empty = terms.new_full((len(terms), len(level.regions), terms.shape[2]), _NEVER)
    peak = empty.scatter_reduce(1, level.parent[:, None].expand_as(terms), terms.detach(), "amax")
    if maximum:
        return peak
    shifted = (terms - peak[:, level.parent]).exp()
    return peak + torch.zeros_like(peak).index_add(1, level.parent, shifted).log()


def inside(
    lattice: Lattice,
    grammar: Grammar,
    ell: Tensor,
    per_symbol: Tensor | float = 0.0,
    maximum: bool = False,
) -> Inside:
    """`per_symbol` [S] is added at every node, so its gradient is the expected counts."""
    batch, symbols, rank = grammar.u.shape
    prior = log_matmul(grammar.u, grammar.texels)
    may_expand = (lattice.leaf_areas > lattice.grid**2)[:, None]
    stopped = log_matmul(ell, prior.mT, maximum) + F.logsigmoid(grammar.stop) * may_expand
    left = right = ell.new_zeros(batch, lattice.n_regions, rank)
    expanded = ell.new_full((batch, lattice.n_regions, symbols), _NEVER)
    for level in _levels(lattice):
        leaves = level.regions[: level.n_leaves]
        if len(level.cuts):
            lo, hi = lattice.cut_lo[level.cuts], lattice.cut_hi[level.cuts]
            terms = grammar.cuts[:, level.cut_class] + left[:, lo] + right[:, hi]
            splits = _by_parent(terms, level, maximum)
            beta = log_matmul(splits, grammar.u.mT, maximum)
            either, only = beta[:, : level.n_leaves], beta[:, level.n_leaves :]
            either = either + F.logsigmoid(-grammar.stop[:, leaves])
            if maximum:
                expanded[:, level.regions] = torch.cat([either, only], 1)
            # The second derivative of `logaddexp` overflows.
            both = torch.stack([either, stopped[:, leaves]])
            beta = torch.cat([both.amax(0) if maximum else both.logsumexp(0), only], 1)
        else:
            beta = stopped[:, leaves]
        beta = beta + per_symbol
        left = left.index_copy(1, level.regions, log_matmul(beta, grammar.v.T, maximum))
        right = right.index_copy(1, level.regions, log_matmul(beta, grammar.w.T, maximum))
    return Inside(beta[:, 0, 0], stopped, expanded, left, right, prior)
