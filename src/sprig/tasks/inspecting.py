"""What a grammar has learned, read from its own derivations, so that it serves any model."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import torch

from sprig.grammar.choices import STRUCTURE, stream
from sprig.grammar.derive import derive
from sprig.model.sprig import SprigModel
from sprig.tasks.captions import encode

DRAWS, AT_ONCE = 512, 128
NOISE = 4.0
"""Standard errors by which two counts must differ for a caption to have changed one."""
LEAST_CHANGE = 0.01
START, LEAF, BESIDE, ABOVE = range(4)


class Rule(NamedTuple):
    """`form` is START (→ `low`), LEAF, or how the children lie. An absent symbol is −1."""

    parent: int
    form: int
    low: int
    high: int

    def text(self, model: SprigModel) -> str:
        parent, low, high = (model.symbol_name(max(0, s)) for s in (self.parent, *self[2:]))
        if self.form == START:
            return f"picture → {low}"
        if self.form == LEAF:
            return f"{parent} → a texel"
        return f"{parent} → {low} {'left of' if self.form == BESIDE else 'above'} {high}"


@dataclass(frozen=True)
class Uses[Key]:
    """How often a picture uses each thing, on average, and the mean of that count's square."""

    means: defaultdict[Key, float]
    squares: defaultdict[Key, float]

    def commonest(self, n: int) -> list[tuple[Key, float]]:
        return sorted(self.means.items(), key=lambda item: -item[1])[:n]

    def changes(self, other: Uses[Key]) -> list[tuple[Key, float, float]]:
        """(key, here, there) for what differs by more than chance would make it, most first."""

        def differs(key: Key) -> bool:
            variance = sum(u.squares[key] - u.means[key] ** 2 for u in (self, other)) / DRAWS
            least = max(LEAST_CHANGE, NOISE * math.sqrt(max(0, variance)))
            return abs(self.means[key] - other.means[key]) > least

        rows = [(key, self.means[key], other.means[key]) for key in self.means | other.means]
        return sorted((row for row in rows if differs(row[0])), key=lambda r: -abs(r[1] - r[2]))


@dataclass(frozen=True)
class GrammarUse:
    rules: Uses[Rule]
    texels: Uses[int]

    def probability(self, rule: Rule) -> float:
        """p(rule | its parent), over the regions where that parent is met."""
        means = self.rules.means
        return means[rule] / sum(uses for r, uses in means.items() if r.parent == rule.parent)


@torch.no_grad()
def grammar_use(model: SprigModel, caption: str = "", seed: int = 0) -> GrammarUse:
    """From DRAWS layouts under a caption. Texels are not drawn: their probabilities are summed."""
    emb, emb_len = encode(model, [caption])
    grammar, texels = model.condition(emb.to(model.dtype), emb_len)
    generator, rects = stream(seed, STRUCTURE, model.device), model.lattice.rects.tolist()
    owner = torch.zeros(AT_ONCE, dtype=torch.long, device=model.device)
    rules: Uses[Rule] = Uses(defaultdict(float), defaultdict(float))
    counts = []
    for _ in range(DRAWS // AT_ONCE):
        forest = derive(grammar, owner, generator)
        tree, _, region, symbol = (field.tolist() for field in forest.nodes)
        used = Counter((tree[i], Rule(-1, START, symbol[i], -1)) for i in range(AT_ONCE))
        leaves = forest.is_leaf.nonzero()[:, 0].tolist()
        used.update((tree[i], Rule(symbol[i], LEAF, -1, -1)) for i in leaves)
        parents, children = forest.parent[AT_ONCE:].sort(stable=True)
        pairs = (AT_ONCE + children).view(-1, 2).tolist()
        for i, (low, high) in zip(parents[::2].tolist(), pairs, strict=True):
            form = BESIDE if rects[region[high]][0] > rects[region[low]][0] else ABOVE
            used[tree[i], Rule(symbol[i], form, symbol[low], symbol[high])] += 1
        for (_, rule), count in used.items():
            rules.means[rule] += count / DRAWS
            rules.squares[rule] += count**2 / DRAWS
        chances = texels.prior(forest.leaves).exp().double()
        by_tree = chances.new_zeros(AT_ONCE, model.n_texels)
        counts.append(by_tree.index_add_(0, forest.leaves.tree, chances))
    moments = (torch.cat(counts).pow(power).mean(0).tolist() for power in (1, 2))
    return GrammarUse(rules, Uses(*(defaultdict(float, enumerate(each)) for each in moments)))
