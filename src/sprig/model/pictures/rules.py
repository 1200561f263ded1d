"""The grammar of the picture model. Its cuts do one thing: they give each object its own leaf.

A nonterminal is the set of slots that its region must still draw. A rule parts a set in two, and a
single slot is a leaf. One more nonterminal, the crowd, splits freely into any number of objects.
"""

from functools import lru_cache
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sprig.grammar.banded import BandedGrammar
from sprig.grammar.base import segment_log_softmax
from sprig.kernels.inside import Wiring
from sprig.lattice import Lattice, get_lattice
from sprig.model.pictures.config import PicturesConfig

EMPTY_ROW, CROWD_ROW, FIRST_SLOT_ROW = range(3)
"""The rows of the texels' priors."""
CRAMPED = 6.0  # nats, for a cut that leaves a child no room for its objects


class Tables(NamedTuple):
    """Over S nonterminals, which are the sets as bits and then the crowd, and R rules."""

    load: Tensor  # [S] how many slots it holds, and -1 for the crowd
    row: Tensor  # [S]
    can_start: Tensor  # bool [S]: a picture of n objects uses the first n slots
    parent: Tensor  # [R]
    loads: Tensor  # [R] the two children's loads as one number, by which rules share their cuts
    wiring: Wiring


@lru_cache(maxsize=8)
@torch.inference_mode(False)  # the cached tables must stay usable in training
def get_tables(slots: int, device: torch.device | str) -> Tables:
    crowd = 2**slots
    sets = range(crowd)
    rules = [(a, b, a - b) for a in sets for b in range(1, a) if a & b == b] + [(crowd,) * 3]
    parent, left, right = torch.tensor(rules, device=device).T.contiguous()
    load = parent.new_tensor([*(a.bit_count() for a in sets), -1])
    rows = [FIRST_SLOT_ROW + a.bit_length() - 1 if a else EMPTY_ROW for a in sets]
    symbols = torch.arange(crowd + 2, device=device)
    start = torch.searchsorted(parent, symbols)
    return Tables(
        load,
        parent.new_tensor([*rows, CROWD_ROW]),
        (symbols[:-1] & symbols[1:] == 0) | (load < 0),
        parent,
        (slots * load[left] + load[right]).clamp(min=0),
        Wiring(left, right, start[:-1], start, int(start.diff().max())),
    )


@lru_cache(maxsize=8)
@torch.inference_mode(False)
def _cramped(lattice: Lattice, slots: int, cells: int) -> Tensor:
    """How many of a cut's children are too small for their loads: [slots², cut classes].

    Training would find this too, but slowly, as it sees most shapes seldom.
    """
    rects = lattice.rects
    room = ((rects[:, 2:] - rects[:, :2]) // (cells * lattice.grid)).prod(1)
    cuts = [shape.cuts.start + nth for shape in lattice.shapes for nth in range(shape.fan)]
    loads = torch.arange(slots**2, device=rects.device)[:, None]
    sides = (lattice.cut_lo, loads // slots), (lattice.cut_hi, loads % slots)
    return torch.stack([room[child[cuts]] < load.clamp(min=1) for child, load in sides]).sum(0)


class ObjectRules(nn.Module):
    def __init__(self, config: PicturesConfig) -> None:
        super().__init__()
        self.slots = config.slots
        with torch.device("cpu"):
            lattice = get_lattice(config.canvas, config.grid, config.leaf)
            tables = get_tables(config.slots, "cpu")
        self.stop_logits = nn.Parameter(torch.zeros(len(lattice.shapes)))
        self.cut_logits = nn.Parameter(torch.zeros(config.slots**2, lattice.n_classes))
        # Logits for the start nonterminal, the root's rule and that rule's axis.
        self.sizes = len(tables.load), len(tables.parent), len(tables.parent)
        self.steering = nn.Parameter(torch.zeros(sum(self.sizes)))

    def forward(self, steering: Tensor, lattice: Lattice, cells: int) -> BandedGrammar:
        """A caption's `steering` [B, sum(self.sizes)] is added to the model's own.

        An object needs a leaf of about `cells` a side.
        """
        tables, batch = get_tables(self.slots, steering.device), len(steering)
        start, root_rule, root_axis = (steering + self.steering).split(self.sizes, 1)
        n_shapes, n_symbols, root = len(lattice.shapes), self.sizes[0], lattice.shapes[-1]
        is_cell = torch.arange(n_shapes, device=steering.device)[:, None] == 0

        # One softmax for each shape and nonterminal, over stopping and its rules: [B, G, S + R].
        stop = self.stop_logits[:, None].where((tables.load <= 1) | is_cell, -torch.inf)
        expand = F.pad(root_rule[:, None], (0, 0, n_shapes - 1, 0)).where(~is_cell, -torch.inf)
        options = torch.cat([stop.expand(batch, -1, -1), expand], 2)
        whose = torch.cat([torch.arange(n_symbols, device=steering.device), tables.parent])
        stop, rules = segment_log_softmax(options, whose, n_symbols)[0].split(self.sizes[:2], 2)

        cut_logits = self.cut_logits - CRAMPED * _cramped(lattice, self.slots, cells)
        below = segment_log_softmax(cut_logits, lattice.class_shape, n_shapes)[0]
        below, at_root = below[tables.loads].tensor_split([root.classes.start], 1)  # [R, classes]
        lean = root_axis[..., None] * (lattice.class_axis[root.classes] - 0.5)
        cuts = torch.cat([below.expand(batch, -1, -1), (at_root + lean).log_softmax(2)], 2)
        return BandedGrammar(
            lattice,
            tables.wiring,
            start.where(tables.can_start, -torch.inf).log_softmax(1),
            stop.index_select(1, lattice.region_shape),
            cuts.mT.contiguous(),
            tables.parent,
            rules,
        )
