"""The binding grammar, whose sweep leaves out the slots that a picture cannot fill.

A slot is drawn by one figure, and a derivation with n figures uses the first n slots. So where only
n leaves could be figures, no derivation has a later slot, and 3^n rules do the work of 3^slots.
"""

from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import cast

import torch
from torch import Tensor

from sprig.grammar.banded import BandedGrammar
from sprig.grammar.base import ScoreOffsets
from sprig.kernels.inside import Wiring
from sprig.model.bind.symbols import Inventory


@torch.inference_mode(False)  # it keeps its gradient, wherever it is first used
def _cuts_by_rule(grammar: "SlotGrammar") -> Tensor:
    return _columns(grammar.cuts_by_kind, grammar.inventory.kind)


@dataclass(frozen=True)
class SlotGrammar(BandedGrammar):
    inventory: Inventory
    cuts_by_kind: Tensor  # [B, n_classes, kinds of rule]
    # Made at first use, since a likelihood on a CPU reads few of its columns.
    cuts: Tensor = field(init=False, default=cast(Tensor, cached_property(_cuts_by_rule)))

    def sum_trees(self, leaves: Tensor, cut_bias: Tensor, offsets: ScoreOffsets | None) -> Tensor:
        if not leaves.is_cpu:  # counting would make the host wait
            return super().sum_trees(leaves, cut_bias, offsets)
        holder = self.inventory.holder
        could_be_figure = ((leaves != -torch.inf) & (holder > 0)).any(2)
        counts = could_be_figure.sum(1).clamp(max=holder.max())
        total = leaves.new_empty(len(leaves))
        for count in counts.unique().tolist():
            images = (counts == count).nonzero()[:, 0]
            symbols, rules, wiring, parent = _first_slots(self.inventory, count)
            start, stop, own = (_pick(t, images, symbols) for t in (self.start, self.stop, leaves))
            cuts = _pick(self.cuts_by_kind, images, self.inventory.kind[rules])
            by_shape = _pick(self.rules, images, rules)
            part = BandedGrammar(self.lattice, wiring, start, stop, cuts, parent, by_shape)
            its = None if offsets is None else offsets._replace(symbol=offsets.symbol[symbols])
            total[images] = part.sum_trees(own, cut_bias[images], its)
        return total


def _pick(table: Tensor, images: Tensor, columns: Tensor) -> Tensor:
    return _columns(table.index_select(0, images), columns)


def _columns(table: Tensor, columns: Tensor) -> Tensor:
    return table.gather(-1, columns.expand(*table.shape[:-1], -1))


@lru_cache(maxsize=32)
@torch.inference_mode(False)  # the cached tables must stay usable in training
def _first_slots(inventory: Inventory, count: int) -> tuple[Tensor, Tensor, Wiring, Tensor]:
    """The nonterminals and rules that have no later slot, by load; their wiring; their parents."""
    kept, whole = (inventory.holder <= count).nonzero()[:, 0], inventory.wiring
    load, order = inventory.load[kept].sort(stable=True)
    symbols, number = kept[order], torch.full_like(inventory.load, len(kept))
    number[symbols] = torch.arange(len(kept), device=kept.device)
    parent, rules = number[inventory.parent].sort(stable=True)
    start = torch.searchsorted(parent, torch.arange(len(kept) + 1, device=parent.device))
    parent, rules = parent[: start[-1]], rules[: start[-1]]
    left, right = number[whole.left[rules]], number[whole.right[rules]]
    return (
        symbols,
        rules,
        Wiring(left, right, start[:-1], start, int(start.diff().max()), load),
        parent,
    )
