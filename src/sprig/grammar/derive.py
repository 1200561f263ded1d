"""Derivations, top-down and a whole frontier at a time.

One walk serves three purposes. Without inside scores it samples the prior. With inside scores it
samples the posterior, and with Viterbi scores and no generator it reads off the best parse.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from sprig.grammar.base import Grammar, Inside, Nodes, at_leaves
from sprig.grammar.choices import Urns, choose
from sprig.grammar.tree import ParseNode
from sprig.lattice import Lattice


class Forest(NamedTuple):
    """The nodes of several derivations: roots first, parents before children, low before high."""

    nodes: Nodes
    parent: Tensor  # [n] index of the parent node; -1 for a root
    is_leaf: Tensor  # [n]
    log_prior: Tensor  # float64 [trees] log p(the layout and its rules | caption)

    @property
    def leaves(self) -> Nodes:
        return self.nodes.take(self.is_leaf)

    def trees(self, lattice: Lattice, texels: Tensor | None, scores: Tensor) -> list[ParseNode]:
        """`texels` has one entry per leaf, and `scores` one per tree."""
        regions, nth = self.nodes.region.unique(return_inverse=True)
        rects = list(zip(*lattice.rects[regions].T.tolist(), strict=True))
        made = list(map(ParseNode, [rects[i] for i in nth.tolist()], self.nodes.symbol.tolist()))
        if texels is not None:
            leaves = self.is_leaf.nonzero()[:, 0].tolist()
            for index, texel in zip(leaves, texels.tolist(), strict=True):
                made[index].texel = texel
        count = len(self.log_prior)
        parents, children = self.parent[count:].sort(stable=True)
        lows, highs = (count + children).view(-1, 2).T.tolist()
        for index, low, high in zip(parents[::2].tolist(), lows, highs, strict=True):
            above, (x, y, _, _) = made[index], made[high].rect
            above.children += made[low], made[high]
            above.axis, above.cut_px = ("V", x) if x > above.rect[0] else ("H", y)
        for root, score in zip(made, scores.tolist(), strict=False):
            root.score = score
        return made[:count]


def leaves_of(trees: Sequence[ParseNode], lattice: Lattice) -> tuple[Nodes, Tensor]:
    """The leaves of trees that each own one row of a batch, and their texels."""
    rows = [
        (index, index, lattice.region_of(leaf.rect), leaf.symbol, leaf.texel)
        for index, tree in enumerate(trees)
        for leaf in tree.leaves()
    ]
    *fields, texels = torch.tensor(rows, device=lattice.rects.device).T
    return Nodes(*fields), texels


@torch.no_grad()
def derive(
    grammar: Grammar,
    owner: Tensor,
    generator: torch.Generator | None,
    inside: Inside | None = None,
    below: tuple[Tensor, Tensor] | None = None,
) -> Forest:
    """One derivation per entry of `owner`, a row of the grammar's batch.

    Each starts at the canvas, or at the given `below` = (region, symbol).
    """
    walk = _Walk(grammar, inside, generator, len(owner))
    tree = torch.arange(len(owner), device=owner.device)
    if below is None:
        region = torch.full_like(owner, grammar.lattice.root)
        below = region, walk.symbols(grammar.start[owner], tree, owner, region)
    frontier, parent = Nodes(tree, owner, *below), torch.full_like(owner, -1)
    layers, seen = [], 0
    with torch.inference_mode():  # quicker, for so many small operations
        while True:
            rule = walk.rules(frontier)
            layers.append((*frontier, parent, rule < 0))
            splitting = (rule >= 0).nonzero()[:, 0]
            if not len(splitting):
                break
            parent, seen = _twice(seen + splitting), seen + len(rule)
            frontier = walk.children(frontier.take(splitting), rule[splitting])
    *fields, parent, is_leaf = (torch.cat(column) for column in zip(*layers, strict=True))
    return Forest(Nodes(*fields), parent, is_leaf, walk.log_prior)


def _twice(values: Tensor) -> Tensor:
    return torch.cat([values, values])


class _Walk:
    def __init__(
        self, grammar: Grammar, inside: Inside | None, generator: torch.Generator | None, trees: int
    ) -> None:
        self.grammar, self.inside, self.generator = grammar, inside, generator
        self.log_prior = grammar.cuts.new_zeros(trees, dtype=torch.float64)

    def _choose(self, tree: Tensor, prior: Tensor, evidence: Tensor | None) -> Tensor:
        choice = choose(prior if evidence is None else prior + evidence, self.generator)
        self.log_prior.index_add_(0, tree, prior.gather(1, choice[:, None])[:, 0].double())
        return choice

    def symbols(self, prior: Tensor, tree: Tensor, owner: Tensor, region: Tensor) -> Tensor:
        if self.inside is None:
            return self._choose(tree, prior, None)
        return self._choose(tree, prior, self.grammar.symbol_scores(self.inside, owner, region))

    def rules(self, nodes: Nodes) -> Tensor:
        """Each node's rule, or -1 where it stops."""
        place = nodes.owner, nodes.region
        stop = at_leaves(self.grammar.stop, -torch.inf, *place, nodes.symbol)
        prior = torch.cat([stop[:, None], self.grammar.rule_scores(nodes)], 1)
        evidence = None
        if self.inside is not None:
            chart = self.inside.chart
            # `leaves` includes the stop score, which the prior already has.
            emitted = at_leaves(self.inside.leaves, -torch.inf, *place, nodes.symbol)
            emitted = emitted - stop.nan_to_num(neginf=0.0)
            split = chart.splits[place] + chart.scale[place][:, None]
            evidence = torch.cat([emitted[:, None], split], 1)
        return self._choose(nodes.tree, prior, evidence) - 1

    def children(self, nodes: Nodes, rule: Tensor) -> Nodes:
        """Every low child, then every high child."""
        lattice, wiring = self.grammar.lattice, self.grammar.wiring
        first = lattice.cut_start[nodes.region, None]
        fan = lattice.cut_start[nodes.region + 1, None] - first
        nth = torch.arange(lattice.shapes[-1].fan, device=rule.device)
        real = nth < fan
        nth, owner = nth * real, nodes.owner[:, None]
        of_class = lattice.class_start[lattice.region_shape[nodes.region], None] + nth
        prior = self.grammar.cuts[owner, of_class, rule[:, None]].where(real, -torch.inf)
        messages = torch.stack([wiring.left[rule], wiring.right[rule]])
        evidence = None
        if self.inside is not None:
            chart = self.inside.chart
            regions = torch.stack([lattice.cut_lo[first + nth], lattice.cut_hi[first + nth]])
            sides = (
                chart.messages[owner, regions, messages[..., None]] + chart.scale[owner, regions]
            )
            evidence = sides.sum(0)
        cut = first[:, 0] + self._choose(nodes.tree, prior, evidence)
        region = torch.cat([lattice.cut_lo[cut], lattice.cut_hi[cut]])
        tree, owner = _twice(nodes.tree), _twice(nodes.owner)
        return Nodes(tree, owner, region, self._child(messages.flatten(), tree, owner, region))

    def _child(self, message: Tensor, tree: Tensor, owner: Tensor, region: Tensor) -> Tensor:
        if self.inside is not None or self.generator is None:
            return self.symbols(self.grammar.child_scores(message), tree, owner, region)
        scores, urns = self._children
        symbol = urns.draw(message, self.generator)
        self.log_prior.index_add_(0, tree, scores[message, symbol].double())
        return symbol

    @cached_property
    def _children(self) -> tuple[Tensor, Urns]:
        first = self.grammar.wiring.first
        scores = self.grammar.child_scores(torch.arange(len(first), device=first.device))
        return scores, Urns(scores.softmax(1))
