"""Saying what a caption will draw: names from training pictures, and a reading in those names."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from sprig.model.bind.gist import attribute_marginals
from sprig.model.bind.ground import corner_colours
from sprig.model.bind.lexicon import GROUND, INK, PATTERN, STENCIL, Name, phrase
from sprig.model.bind.reader import CaptionLogits
from sprig.model.bind.symbols import State, get_inventory
from sprig.model.patches import Patches, pack
from sprig.model.reading import Cause, Reading

if TYPE_CHECKING:
    from sprig.model.bind.model import BindModel

ENOUGH_PICTURES = 2048
PLAUSIBLE, LIKELY = 0.1, 0.75
RELATIONS = ("left of", "above")  # by the cut's axis


@torch.no_grad()
def learn_names(model: BindModel, image: Tensor, captions: Sequence[str]) -> None:
    """From the pictures with the fewest objects, where it is plainest what a word is about."""
    objects = [each for part in image.split(64) for each in _objects(model, part.to(model.device))]
    counts = torch.tensor([len(each.ground) for each in objects])
    rows = [row for row in counts.argsort(stable=True).tolist() if counts[row] and captions[row]]
    shown, kept = [], []
    for part in torch.tensor(rows[:ENOUGH_PICTURES], dtype=torch.long).split(64) if rows else ():
        leaves = Patches(*map(torch.cat, zip(*(objects[row] for row in part), strict=True)))
        found = torch.cat(
            attribute_marginals(model.figures.log_prob(leaves), model.figures.sizes), 1
        )
        for row, own in zip(part.tolist(), found.split(counts[part].tolist()), strict=True):
            if own.isfinite().all():  # or else no stencil fits one of them
                shown.append(own.mean(0).cpu())
                kept.append(row)
    if kept:
        corners = corner_colours(pack(image[kept])).to(model.device)
        grounds = model.ground.components(corners.mode(1).values).softmax(1).cpu()
        topics = [*torch.stack(shown).split(model.figures.sizes, 1), grounds]
        weights = (counts[kept].min() / counts[kept]).double() ** 2
        model.lexicon.fit([captions[row] for row in kept], topics, weights)


def _objects(model: BindModel, image: Tensor) -> list[Patches]:
    """For each picture, one leaf around each different thing that could be a figure."""
    codes, lattice = pack(image), model.lattice
    leaves = Patches.cut(codes, torch.ones_like(codes).bool(), lattice, lattice.leaf_shapes[-1])
    inks = (leaves.codes * leaves.inked).sum((2, 3)).where(leaves.could_be_figure, -1).tolist()
    firsts = [sorted({ink: at for at, ink in enumerate(row) if ink >= 0}.values()) for row in inks]
    rows = zip(map(Patches, *leaves), firsts, strict=True)
    return [own.take(torch.tensor(at, dtype=torch.long)) for own, at in rows]


@torch.no_grad()
def reading_of(model: BindModel, read: CaptionLogits, refuses: bool) -> Reading:
    """Of one caption. It tells what the grammar's own probabilities make all but sure."""
    names, inventory = model.lexicon.names(), get_inventory(model.config)
    root = model.rules.at_root(read.steering, model.lattice)[0].exp().cpu()  # [cuts, root rules]
    start = inventory.parent[inventory.root_rules]
    by_count = torch.zeros(model.config.slots + 1).index_add(
        0, inventory.load[start], root.sum(0).float()
    )
    count = int(by_count.argmax())
    priors = [prior[0].exp().cpu() for prior in model.attribute_priors(read.attributes)]
    slots = [object_words(names, *(prior[slot] for prior in priors)) for slot in range(count)]

    plausible = (by_count > PLAUSIBLE).nonzero()[:, 0].tolist()
    if by_count[count] < LIKELY and len(plausible) > 1 and len(set(slots)) == 1:
        text = f"{plausible[0]} to {plausible[-1]} × {slots[0]}"
    else:
        text = _relation(model, root, slots) or _listing(slots) or "no objects"
    palettes = model.ground.weights(read.grounds)[0].exp().cpu()
    if root[:, inventory.state[start] == State.ENCLOSURE].sum() > LIKELY:
        text += " ".join([", in a frame", *_wall(model, names, palettes[State.WALL])])
    if ground := phrase(names, {GROUND: palettes[State.OPEN]}):
        text += f", on {ground}"
    refusal = _refusal(read.causes[0], model.config.slots, by_count) if refuses else None
    return Reading(text, refusal, _repertoire(names, model.config.slots))


def object_words(names: list[Name], stencil: Tensor, pattern: Tensor, ink: Tensor) -> str:
    words = phrase(names, {STENCIL: stencil, PATTERN: pattern, INK: ink})
    # A name that leaves many stencils open, as a size does, is no noun.
    has_noun = phrase(names, {STENCIL: stencil}) and stencil.max() > 0.3
    return words if has_noun else f"{words} object".strip()


def _listing(slots: Iterable[str]) -> str:
    return " + ".join(f"{count} × {words}" for words, count in Counter(slots).items())


def _relation(model: BindModel, root: Tensor, slots: list[str]) -> str | None:
    """What the root's cut parts, if that is nearly always the same."""
    inventory, lattice = get_inventory(model.config), model.lattice
    axes = lattice.class_axis[lattice.shapes[-1].classes].cpu()
    by_axis = root.new_zeros(2, root.shape[1]).index_add(0, axes, root)
    chances: dict[str, float] = defaultdict(float)
    for axis, rule in (by_axis > 0.01).nonzero().tolist():
        low, high = inventory.holds[inventory.children[:, inventory.root_rules[rule]]].tolist()
        if any(low) and any(high) and sum(low) + sum(high) == len(slots):
            first, second = (
                _listing(words for words, held in zip(slots, side, strict=False) if held)
                for side in (low, high)
            )
            chances[f"{first}, {RELATIONS[axis]} {second}"] += float(by_axis[axis, rule])
    return next((text for text, chance in chances.items() if chance > LIKELY), None)


def _wall(model: BindModel, names: list[Name], palette: Tensor) -> list[str]:
    """A wall's colour goes by the name of the nearest ink."""
    inks = model.figures.inks.colours
    nearest = torch.cdist(model.ground.means, inks).argmin(1).cpu()
    words = phrase(names, {INK: palette.new_zeros(len(inks)).index_add(0, nearest, palette[:-1])})
    return ["of", words] if words else []


def _refusal(logits: Tensor, slots: int, by_count: Tensor) -> str | None:
    chances = logits.softmax(0)
    if chances[Cause.NONE] > 0.5:
        return "no object that the model knows" if by_count[0] > 0.5 else None
    return {
        Cause.OBJECT: "an object that the model cannot draw",
        Cause.ATTRIBUTE: "a colour, texture or background that the model cannot draw",
        Cause.ABSENCE: "an absence, and the model draws what is named, and always something",
        Cause.NESTING: "objects that overlap or lie in one another",
        Cause.COUNT: f"more than {slots} objects",
    }[Cause(1 + int(chances[1:].argmax()))]


def _repertoire(names: list[Name], slots: int) -> str:
    titles = {STENCIL: "Outlines", PATTERN: "Textures", INK: "Colours", GROUND: "Backgrounds"}
    ordered = sorted(names, key=lambda name: (name.topic, name.place < 0, name.word))
    topics = (
        f"{titles[topic]}: {', '.join(name.word for name in own)}."
        for topic, own in groupby(ordered, key=lambda name: name.topic)
    )
    return " ".join([f"The model draws up to {slots} objects.", *topics])
