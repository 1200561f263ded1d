"""The inside algorithm for scores of your own, with no SPRIG model."""

from typing import NamedTuple

import torch
from torch import Tensor

from sprig.errors import SprigError
from sprig.grammar.base import Inside
from sprig.grammar.choices import STRUCTURE, stream
from sprig.grammar.dense import DenseGrammar
from sprig.grammar.derive import derive
from sprig.grammar.tree import ParseNode
from sprig.grammar.usage import region_counts
from sprig.lattice import Lattice

_SCORES_AT_ONCE = 2**22  # of nodes' options, while trees are drawn


class Marginals(NamedTuple):
    """Probabilities under p(tree) = exp(its score - log Z)."""

    leaves: Tensor  # [B, n_leaves, S] the region is a leaf with this nonterminal
    cuts: Tensor  # [B, n_cuts] the cut is made
    regions: Tensor  # [B, n_regions] the region is a node


class Derivations:
    """Every derivation of a lattice under B weighted grammars of S nonterminals and R rules.

    The root is nonterminal 0, and a derivation's score is the sum of

        leaves[b, region, A]                                        at each leaf, and
        rules[b, A, k] + cuts[b, class, k] + low[k, B] + high[k, C] at each split A → B C by rule k.

    Scores are logs, need not be normalised, and may be -inf. `rules` and `cuts` may leave out the
    batch axis; without `cuts`, every cut scores 0.
    """

    def __init__(
        self,
        lattice: Lattice,
        leaves: Tensor,
        rules: Tensor,
        low: Tensor,
        high: Tensor,
        cuts: Tensor | None = None,
    ) -> None:
        if leaves.ndim != 3 or low.ndim != 2 or not (leaves.numel() and low.numel()):
            raise SprigError("leaves must be [B, n_leaves, S] and low [R, S], with no empty axis")
        batch, rank, symbols = len(leaves), *low.shape
        cuts = rules.new_zeros(lattice.n_classes, rank) if cuts is None else cuts
        device = lattice.rects.device
        self._leaves = _checked("leaves", leaves, device, batch, lattice.n_leaves, symbols).double()
        rules = _checked("rules", rules, device, batch, symbols, rank)
        cuts = _checked("cuts", cuts, device, batch, lattice.n_classes, rank)
        low, high = (
            _checked(*part, device, rank, symbols) for part in [("low", low), ("high", high)]
        )
        free = cuts.new_zeros(()).expand_as(leaves)  # `leaves` already holds the cost of stopping
        self._grammar = DenseGrammar.of(lattice, free, free, cuts, rules, torch.cat([low, high]))

    def log_z(self) -> Tensor:
        """The log of the sum over all derivations, float64 [B]. Differentiable once."""
        return self._grammar.log_z(self._leaves)

    @torch.inference_mode(False)
    def marginals(self) -> Marginals:
        """They carry no gradient."""
        leaves, bias = self._leaves.detach().clone(), self._grammar.no_bias()
        with torch.enable_grad():
            log_z = self._grammar.sum_trees(leaves.requires_grad_(), bias.requires_grad_(), None)
            counts = torch.autograd.grad(log_z.sum(), (leaves, bias), materialize_grads=True)
        _require_a_tree(log_z)
        of_leaves, of_cuts = (count.to(bias.dtype) for count in counts)
        regions = region_counts(self._grammar.lattice, of_leaves.sum(2), of_cuts)
        return Marginals(of_leaves, of_cuts, regions)

    def best(self) -> list[ParseNode]:
        """Each grammar's Viterbi derivation. The root has its `score`."""
        return self._trees(self._grammar.inside(self._leaves, maximum=True), 1, None)

    def sample(self, n: int = 1, seed: int = 0) -> list[ParseNode]:
        """n derivations of each grammar in turn, each with probability exp(score - log Z)."""
        if n < 1:
            raise SprigError(f"n must be at least 1, not {n}")
        generator = stream(seed, STRUCTURE, self._leaves.device)
        return self._trees(self._grammar.inside(self._leaves), n, generator)

    @torch.no_grad()
    def _trees(
        self, inside: Inside, each: int, generator: torch.Generator | None
    ) -> list[ParseNode]:
        grammar, lattice = self._grammar, self._grammar.lattice
        rows = torch.arange(len(self._leaves), device=self._leaves.device)
        at_root = grammar.symbol_scores(inside, rows, torch.full_like(rows, lattice.root))
        _require_a_tree((at_root + grammar.start).amax(1))
        per_tree = lattice.shapes[0].n_regions * grammar.rules[0].numel()
        trees = []
        for owner in rows.repeat_interleave(each).split(max(1, _SCORES_AT_ONCE // per_tree)):
            forest = derive(grammar, owner, generator, inside)
            leaves = forest.leaves
            own = self._leaves[leaves.owner, leaves.region, leaves.symbol]
            trees += forest.trees(lattice, None, forest.log_prior.index_add(0, leaves.tree, own))
        return trees


def _checked(name: str, scores: Tensor, device: torch.device, *size: int) -> Tensor:
    if scores.shape not in (size, size[-2:]) or not scores.is_floating_point():
        raise SprigError(
            f"{name} must be floats {list(size)}, not {scores.dtype} {list(scores.shape)}"
        )
    if scores.device != device:
        raise SprigError(f"{name} is on {scores.device}, and the lattice on {device}")
    return scores.to(torch.promote_types(scores.dtype, torch.float32)).expand(size)


def _require_a_tree(total: Tensor) -> None:
    if rows := (~total.isfinite()).nonzero()[:, 0].tolist():
        raise SprigError(f"grammar {rows[0]} has no derivation with a finite score, or holds a NaN")
