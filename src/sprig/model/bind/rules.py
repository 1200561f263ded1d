"""Rule probabilities. The caption steers the root; below it, only a region's shape does."""

import torch
from torch import Tensor, nn

from sprig.grammar.banded import BandedGrammar
from sprig.grammar.base import segment_log_softmax
from sprig.lattice import CUT_TYPES, Lattice, get_lattice
from sprig.model.bind.config import BindConfig
from sprig.model.bind.symbols import get_inventory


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
        # What a caption gives: logits for the start symbol, the root's rule and its axis.
        self.steering = len(inventory.symbols), len(inventory.parent), n_kinds

    def forward(self, steering: Tensor, lattice: Lattice) -> BandedGrammar:
        """`steering` is [B, sum(self.steering)]."""
        inventory = get_inventory(self.config, steering.device)
        start, root_rule, root_axis = steering.split(self.steering, 1)
        room = _room(lattice)
        cuts, usable = self._cuts(root_axis, lattice, room)

        shape_room = room[[shape.regions.start for shape in lattice.shapes], None]
        is_leaf = torch.arange(len(shape_room), device=room.device) < len(lattice.leaf_shapes)
        can_stop = is_leaf[:, None] & (inventory.load <= shape_room)
        stop = self.stop_logits.where(can_stop, -torch.inf)
        split = self.kind_logits.where(usable, -torch.inf)[:, inventory.kind]
        options = torch.cat([stop, split], 1)
        symbols = torch.arange(start.shape[1], device=room.device)
        owner = torch.cat([symbols, inventory.parent])
        at_root = options[-1] + torch.cat([torch.zeros_like(start), root_rule], 1)
        below, at_root = (
            segment_log_softmax(logits, owner, len(symbols))[0]
            for logits in (options[:-1], at_root[:, None])
        )
        stop, rules = _with_root(below, at_root).split(self.steering[:2], 2)

        start = start.where(inventory.can_start & (inventory.load <= room[-1]), -torch.inf)
        stop = stop[:, lattice.region_shape[: lattice.n_leaves]]
        return BandedGrammar(
            lattice, inventory.wiring, start.log_softmax(1), stop, cuts, inventory.parent, rules
        )

    def _cuts(self, root_axis: Tensor, lattice: Lattice, room: Tensor) -> tuple[Tensor, Tensor]:
        """log p(cut | rule, shape), [B, classes, R], and which kinds can cut a shape, [G, K]."""
        inventory = get_inventory(self.config, room.device)
        root, shape = lattice.shapes[-1], lattice.class_shape
        # A class's cut in the first region of its shape stands for all of them.
        first_cut = shape.new_tensor([s.cuts.start - s.classes.start for s in lattice.shapes])
        cut = first_cut[shape] + torch.arange(len(shape), device=shape.device)
        sides = room[torch.stack([lattice.cut_lo[cut], lattice.cut_hi[cut]])]
        fits = (inventory.loads[:, :, None] <= sides[:, None]).all(0)
        fits &= ~inventory.root_only[:, None] | (shape == root.index)
        logits = self.cut_logits if self.config.shape_gates else self.cut_logits[lattice.class_type]
        logits = logits.T.where(fits, -torch.inf)
        below, usable = segment_log_softmax(logits, shape, len(lattice.shapes))
        lean = root_axis[..., None] * (lattice.class_axis[root.classes] - 0.5)
        only = shape.new_zeros(root.fan)
        at_root = segment_log_softmax(logits[:, root.classes] + lean, only, 1)[0]
        below = below[inventory.kind, : root.classes.start].T.contiguous()
        return _with_root(below, at_root[:, inventory.kind].mT.contiguous()), usable.T


def _room(lattice: Lattice) -> Tensor:
    """How many objects each region can hold, [N]. A cut that would strand a slot is ruled out."""
    return ((lattice.rects[:, 2:] - lattice.rects[:, :2]) // lattice.leaf).prod(1)


def _with_root(below: Tensor, at_root: Tensor) -> Tensor:
    """Shared rows [n, X], then each caption's own [B, m, X]."""
    return torch.cat([below.expand(len(at_root), -1, -1), at_root], 1)
