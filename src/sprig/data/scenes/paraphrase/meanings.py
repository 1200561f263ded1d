"""Scenes in which objects repeat or share an attribute, and what a caption may say of a scene."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from random import Random
from typing import Any, Self

from sprig.data.scenes import vocab
from sprig.data.scenes.generator import Scene, random_object
from sprig.data.scenes.layout import leaves
from sprig.data.scenes.render import render
from sprig.data.scenes.vocab import Record

ATTRIBUTES = ("size", "texture", "color", "shape")
VARIATIONS = {"distinct": 0.45, "repeats": 0.35, "shape": 0.13, "color": 0.07}
PLAIN_SHARE = 0.55
"""Of the generator's objects, made solid: people seldom ask for a texture."""


@dataclass(frozen=True)
class Group:
    """Objects that one phrase names. Each field is the name of a rule, or None if it is unsaid."""

    count: int
    shape: str
    color: str | None = None
    size: str | None = None
    texture: str | None = None

    def without(self, *keys: str) -> Self:
        unsaid: dict[str, Any] = dict.fromkeys(keys)
        return replace(self, **unsaid)


@dataclass(frozen=True)
class Meaning:
    """With a `relation`, the first of two groups is left of ("V") or above ("H") the second."""

    groups: Sequence[Group]
    background: str | None = None
    relation: str | None = None
    frame: str | None = None


def varied(scene: Scene, rng: Random) -> Scene:
    """The scene's layout with objects that may be alike, which the generator's never are.

    If its root cut has one kind of object on each side, that cut is its `relation`.
    """
    variation = rng.choices(list(VARIATIONS), list(VARIATIONS.values()))[0]
    looks = [{key: obj[key] for key in ATTRIBUTES} for obj in scene.objects]
    for look in looks:
        if rng.random() < PLAIN_SHARE:
            look["texture"] = "solid"
    tree, relation = scene.record["tree"], scene.relation
    low = {leaf["obj"] for leaf in leaves(tree["children"][0])} - {None} if scene.tier else set()
    if variation == "repeats" and scene.tier == 2:
        if scene.background and 0 < len(low) < len(looks) and rng.random() < 0.6:
            looks, relation = [looks[at not in low] for at in range(len(looks))], tree["axis"]
        else:
            kinds = looks[: rng.choice((1, 1, 2, 2, 3))]
            looks = [rng.choice(kinds) for _ in looks]
    elif variation == "repeats" and rng.random() < 0.6:
        looks = [looks[0]] * len(looks)
    elif variation in ("shape", "color"):
        shared = [look | {variation: looks[0][variation]} for look in looks]
        if not any((look["color"], look["shape"]) in vocab.HELD_OUT for look in shared):
            looks = shared
    objects = [
        _object(rng, look, old["cell"], scene.tier == 0)
        for look, old in zip(looks, scene.objects, strict=True)
    ]
    record = scene.record | {"objects": objects}
    return replace(scene, image=render(record), record=record, relation=relation)


def _object(rng: Random, look: Record, cell: list[int], centred: bool) -> Record:
    while True:
        obj = random_object(rng, look["color"], look["shape"], cell, centred)
        if obj["size"] == look["size"]:
            return obj | look


def meaning_of(scene: Scene, rng: Random) -> Meaning:
    """Every object, with some of its attributes, and perhaps the ground and the relation."""
    odds = {"color": 0.95 if rng.random() < 0.82 else 0.05, "size": rng.choice((0, 0, 0.5, 1))}
    relation = scene.relation if rng.random() < 0.75 else None
    objects = rng.sample(scene.objects, len(scene.objects))
    if relation:
        objects.sort(key=lambda obj: obj["cell"]["VH".index(relation)])
    merge, nameless = rng.random() < 0.93, rng.random() < 0.03
    said: dict[tuple[str, ...], Group] = {}
    groups: list[Group] = []
    for obj in objects:
        look = tuple(obj[key] for key in ATTRIBUTES)
        if look not in said:
            named = {key: obj[key] for key, chance in odds.items() if rng.random() < chance}
            if rng.random() < (0.04 if obj["texture"] == "solid" else 0.98):
                named["texture"] = obj["texture"]
            said[look] = Group(1, "shape" if nameless else obj["shape"], **named)
        group = said[look]
        like = [at for at, other in enumerate(groups) if replace(other, count=1) == group]
        if like and (len(objects) > 2 if relation else merge):
            groups[like[0]] = replace(group, count=groups[like[0]].count + 1)
        else:
            groups.append(group)
    background = scene.background if rng.random() < 0.2 else None
    return Meaning(groups, background, relation if len(groups) == 2 else None, scene.frame)
