"""Rule probabilities. The caption steers the root; below it, only a region's shape does."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sprig.grammar.base import segment_log_softmax
from sprig.lattice import CUT_TYPES, Lattice, get_lattice
from sprig.model.bind.config import BindConfig
from sprig.model.bind.grammar import SlotGrammar
from sprig.model.bind.symbols import State, get_inventory

_Table = tuple[Tensor, Tensor]
"""What all captions share below the root, and what each one has at the root."""


class SlotRules(nn.Module):
    def __init__(self, config: BindConfig) -> None:
        super().__init__()
        self.config = config
        with torch.device("cpu"):
            lattice = get_lattice(config.canvas, config.grid, config.leaf)
            inventory = get_inventory(config)
        n_kinds = len(inventory.kinds)
        shapes = len(lattice.shapes) if config.shape_gates else 1
        classes = lattice.n_classes if config.shape_gates else CUT_TYPES
        self.stop_logits = nn.Parameter(torch.zeros(shapes, 1))
        # Random, so that mirror-image derivations do not stay tied.
        self.kind_logits = nn.Parameter(0.5 * torch.randn(shapes, n_kinds))
        self.cut_logits = nn.Parameter(torch.zeros(classes, n_kinds))
        # What a caption gives: logits for the start nonterminal, the root's rule and its axis.
        self.steering = len(inventory.symbols), len(inventory.parent), n_kinds

    def forward(self, steering: Tensor, lattice: Lattice) -> SlotGrammar:
        """`steering` is [B, sum(self.steering)]."""
        inventory = get_inventory(self.config, steering.device)
        start, productions, cuts = self._tables(steering, lattice)
        stop, rules = _with_root(*productions).split(self.steering[:2], 2)
        stop = stop[:, lattice.region_shape[: lattice.n_leaves]]
        by_kind = _with_root(*(part.mT for part in cuts))
        return SlotGrammar(
            lattice, inventory.wiring, start, stop, inventory.parent, rules, inventory, by_kind
        )

    def at_root(self, steering: Tensor, lattice: Lattice) -> Tensor:
        """log p(start nonterminal, rule, cut) at the root: [B, its cuts, root rules]."""
        inventory = get_inventory(self.config, steering.device)
        start, (_, productions), (_, cuts) = self._tables(steering, lattice)
        own = inventory.root_rules
        rules = start[:, inventory.parent[own]] + productions[:, 0, self.steering[0] + own]
        return rules[:, None] + cuts[:, inventory.kind[own]].mT

    def plain_steering(self, penalty: float) -> Tensor:
        """[1, n]: all the root's rules are alike, but zones and the enclosure cost `penalty`."""
        inventory = get_inventory(self.config, self.kind_logits.device)
        start = -penalty * (inventory.state == State.ENCLOSURE)
        kinds = -self.kind_logits[-1] - penalty * inventory.root_only
        return torch.cat([start, kinds[inventory.kind], torch.zeros_like(kinds)])[None]

    def _tables(self, steering: Tensor, lattice: Lattice) -> tuple[Tensor, _Table, _Table]:
        inventory, room = get_inventory(self.config, steering.device), _room(lattice)
        start, root_rule, root_axis = steering.split(self.steering, 1)
        start = start.where(inventory.can_start & (inventory.load <= room[-1]), -torch.inf)
        cuts, usable = self._cuts(root_axis, lattice, room)
        return start.log_softmax(1), self._productions(root_rule, lattice, room, usable), cuts

    def _productions(
        self, root_rule: Tensor, lattice: Lattice, room: Tensor, usable: Tensor
    ) -> _Table:
        """log p(stop | A), then log p(rule | its parent A): [G − 1, S + R] and [B, 1, S + R].

        At each of the G shapes, one softmax for each nonterminal A, over stopping and A's rules:

            logit(stop) = stop_logits[shape]            if it is a leaf with room for A's slots
            logit(rule) = kind_logits[shape, its kind]  if it has a cut; at the root, + root_rule
        """
        inventory, n_symbols = get_inventory(self.config, room.device), self.steering[0]
        shape_room = room[[shape.regions.start for shape in lattice.shapes], None]  # [G, 1]
        is_leaf = torch.arange(len(shape_room), device=room.device) < len(lattice.leaf_shapes)
        can_stop = is_leaf[:, None] & (inventory.load <= shape_room)  # [G, S]
        stop = self.stop_logits.where(can_stop, -torch.inf)
        expand = self.kind_logits.where(usable, -torch.inf)[:, inventory.kind]  # [G, R]

        options = torch.cat([stop, expand], 1)  # [G, S + R]
        whose = torch.cat([torch.arange(n_symbols, device=room.device), inventory.parent])
        steered = options[-1] + F.pad(root_rule, (n_symbols, 0))  # [B, S + R]
        below = segment_log_softmax(options[:-1], whose, n_symbols)[0]
        at_root = segment_log_softmax(steered[:, None], whose, n_symbols)[0]
        return below, at_root

    def _cuts(self, root_axis: Tensor, lattice: Lattice, room: Tensor) -> tuple[_Table, Tensor]:
        """log p(cut | kind, shape), [K, classes] and [B, K, cuts]; and the kinds that can, [G, K].

        For each kind of rule, one softmax over the cut classes of each shape:

            logit(class) = cut_logits[class, kind]  if both sides have room for their slots

        At the root, half of `root_axis` [B, K] is added to y cuts and taken from x cuts.
        """
        inventory = get_inventory(self.config, room.device)
        root, shape = lattice.shapes[-1], lattice.class_shape
        # A class's cut in the first region of its shape stands for all of them.
        first_cut = shape.new_tensor([s.cuts.start - s.classes.start for s in lattice.shapes])
        cut = first_cut[shape] + torch.arange(len(shape), device=shape.device)  # [C]
        side_room = room[torch.stack([lattice.cut_lo[cut], lattice.cut_hi[cut]])]  # [2, C]
        fits = (inventory.loads[:, :, None] <= side_room[:, None]).all(0)  # [K, C]
        fits &= ~inventory.root_only[:, None] | (shape == root.index)

        logits = self.cut_logits if self.config.shape_gates else self.cut_logits[lattice.class_type]
        logits = logits.T.where(fits, -torch.inf)  # [K, C]
        below, usable = segment_log_softmax(logits, shape, len(lattice.shapes))
        lean = root_axis[..., None] * (lattice.class_axis[root.classes] - 0.5)  # [B, K, cuts]
        one_segment = shape.new_zeros(root.fan)
        at_root = segment_log_softmax(logits[:, root.classes] + lean, one_segment, 1)[0]
        return (below[:, : root.classes.start], at_root), usable.T


def _room(lattice: Lattice) -> Tensor:
    """How many objects each region can hold, [N]. A cut that would strand a slot is ruled out."""
    return ((lattice.rects[:, 2:] - lattice.rects[:, :2]) // lattice.leaf).prod(1)


def _with_root(below: Tensor, at_root: Tensor) -> Tensor:
    """Shared rows [n, X], then each caption's own [B, m, X]."""
    return torch.cat([below.expand(len(at_root), -1, -1), at_root], 1)
