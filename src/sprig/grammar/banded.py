"""A sparse grammar: each rule has one parent and two children, and its score sees the shape."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from sprig.grammar.base import Grammar, Inside, Nodes, ScoreOffsets, gained
from sprig.kernels.inside import Chart, Sweep, fill_chart, root_splits
from sprig.kernels.semiring import log_add, log_sum


@dataclass(frozen=True)
class BandedGrammar(Grammar):
    """Rules are sorted by parent, so a nonterminal is a message and its rules are that band."""

    parent: Tensor  # int64 [R]
    rules: Tensor  # [B, n_shapes, R] log p(split by this rule | its parent, the shape)

    def rule_scores(self, nodes: Nodes) -> Tensor:
        scores = self.rules[nodes.owner, self.lattice.region_shape[nodes.region]]
        return scores.where(self.parent == nodes.symbol[:, None], -torch.inf)

    def child_scores(self, message: Tensor) -> Tensor:
        return F.one_hot(message, self.start.shape[1]).float().log()

    def symbol_scores(self, inside: Inside, owner: Tensor, region: Tensor) -> Tensor:
        return inside.chart.messages[owner, region] + inside.chart.scale[owner, region, None]

    def sum_trees(self, leaves: Tensor, cut_bias: Tensor, offsets: ScoreOffsets | None) -> Tensor:
        rules = self.rules
        if offsets is not None:
            rules = gained(rules, offsets.rule_gain) + offsets.symbol[self.parent]
        splits = root_splits(self._sweep(leaves, rules, cut_bias))
        total = log_sum(splits + rules[:, -1] + self.start[:, self.parent], 1)
        if self.lattice.n_leaves == self.lattice.n_regions:
            total = log_add(total, log_sum(leaves[:, -1] + self.start, 1))
        return total

    def _chart(self, leaves: Tensor, cut_bias: Tensor, maximum: bool) -> Chart:
        return fill_chart(self._sweep(leaves, self.rules, cut_bias), maximum)

    def _sweep(self, leaves: Tensor, rules: Tensor, cut_bias: Tensor) -> Sweep:
        return Sweep(self.lattice, self.wiring, True, leaves, self.cuts, rules, cut_bias)
