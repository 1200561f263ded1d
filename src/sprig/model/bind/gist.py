"""A picture's *gist*: all of its likelihood that a caption can change, from one inside pass.

Below the root, a caption only reweights each slot's figure and each state's ground, and the rules
treat all slots alike. So with everything but the caption network frozen,

    p(x | c) ≈ Σ over the root's cuts and rules:  p(start, rule, cut | c) · below[cut, rule's kind]
               · Σ over ways to give each side's objects to its slots:  Π gain(object, slot | c)
               · Π over states:  gain(its ground | c)

where `below` is the inside score under a neutral caption, and a gain is a likelihood ratio against
that caption. It leaves out parses with other objects or grounds than the likeliest one has.
"""

from functools import cache
from itertools import permutations
from typing import NamedTuple

import torch
from torch import Tensor

from sprig.grammar.base import Grammar, Inside, Nodes
from sprig.grammar.derive import derive
from sprig.model.bind.symbols import PALETTES, Inventory, State
from sprig.model.bind.texels import FIRST_FIGURE, GroundedTexels
from sprig.model.patches import Observed

TINY = 1e-300


class Gist(NamedTuple):
    """Of B pictures. A gain is Σ p(option | caption) · what is stored here for that option."""

    below: Tensor  # [B, root cuts, kinds] log inside score, for one order of the slots
    is_low: Tensor  # bool [B, root cuts, slots] whether an object lies before the cut
    present: Tensor  # bool [B, slots]
    objects: Tensor  # [B, slots, stencils + patterns + inks]
    grounds: Tensor  # [B, palettes, palette + 1]


@torch.no_grad()
def find_gists(
    image: Tensor,
    grammar: Grammar,
    texels: GroundedTexels,
    inventory: Inventory,
    sizes: tuple[int, int, int],
) -> Gist:
    """`grammar` and `texels` are neutral: under them, each slot takes any figure alike."""
    lattice, count, slots = grammar.lattice, len(image), inventory.holds.shape[1]
    observed = Observed(lattice, image, None)
    evidence = texels.evidence(observed)
    inside = grammar.inside(evidence.by_symbol())
    forest = derive(grammar, torch.arange(count, device=image.device), None, inside)
    leaves = forest.leaves
    held = leaves.take(inventory.holder[leaves.symbol] > 0)
    where = held.owner, inventory.holder[held.symbol] - 1

    present = image.new_zeros(count, slots, dtype=torch.bool)
    present[where] = True
    objects = grammar.start.new_ones(count, slots, sum(sizes))
    posterior = attribute_marginals(evidence.joint(held)[:, FIRST_FIGURE:], sizes)
    objects[where] = torch.cat([part * part.shape[1] for part in posterior], 1).to(objects)
    is_low = present.new_zeros(count, slots, lattice.shapes[-1].fan)
    is_low[where] = _is_low(observed, held)

    # With one ground, zones and an enclosure would explain nothing that open ground does not.
    grounds, mixed = _grounds(observed, texels, leaves, inventory)
    state = inventory.state[leaves.symbol]
    used = present.new_zeros(count, len(State))
    used[leaves.owner, state.where(mixed[leaves.owner], State.OPEN)] = True
    return Gist(
        _below(grammar, inside, inventory, present.sum(1), used).to(objects),
        is_low.mT,
        present,
        objects,
        grounds.to(objects),
    )


def attribute_marginals(scores: Tensor, sizes: tuple[int, int, int]) -> list[Tensor]:
    """Log-weights of figures [n, figures] -> p(stencil), p(pattern) and p(ink), [n, size] each."""
    joint = scores.softmax(1).unflatten(1, sizes)
    return [joint.sum(others) for others in ((2, 3), (1, 3), (1, 2))]


def _is_low(observed: Observed, held: Nodes) -> Tensor:
    """Whether the middle of each leaf's ink is in the low child of each root cut, [n, cuts]."""
    lattice = observed.lattice
    nth = held.region - lattice.leaf_shapes[-1].regions.start
    ink = observed.patches[-1].take((held.owner, nth)).inked.float()
    profiles = torch.stack([ink.sum(1), ink.sum(2)], 1)  # [n, x and y, side]
    offset = profiles @ (0.5 + torch.arange(lattice.leaf).to(ink)) / profiles.sum(2).clamp(min=1)
    middle = lattice.rects[held.region, :2] + offset
    low = lattice.rects[lattice.children(lattice.shapes[-1])[0][0]]
    return (middle[:, None] < low[:, 2:]).all(2)


def _grounds(
    observed: Observed, texels: GroundedTexels, leaves: Nodes, inventory: Inventory
) -> tuple[Tensor, Tensor]:
    """The gains of each palette's commonest ground, and whether a picture has several grounds."""
    count = len(observed.image)
    colours = torch.cat([part.ground for part in observed.patches], 1)[leaves.owner, leaves.region]
    mixed = colours.new_zeros(count, dtype=torch.bool)
    commonest = colours.new_full((count, PALETTES), -1)
    palette = inventory.state[leaves.symbol] % PALETTES
    for row in range(count):
        own = leaves.owner == row
        mixed[row] = len(colours[own].unique()) > 1
        which = palette[own] * mixed[row]
        for index in which.unique().tolist():
            commonest[row, index] = colours[own][which == index].mode().values
    scores = texels.ground.components(commonest.clamp(min=0))
    neutral = (scores + texels.palettes[:, :PALETTES]).logsumexp(2, keepdim=True)
    return (scores - neutral).exp().where(commonest[..., None] >= 0, 1.0), mixed


def _below(
    grammar: Grammar, inside: Inside, inventory: Inventory, load: Tensor, used: Tensor
) -> Tensor:
    """log inside(low) · inside(high) / (low's slots! · high's slots!): [B, cuts, kinds].

    It is -inf for the kinds that give another `load` [B] of objects, or other states than `used`.
    """
    lattice, count = grammar.lattice, len(load)
    rules = inventory.root_rules
    one_each = rules.new_zeros(len(inventory.kinds)).scatter_reduce(
        0, inventory.kind[rules], rules, "amax"
    )
    owner = torch.arange(count, device=load.device)[:, None]
    total = -(inventory.loads + 1).double().lgamma().sum(0)
    for regions, child in zip(
        lattice.children(lattice.shapes[-1]), inventory.children, strict=True
    ):
        pairs = (x.flatten() for x in torch.broadcast_tensors(owner, regions))
        scores = grammar.symbol_scores(inside, *pairs).unflatten(0, (count, -1))
        total = total + scores[..., child[one_each]]
    state = inventory.state[inventory.children[:, one_each]].amax(0)  # one for each family
    zoned = used[:, State.FIRST_ZONE] | used[:, State.SECOND_ZONE]
    wanted = torch.where(used[:, State.OPEN], State.OPEN, State.ENCLOSURE)
    fits = state == wanted.where(~zoned, State.SECOND_ZONE)[:, None]
    fits &= inventory.loads.sum(0) == load[:, None]
    return total.where(fits[:, None], -torch.inf)


def gist_log_prob(
    gist: Gist, root: Tensor, figures: list[Tensor], palettes: Tensor, inventory: Inventory
) -> Tensor:
    """About log p(picture | caption), float64 [B], from the caption's log-probabilities.

    Those are `root` [B, cuts, root rules], `figures` [B, slots, size] for each attribute, and
    `palettes` [B, palettes, palette + 1].
    """
    slots, rules = gist.present.shape[1], inventory.root_rules
    parts = gist.objects.double().split([part.shape[2] for part in figures], 2)
    gains = torch.stack([p.double().exp() @ x.mT for p, x in zip(figures, parts, strict=True)])
    both = gist.present[:, :, None] & gist.present[:, None]
    # [B, slot, object]. A slot that the picture lacks takes the absent object of its own number.
    gains = gains.prod(0).where(both, torch.eye(slots).to(gains))

    orders, slot = _orders(slots, root.device), torch.arange(slots, device=root.device)
    each = gains[:, slot, orders].prod(2)[:, None]  # [B, 1, orders]
    # The slots that each order puts before each cut, as bits: [B, cuts, orders]
    low = (gist.is_low.to(gains) @ (2.0 ** orders.argsort(1)).T.to(gains)).long()
    by_low = each.new_zeros(*low.shape[:2], 2**slots).scatter_add(2, low, each.expand_as(low))
    sent_low = (inventory.holds[inventory.children[0, rules]] * 2**slot).sum(1)
    scores = (by_low + TINY).log()[..., sent_low] + gist.below[..., inventory.kind[rules]] + root
    grounds = (palettes.double().exp() * gist.grounds).sum(2)
    return scores.flatten(1).logsumexp(1) + (grounds + TINY).log().sum(1)


@cache
def _orders(slots: int, device: torch.device) -> Tensor:
    """[slots!, slots]: each slot's object."""
    return torch.tensor(list(permutations(range(slots))), device=device)
