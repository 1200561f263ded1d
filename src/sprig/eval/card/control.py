"""Prompt control as the model card measures it: minimal pairs and held-out combinations.

A pair is scored on the samples of its changed prompt; size and relations use both prompts.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from random import Random

import numpy as np

from sprig.data.scenes.captions import RELATIONS, object_phrase
from sprig.data.scenes.generator import random_object
from sprig.data.scenes.render import render
from sprig.data.scenes.vocab import CELL, HELD_OUT
from sprig.eval.card.blobs import find_blobs
from sprig.eval.card.probe import Probe
from sprig.eval.judge.verdict import Request
from sprig.eval.painters import Painter
from sprig.eval.requests import Example, Images
from sprig.eval.scenes import Canvas, fresh_scene
from sprig.eval.score import UNIT, Score, Scores, mean, share


def _object(color: str, shape: str) -> dict[str, str]:
    return {"color": color, "shape": shape}


def _single(color: str, shape: str, **more: str) -> Request:
    obj = _object(color, shape) | more
    return Request(object_phrase(obj), [obj])


def _both_ways(one: dict[str, str], other: dict[str, str], axis: str) -> list[Request]:
    return [
        Request(f"{object_phrase(one)} {words} {object_phrase(other)}", order, relation=axis)
        for words, order in zip(RELATIONS[axis], ([one, other], [other, one]), strict=True)
    ]


NEW_COLORS = [
    _single("blue", "circle"),
    _single("purple", "square"),
    _single("cyan", "diamond"),
    _single("magenta", "ring"),
]
NEW_SHAPE = _single("red", "square")
SMALL, LARGE = (_single("purple", "square", size=size) for size in ("small", "large"))
UNSEEN = [_single(*pair) for pair in HELD_OUT]
RELATED = [
    *_both_ways(_object("red", "circle"), _object("blue", "square"), "V"),
    *_both_ways(_object("green", "circle"), _object("yellow", "square"), "H"),
]


def control_scores(paint: Painter, probe: Probe, n: int, seed: int, canvas: Canvas) -> Scores:
    """The card's sample metrics, from `n` pictures per prompt."""
    # A canvas under two cells on a side has no room for one of the relations.
    related = RELATED if min(canvas) >= 2 * CELL else []
    requests = [*NEW_COLORS, NEW_SHAPE, SMALL, LARGE, *UNSEEN, *related]
    rng = Random(f"card {seed}")
    images = paint([_example(rng, ask, canvas) for ask in requests for _ in range(n)], seed)
    rows = np.split(images, len(requests))
    drawn = {ask.caption: row for ask, row in zip(requests, rows, strict=True)}

    small, large = ([_largest_area(image) for image in drawn[r.caption]] for r in (SMALL, LARGE))
    size_binds = bool(np.median(large) > np.median(small))
    pairs = {r.caption: [_has_color(image, r) for image in drawn[r.caption]] for r in NEW_COLORS}
    named = probe.name(drawn[NEW_SHAPE.caption])
    pairs[NEW_SHAPE.caption] = [name["shape"] == NEW_SHAPE.objects[0]["shape"] for name in named]
    pairs[LARGE.caption] = [size_binds] * n
    scores = {
        "attribute_control": replace(
            mean(np.mean(list(pairs.values()), axis=0), UNIT),
            details={caption: float(np.mean(hits)) for caption, hits in pairs.items()},
        ),
        "size_attribute": Score(float(size_binds), None, n),
        "held_out_combinations": share(
            [[name == r.objects[0] for name in probe.name(drawn[r.caption])] for r in UNSEEN]
        ),
    }
    if related:
        hits = [[_in_order(image, r) for image in drawn[r.caption]] for r in related]
        scores["relation_accuracy"] = share(hits)
    return scores


def _has_color(image: Images, request: Request) -> bool:
    return any(blob.color == request.objects[0]["color"] for blob in find_blobs(image))


def _largest_area(image: Images) -> int:
    return max((blob.area for blob in find_blobs(image)), default=0)


def _in_order(image: Images, request: Request) -> bool:
    largest = {blob.color: blob for blob in reversed(find_blobs(image))}
    first, second = (largest.get(obj["color"]) for obj in request.objects)
    if first is None or second is None:
        return False
    return first.x < second.x if request.relation == "V" else first.y < second.y


def _example(rng: Random, request: Request, canvas: Canvas) -> Example:
    """A real scene's layout, with the requested objects put in its cells."""
    tier = len(request.objects) - 1
    while (scene := fresh_scene(rng, tier, canvas)).relation != request.relation:
        pass
    objects = [
        _matching(rng, wanted, old["cell"], centred=tier == 0)
        for wanted, old in zip(request.objects, scene.objects, strict=True)
    ]
    return Example(request, render(scene.record | {"objects": objects}))


def _matching(
    rng: Random, wanted: Mapping[str, str], cell: Sequence[int], centred: bool
) -> dict[str, object]:
    while True:
        obj = random_object(rng, wanted["color"], wanted["shape"], list(cell), centred)
        if wanted.items() <= obj.items():
            return obj
