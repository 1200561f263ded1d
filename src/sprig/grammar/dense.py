"""A low-rank PCFG: any nonterminal may use any of R rules, and any rule may give any children.

    p(A → B C, cut) = expand(A) · Σ over rules k:  p(k | A) · p(cut | k) · p(B | k) · p(C | k)

So the inside algorithm can work in rank space. For a region r:

    splits[r, k]   = ⊕ over cuts:  p(cut | k) · messages[low, k] · messages[high, R + k]
    inside[r, A]   = stop[r, A] · p(pixels | A)  ⊕  expand[r, A] · ⊕ over k: p(k | A) · splits[r, k]
    messages[r, m] = ⊕ over A:  children[m, A] · inside[r, A]

Only possible leaves need `inside`, with its value per nonterminal. A larger region must expand, so
its messages are its splits times one [2R, R] matrix, and the sweep kernel takes over.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor

from sprig.grammar.base import (
    Grammar,
    Inside,
    Nodes,
    ScoreOffsets,
    at_leaves,
    gained,
    segment_log_softmax,
)
from sprig.kernels.inside import (
    Chart,
    Sweep,
    Wiring,
    fill_chart,
    log_matmul,
    mix_leaves,
    root_splits,
)
from sprig.kernels.semiring import log_add, log_sum
from sprig.lattice import CUT_TYPES, Lattice, Shape

START = 0  # the start nonterminal
FromSplits = Callable[[Shape, Tensor | None], Tensor]
"""Takes a leaf shape and its splits [B, regions, R], which a cell does not have."""


@dataclass(frozen=True)
class DenseGrammar(Grammar):
    expand: Tensor  # [B, n_leaves, S] log (1 − stop)
    rules: Tensor  # [B, S, R] log p(rule | nonterminal)
    children: Tensor  # [2R, S] log p(low child | rule), then log p(high child | rule)

    @classmethod
    def of(
        cls,
        lattice: Lattice,
        stop: Tensor,
        expand: Tensor,
        cuts: Tensor,
        rules: Tensor,
        children: Tensor,
    ) -> Self:
        batch, symbols, rank = rules.shape
        start = rules.new_full((batch, symbols), -torch.inf)
        start[:, START] = 0.0
        wiring = Wiring.dense(rank, rules.device)
        return cls(lattice, wiring, start, stop, cuts, expand, rules, children)

    @classmethod
    def from_scores(
        cls,
        lattice: Lattice,
        stop_logits: Tensor,
        cut_logits: Tensor,
        rules: Tensor,
        children: Tensor,
    ) -> Self:
        """`stop_logits` [B, n_leaves, S] and `cut_logits` [B, R, 14] are not normalised."""
        cells = lattice.shapes[0].n_regions  # these cannot be split
        logits = stop_logits[:, cells:]
        stop = F.logsigmoid(logits)
        stop, expand = (F.pad(part, (0, 0, cells, 0)) for part in (stop, stop - logits))
        return cls.of(lattice, stop, expand, cut_scores(lattice, cut_logits), rules, children)

    def rule_scores(self, nodes: Nodes) -> Tensor:
        expand = at_leaves(self.expand, 0.0, nodes.owner, nodes.region, nodes.symbol)
        expand = expand.where(nodes.region >= self.lattice.shapes[0].n_regions, -torch.inf)
        return self.rules[nodes.owner, nodes.symbol] + expand[:, None]

    def child_scores(self, message: Tensor) -> Tensor:
        return self.children[message]

    def symbol_scores(self, inside: Inside, owner: Tensor, region: Tensor) -> Tensor:
        chart = inside.chart
        terms = self.rules[owner] + chart.splits[owner, region, None]
        split = log_sum(terms, 2, inside.maximum) + chart.scale[owner, region, None]
        split = split + at_leaves(self.expand, 0.0, owner, region)
        return log_add(split, at_leaves(inside.leaves, -torch.inf, owner, region), inside.maximum)

    def log_z_by_texel(self, scores: Tensor, prior: Tensor, offsets: ScoreOffsets | None) -> Tensor:
        """`log_z` of `scores` [B, n_leaves, T], where a rule draws texels from `prior` [R, T].

        A fused kernel takes the leaves where it can, with no table of leaves by nonterminals.
        """
        lattice = self.lattice
        if lattice.n_leaves < lattice.n_regions:
            rules = _offset(self.rules, offsets)
            leaves = scores if offsets is None else scores + offsets.leaf[..., None]
            cut_bias = self.no_bias() if offsets is None else offsets.cut
            tables = self.stop, self.expand, rules, self.children, self.cuts, cut_bias
            if (mixed := mix_leaves(lattice, leaves, prior, *tables)) is not None:
                return _root(self._sweep(*mixed, cut_bias), rules)
        return self.log_z(mix_texels(scores, prior, self.rules, offsets), offsets)

    def sum_trees(self, leaves: Tensor, cut_bias: Tensor, offsets: ScoreOffsets | None) -> Tensor:
        rules, lattice = _offset(self.rules.double(), offsets), self.lattice
        symbols = self._leaf_inside(leaves, rules, False)
        splits, messages = self._sweep_leaves(symbols, cut_bias, False)
        if lattice.n_leaves == lattice.n_regions:
            return symbols(lattice.shapes[-1], splits[-1] if splits else None)[:, -1, START]
        return _root(self._sweep(messages, self._transfer(rules, False), cut_bias), rules)

    def _chart(self, leaves: Tensor, cut_bias: Tensor, maximum: bool) -> Chart:
        symbols = self._leaf_inside(leaves, self.rules, maximum)
        parts, messages = self._sweep_leaves(symbols, cut_bias, maximum)
        n_leaves, size = self.lattice.n_leaves, (len(leaves), self.lattice.shapes[0].n_regions)
        splits = torch.cat([leaves.new_full((*size, self.rules.shape[2]), -torch.inf), *parts], 1)
        if n_leaves == self.lattice.n_regions:
            return Chart(splits, messages, splits.new_zeros(splits.shape[:2]))
        sweep = self._sweep(messages, self._transfer(self.rules, maximum), cut_bias)
        chart = fill_chart(sweep, maximum)
        chart.splits[:, :n_leaves] = splits - chart.scale[:, :n_leaves, None]
        return chart

    def _transfer(self, rules: Tensor, maximum: bool) -> Tensor:
        """transfer[m, k] = ⊕ over A: children[m, A] · p(k | A), flattened to [B, 1, 2R · R]."""
        transfer = log_matmul(self.children[None], rules, maximum)
        return transfer.flatten(1)[:, None].to(self.cuts.dtype)

    def _sweep(self, messages: Tensor, transfer: Tensor, cut_bias: Tensor) -> Sweep:
        return Sweep(self.lattice, self.wiring, False, messages, self.cuts, transfer, cut_bias)

    def _leaf_inside(self, leaves: Tensor, rules: Tensor, maximum: bool) -> FromSplits:
        """Gives each nonterminal's inside score, [B, regions, S], whether it stops or splits."""
        sizes = [shape.n_regions for shape in self.lattice.leaf_shapes]
        own, expand = leaves.split(sizes, 1), self.expand.split(sizes, 1)

        def symbols(shape: Shape, splits: Tensor | None) -> Tensor:
            if splits is None:
                return own[shape.index]
            split = expand[shape.index] + log_matmul(splits, rules.mT, maximum)
            return log_add(own[shape.index], split, maximum)

        return symbols

    def _sweep_leaves(
        self, symbols: FromSplits, cut_bias: Tensor, maximum: bool
    ) -> tuple[list[Tensor], Tensor]:
        """The splits of each leaf shape but the cells, and the messages [B, n_leaves, 2R]."""

        def send(shape: Shape, splits: Tensor | None) -> Tensor:
            return log_matmul(symbols(shape, splits), self.children.T[None], maximum)

        cells, *shapes = self.lattice.leaf_shapes
        all_splits, messages = [], send(cells, None)
        for shape in shapes:
            (lo, hi), (low, high) = self.lattice.children(shape), messages.chunk(2, 2)
            # A term for each cut and rule, which ends as [B, regions, cuts, R].
            terms = low.index_select(1, lo.flatten()) + high.index_select(1, hi.flatten())
            terms = (terms + cut_bias[:, shape.cuts, None]).unflatten(1, lo.shape)
            terms = terms + self.cuts[:, None, shape.classes]
            all_splits.append(log_sum(terms, 2, maximum) if shape.fan > 1 else terms.squeeze(2))
            messages = torch.cat([messages, send(shape, all_splits[-1])], 1)
        return all_splits, messages


def mix_texels(
    scores: Tensor, prior: Tensor, rules: Tensor, offsets: ScoreOffsets | None
) -> Tensor:
    """Leaf scores by texel [B, n_leaves, T] -> by nonterminal [B, n_leaves, S]:

    p(pixels | A) = Σ over k:  p(k | A) · Σ over t:  prior[k, t] · scores[t]
    """
    return log_matmul(log_matmul(scores, prior.T[None]), _gained(rules, offsets).mT)


def _gained(rules: Tensor, offsets: ScoreOffsets | None) -> Tensor:
    return rules if offsets is None else gained(rules, offsets.rule_gain)


def _offset(rules: Tensor, offsets: ScoreOffsets | None) -> Tensor:
    return rules if offsets is None else _gained(rules, offsets) + offsets.symbol[:, None]


def _root(sweep: Sweep, rules: Tensor) -> Tensor:
    return log_sum(root_splits(sweep) + rules[:, START], 1)


def cut_scores(lattice: Lattice, logits: Tensor) -> Tensor:
    """[B, R, 14] logits by cut type -> [B, n_classes, R]. Cuts of one type share its mass."""
    kind = lattice.class_shape * CUT_TYPES + lattice.class_type
    sharing = logits.new_zeros(len(lattice.shapes) * CUT_TYPES)
    sharing.index_add_(0, kind, logits.new_ones(len(kind)))
    by_class = logits[..., lattice.class_type] - sharing[kind].log()
    scores = segment_log_softmax(by_class, lattice.class_shape, len(lattice.shapes))[0]
    return scores.mT.contiguous()
