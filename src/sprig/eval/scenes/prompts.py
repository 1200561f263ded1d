"""Prompts about scenes: a fixed bank to look at, and the strict sets.

Each strict prompt is worded from a real scene, which must then pass it.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import NamedTuple

from sprig.data.scenes import Scene, captions, possible_tiers
from sprig.data.scenes.vocab import CELL, HELD_OUT
from sprig.eval.batches import Images
from sprig.eval.scenes import fresh_scene

PROMPT_GROUPS = {
    "single objects": (
        "a red circle",
        "a blue square",
        "a green triangle",
        "a yellow star",
        "a large striped orange diamond",
        "a large checkered purple rectangle",
        "a small cyan cross",
        "a large dotted magenta ring",
    ),
    "relations": (
        "a red circle to the left of a blue square",
        "a red circle to the right of a blue square",
        "a green circle above a yellow square",
        "a green circle below a yellow square",
        "a large orange star to the left of a small purple ring",
        "a small cyan triangle to the right of a large magenta cross",
        "a large striped blue diamond above a large red rectangle",
        "a large purple cross below a small orange circle",
    ),
    "counts": (
        "a scene with two shapes on a white background",
        "a scene with three shapes on a gray background",
        "a scene with five shapes on a black background",
    ),
    "containment": ("a large yellow circle inside a blue frame",),
    "sizes": ("a small purple square", "a large purple square"),
    "backgrounds": (
        "a large red diamond on a sky background",
        "a large cyan star on a black background",
    ),
    "held out": ("a blue triangle", "a red ring", "a green star", "a yellow cross"),
    "partial": ("a triangle", "a striped circle"),
    "CLEVR style": (
        "a large red metal cube to the left of a small blue rubber sphere",
        "a scene with four objects, including a green metal cylinder",
    ),
}

PROMPT_BANK = tuple(prompt for group in PROMPT_GROUPS.values() for prompt in group)


@dataclass(frozen=True)
class Request:
    """A caption and its meaning. An attribute that it does not name may take any value.

    `objects` has one mapping of named attributes per object. With `relation`, the first lies
    wholly left of ("V") or above ("H") the second. `frame` is the colour of a frame around them.
    """

    caption: str
    objects: Sequence[Mapping[str, str]]
    background: str | None = None
    relation: str | None = None
    frame: str | None = None


class Example(NamedTuple):
    """A prompt, and a real picture [H, W, 3] that satisfies it."""

    request: Request
    image: Images


Wording = Callable[[Random, Scene, list[str]], str]
"""A caption from a scene and the phrases for its objects."""


def _alone(rng: Random, scene: Scene, phrases: list[str]) -> str:
    return phrases[0]


def _on_background(rng: Random, scene: Scene, phrases: list[str]) -> str:
    return captions.on_background(phrases[0], scene.background)


def _related(rng: Random, scene: Scene, phrases: list[str]) -> str:
    forward, backward = captions.RELATIONS[str(scene.relation)]
    first, second = phrases
    return rng.choice((f"{first} {forward} {second}", f"{second} {backward} {first}"))


def _counted(rng: Random, scene: Scene, phrases: list[str]) -> str:
    return captions.counted_scene(len(phrases), scene.background)


def _listed(rng: Random, scene: Scene, phrases: list[str]) -> str:
    return rng.choice((captions.scene_with, captions.counted_list))(phrases)


def _framed(rng: Random, scene: Scene, phrases: list[str]) -> str:
    template = rng.choice((captions.inside_frame, captions.frame_containing))
    return template(phrases[0], str(scene.frame))


def _unseen_phrasing(index: int) -> Wording:
    return lambda rng, scene, phrases: captions.EVAL_PHRASINGS[index].format(phrases[0])


_BARE, _SIZED = ("color", "shape"), ("size", "color", "shape")


@dataclass(frozen=True)
class Category:
    """One strict gate: which scenes it draws, and what its prompts say about them.

    Prompts take `counts` (objects) in turn and name one of `names` at random. The first object
    has one of the `allowed` values of each attribute listed there.
    """

    title: str
    threshold: float
    wording: Wording = _alone
    names: Sequence[Sequence[str]] = (_BARE, _SIZED)
    counts: Sequence[int] = (1,)
    allowed: dict[str, Sequence[str]] = field(default_factory=dict)
    names_background: bool = False
    framed: bool = False
    held_out: bool = False

    def tier(self, count: int) -> int:
        return 3 if self.framed else min(count - 1, 2)

    def fits(self, canvas: tuple[int, int]) -> bool:
        most = max(self.counts)
        cells = (canvas[0] // CELL) * (canvas[1] // CELL)
        return most <= cells and self.tier(most) in possible_tiers(canvas)


CATEGORIES = {
    "object": Category("one object, no size word", 0.95, names=[_BARE]),
    "object_with_size": Category("one object, with a size word", 0.95, names=[_SIZED]),
    "size_small": Category("a small object", 0.95, names=[_SIZED], allowed={"size": ["small"]}),
    "size_large": Category("a large object", 0.95, names=[_SIZED], allowed={"size": ["large"]}),
    "background": Category("a named background", 0.95, _on_background, names_background=True),
    "held_out": Category("held-out combinations", 0.90, held_out=True),
    "relation": Category("two objects in a relation", 0.90, _related, counts=[2]),
    "texture": Category(
        "a named texture",
        0.85,
        names=[(*_BARE, "texture"), (*_SIZED, "texture")],
        allowed={"texture": ["striped", "checker", "dotted"]},
    ),
    "count": Category(
        "two to five shapes", 0.85, _counted, names=[()], counts=[2, 3, 4, 5], names_background=True
    ),
    "phrasing_image_shows": Category("“the image shows …”", 0.85, _unseen_phrasing(0)),
    "phrasing_there_is": Category("“there is … in the picture”", 0.85, _unseen_phrasing(1)),
    "containment": Category("inside a frame of a named colour", 0.80, _framed, framed=True),
    "list_3": Category("three listed objects", 0.80, _listed, counts=[3]),
    "list_4": Category("four listed objects", 0.70, _listed, counts=[4]),
    "list_5": Category("five listed objects", 0.60, _listed, counts=[5]),
}


def draw_examples(
    name: str, n: int, seed: int = 0, canvas: tuple[int, int] = (64, 64)
) -> list[Example]:
    """`n` prompts of a category that fits `canvas`."""
    category, rng = CATEGORIES[name], Random(f"strict {name} {seed}")
    drawn = []
    for index in range(n):
        scene = _draw_scene(rng, category, category.counts[index % len(category.counts)], canvas)
        keys = rng.choice(category.names)
        objects = [{key: obj[key] for key in keys} for obj in scene.objects]
        phrases = [captions.object_phrase({"shape": "shape"} | obj) for obj in objects]
        request = Request(
            category.wording(rng, scene, phrases),
            objects,
            scene.background if category.names_background else None,
            scene.relation if category.wording is _related else None,
            scene.frame,
        )
        drawn.append(Example(request, scene.image))
    return drawn


def _draw_scene(rng: Random, category: Category, count: int, canvas: tuple[int, int]) -> Scene:
    tier = category.tier(count)
    while True:
        scene = fresh_scene(rng, tier, canvas, category.held_out)
        first = scene.objects[0]
        if (
            len(scene.objects) == count
            and category.held_out == ((first["color"], first["shape"]) in HELD_OUT)
            and all(first[key] in values for key, values in category.allowed.items())
        ):
            return scene
