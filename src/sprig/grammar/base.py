"""What every grammar offers to the inside algorithm and to the top-down derivation.

A grammar is a PCFG over rectangles. Its S nonterminals are called `symbol` in tensors and trees. A
nonterminal A at a region either stops and emits the pixels there, or expands into two children:

    inside(region, A) = stop(region, A) · p(pixels | A)
        ⊕ ⊕ over rules A → B C and cuts:  p(rule, cut | A) · inside(low, B) · inside(high, C)

This is CKY with rectangles for spans. In the log semiring ⊕ adds, and the root's inside score is
log Z, the likelihood. With `maximum` ⊕ is max, the Viterbi semiring, and it is the best parse's.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple, Self

import torch
from torch import Tensor

from sprig.kernels.inside import Chart, Wiring
from sprig.lattice import Lattice


class ScoreOffsets(NamedTuple):
    """Additions to the scores. At zero, the gradient of log Z in each is an expected count."""

    symbol: Tensor  # [S] per use of a nonterminal
    texel: Tensor  # [T] per leaf
    leaf: Tensor  # [B, n_leaves] per use of a region as a leaf
    cut: Tensor  # [B, n_cuts] per use of a cut
    rule_gain: Tensor  # [] times the log-probability of each rule used
    emit_gain: Tensor  # [] times the score of each leaf's pixels


class Nodes(NamedTuple):
    """n nodes of a batch of derivations; each field is int64 [n]."""

    tree: Tensor  # which derivation
    owner: Tensor  # which row of the grammar's batch
    region: Tensor
    symbol: Tensor

    def take(self, index: Tensor) -> Self:
        return type(self)(*(field[index] for field in self))


class Inside(NamedTuple):
    """The CKY chart: inside scores, or with `maximum` Viterbi scores."""

    chart: Chart
    leaves: Tensor  # float64 [B, n_leaves, S]: stop here, and emit these pixels
    maximum: bool


@dataclass(frozen=True)
class Grammar(ABC):
    """Normalised log-probabilities for B captions, over S nonterminals and R rules."""

    lattice: Lattice
    wiring: Wiring
    start: Tensor  # [B, S] the start nonterminal
    stop: Tensor  # [B, n_leaves, S] the region is a leaf
    cuts: Tensor  # [B, n_classes, R] where a rule cuts

    @abstractmethod
    def sum_trees(self, leaves: Tensor, cut_bias: Tensor, offsets: ScoreOffsets | None) -> Tensor:
        """`log_z` of leaf scores that include `stop`, with `cut_bias` [B, n_cuts] on each cut."""

    @abstractmethod
    def _chart(self, leaves: Tensor, cut_bias: Tensor, maximum: bool) -> Chart: ...

    @abstractmethod
    def rule_scores(self, nodes: Nodes) -> Tensor:
        """log p(the node splits by rule k), [n, R]."""

    @abstractmethod
    def child_scores(self, message: Tensor) -> Tensor:
        """log p(child nonterminal) for the n messages that rules read, [n, S]."""

    @abstractmethod
    def symbol_scores(self, inside: Inside, owner: Tensor, region: Tensor) -> Tensor:
        """The inside score of n regions under each nonterminal, float64 [n, S]."""

    def log_z(self, emitted: Tensor, offsets: ScoreOffsets | None = None) -> Tensor:
        """The sum over all derivations, float64 [B], given leaf scores [B, n_leaves, S]."""
        leaves = emitted + self.stop
        if offsets is None:
            return self.sum_trees(leaves, self.no_bias(), None)
        return self.sum_trees(
            leaves + (offsets.leaf[..., None] + offsets.symbol), offsets.cut, offsets
        )

    @torch.no_grad()
    def inside(self, emitted: Tensor, maximum: bool = False) -> Inside:
        """Fill the chart from leaf scores [B, n_leaves, S], for `derive` to read."""
        leaves = emitted + self.stop
        return Inside(self._chart(leaves, self.no_bias(), maximum), leaves, maximum)

    def no_bias(self) -> Tensor:
        return self.stop.new_zeros(len(self.stop), self.lattice.n_cuts)


def gained(scores: Tensor, gain: Tensor) -> Tensor:
    """scores · (1 + gain), whose gradient in `gain` sums the scores that a derivation uses."""
    return scores + gain * scores.detach().nan_to_num(neginf=0.0)


def at_leaves(table: Tensor, fill: float, owner: Tensor, region: Tensor, *rest: Tensor) -> Tensor:
    """table[owner, region, *rest] of a per-leaf table, with `fill` for regions too large for it."""
    n_leaves = table.shape[1]
    values = table[(owner, region.clamp(max=n_leaves - 1), *rest)]
    return values.where((region < n_leaves).view(-1, *[1] * (values.ndim - 1)), fill)


def segment_log_softmax(logits: Tensor, segment: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Normalise [..., N] within each of `count` segments; also say which have any finite entry."""
    size, index = (*logits.shape[:-1], count), segment.expand_as(logits)
    peak = logits.new_full(size, -torch.inf).scatter_reduce(-1, index, logits.detach(), "amax")
    shifted = logits - peak.nan_to_num(neginf=0.0).gather(-1, index)
    total = logits.new_zeros(size).scatter_add(-1, index, shifted.exp())
    return shifted - total.clamp(min=0.5).log().gather(-1, index), peak > -torch.inf


def segment_log_sum(values: Tensor, segment: Tensor, count: int, maximum: bool = False) -> Tensor:
    """logsumexp, or the max, of the rows [n, ...] in each segment: [count, ...], -inf if empty."""
    index = segment.view(-1, *[1] * (values.ndim - 1)).expand_as(values)
    peak = values.new_full((count, *values.shape[1:]), -torch.inf)
    peak.scatter_reduce_(0, index, values.detach(), "amax")
    if maximum:
        return peak
    shares = (values - peak.nan_to_num(neginf=0.0)[segment]).exp()
    return torch.zeros_like(peak).index_add(0, segment, shares).clamp(min=0.5).log() + peak
