"""A low-rank grammar: any symbol may use any rule, and any rule may give any children.

Only possible leaves need a value per symbol. Every larger region is swept in rank space.
"""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from sprig.grammar.base import Grammar, Inside, Nodes, Probe, at_leaves, segment_log_softmax
from sprig.kernels.inside import Chart, Sweep, Wiring, fill_chart, log_matmul, root_splits
from sprig.kernels.semiring import log_sum
from sprig.lattice import CUT_TYPES, Lattice

AXIOM = 0


@dataclass(frozen=True)
class DenseGrammar(Grammar):
    go: Tensor  # [B, n_leaves, S] the region is split
    rules: Tensor  # [B, S, R] log p(rule | symbol)
    children: Tensor  # [2R, S] log p(low child | rule), then log p(high child | rule)

    @staticmethod
    def from_scores(
        lattice: Lattice, stop_logits: Tensor, cut_logits: Tensor, rules: Tensor, children: Tensor
    ) -> "DenseGrammar":
        """`stop_logits` [B, n_leaves, S] and `cut_logits` [B, R, 14] are not normalised."""
        batch, symbols, rank = rules.shape
        start = rules.new_full((batch, symbols), -torch.inf)
        start[:, AXIOM] = 0.0
        cells = lattice.shapes[0].n_regions  # these cannot be split
        stop, go = (
            F.pad(F.logsigmoid(sign * stop_logits[:, cells:]), (0, 0, cells, 0)) for sign in (1, -1)
        )
        wiring = Wiring.dense(rank, rules.device)
        cuts = cut_scores(lattice, cut_logits)
        return DenseGrammar(lattice, wiring, start, stop, cuts, go, rules, children)

    def rule_scores(self, nodes: Nodes) -> Tensor:
        go = at_leaves(self.go, 0.0, nodes.owner, nodes.region, nodes.symbol)
        go = go.where(nodes.region >= self.lattice.shapes[0].n_regions, -torch.inf)
        return self.rules[nodes.owner, nodes.symbol] + go[:, None]

    def child_scores(self, message: Tensor) -> Tensor:
        return self.children[message]

    def symbol_scores(self, inside: Inside, owner: Tensor, region: Tensor) -> Tensor:
        chart = inside.chart
        terms = self.rules[owner] + chart.splits[owner, region, None]
        split = log_sum(terms, 2, inside.maximum) + chart.scale[owner, region, None]
        split = split + at_leaves(self.go, 0.0, owner, region)
        return _either(split, at_leaves(inside.leaves, -torch.inf, owner, region), inside.maximum)

    def _log_z(self, leaves: Tensor, cut_bias: Tensor, probe: Probe | None) -> Tensor:
        rules = self.rules.double()
        if probe is not None:
            rules = rules + (probe.rule_gain * rules.detach() + probe.symbol[:, None])
        _, messages, last = self._sweep_leaves(leaves, rules, cut_bias, False)
        if self.lattice.n_leaves == self.lattice.n_regions:
            return last[:, -1, AXIOM]
        splits = root_splits(self._sweep(messages, rules, cut_bias, False))
        return (splits + rules[:, AXIOM]).logsumexp(1)

    def _chart(self, leaves: Tensor, cut_bias: Tensor, maximum: bool) -> Chart:
        splits, messages, _ = self._sweep_leaves(leaves, self.rules, cut_bias, maximum)
        n_leaves = self.lattice.n_leaves
        if n_leaves == self.lattice.n_regions:
            return Chart(splits, messages, splits.new_zeros(splits.shape[:2]))
        chart = fill_chart(self._sweep(messages, self.rules, cut_bias, maximum), maximum)
        chart.splits[:, :n_leaves] = splits - chart.scale[:, :n_leaves, None]
        return chart

    def _sweep(self, messages: Tensor, rules: Tensor, cut_bias: Tensor, maximum: bool) -> Sweep:
        transfer = log_matmul(self.children[None], rules, maximum).flatten(1)[:, None]
        transfer = transfer.to(self.cuts.dtype)
        return Sweep(self.lattice, self.wiring, False, messages, self.cuts, transfer, cut_bias)

    def _sweep_leaves(
        self, leaves: Tensor, rules: Tensor, cut_bias: Tensor, maximum: bool
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Splits [B, n_leaves, R], messages [B, n_leaves, 2R], the last shape's symbol scores."""
        batch, _, rank = rules.shape
        shapes = self.lattice.leaf_shapes
        sizes = [shape.n_regions for shape in shapes]
        all_splits = [leaves.new_full((batch, sizes[0], rank), -torch.inf)]
        messages = leaves.new_empty(batch, 0, 2 * rank)
        parts = zip(shapes, leaves.split(sizes, 1), self.go.split(sizes, 1), strict=True)
        for shape, own, go in parts:
            if shape.fan:
                lo, hi = self.lattice.children(shape)
                terms = messages[:, lo, :rank] + messages[:, hi, rank:]
                bias = cut_bias[:, shape.cuts].view(batch, *lo.shape, 1)
                all_splits.append(
                    log_sum(terms + self.cuts[:, None, shape.classes] + bias, 2, maximum)
                )
                own = _either(own, go + log_matmul(all_splits[-1], rules.mT, maximum), maximum)
            messages = torch.cat([messages, log_matmul(own, self.children.T[None], maximum)], 1)
        return torch.cat(all_splits, 1), messages, own


def cut_scores(lattice: Lattice, logits: Tensor) -> Tensor:
    """[B, R, 14] logits by cut type -> [B, n_classes, R]. Cuts of one type share its mass."""
    kind = lattice.class_shape * CUT_TYPES + lattice.class_type
    sharing = logits.new_zeros(len(lattice.shapes) * CUT_TYPES)
    sharing.index_add_(0, kind, logits.new_ones(len(kind)))
    by_class = logits[..., lattice.class_type] - sharing[kind].log()
    return segment_log_softmax(by_class, lattice.class_shape, len(lattice.shapes))[0].mT


def _either(a: Tensor, b: Tensor, maximum: bool) -> Tensor:
    return torch.maximum(a, b) if maximum else torch.logaddexp(a, b)
