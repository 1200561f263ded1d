"""Prompt control as it was published: minimal pairs and held-out combinations.

A pair is scored on the samples of its changed prompt; size and relations use both prompts.
Colours are those of blobs that stand out from the border's colour, each named by its median.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from random import Random
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from skimage.color import rgb2lab

from sprig.data.scenes.captions import RELATIONS, object_phrase
from sprig.data.scenes.generator import random_object
from sprig.data.scenes.render import render
from sprig.data.scenes.vocab import CELL, COLORS, HELD_OUT
from sprig.eval.batches import Canvas, Images
from sprig.eval.scenes import fresh_scene
from sprig.eval.scenes.prompts import Example, Request
from sprig.eval.scenes.published.classifier import ObjectClassifier
from sprig.eval.scenes.strict import Painter
from sprig.eval.score import UNIT, Score, Scores, mean, share

CONTRAST = 40
MIN_AREA = 12

_ANCHORS = rgb2lab(np.array(list(COLORS.values())) / 255)


class Blob(NamedTuple):
    color: str
    area: int
    x: float
    y: float


def find_blobs(image: Images) -> list[Blob]:
    """The 4-connected blobs of `image` [H, W, 3], largest first."""
    border = np.concatenate([image[0], image[-1], image[1:-1, 0], image[1:-1, -1]])
    colours, counts = np.unique(border, axis=0, return_counts=True)
    stands_out = np.abs(image - colours[counts.argmax()].astype(int)).max(-1) > CONTRAST
    labels, _ = ndimage.label(stands_out)
    blobs = []
    for label in 1 + np.flatnonzero(np.bincount(labels.ravel())[1:] >= MIN_AREA):
        y, x = np.nonzero(labels == label)
        lab = rgb2lab(np.median(image[y, x], axis=0) / 255)
        name = list(COLORS)[((_ANCHORS - lab) ** 2).sum(1).argmin()]
        blobs.append(Blob(name, len(y), x.mean(), y.mean()))
    return sorted(blobs, key=lambda blob: -blob.area)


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


def control_scores(
    paint: Painter, classifier: ObjectClassifier, n: int, seed: int, canvas: Canvas
) -> Scores:
    """The published sample metrics, from `n` pictures per prompt."""
    # A canvas under two cells on a side has no room for one of the relations.
    related = RELATED if min(canvas) >= 2 * CELL else []
    requests = [*NEW_COLORS, NEW_SHAPE, SMALL, LARGE, *UNSEEN, *related]
    rng = Random(f"minimal pairs {seed}")
    images = paint([_example(rng, ask, canvas) for ask in requests for _ in range(n)], seed)
    rows = np.split(images, len(requests))
    drawn = {ask.caption: row for ask, row in zip(requests, rows, strict=True)}

    small, large = ([_largest_area(image) for image in drawn[r.caption]] for r in (SMALL, LARGE))
    size_binds = bool(np.median(large) > np.median(small))
    pairs = {r.caption: [_has_color(image, r) for image in drawn[r.caption]] for r in NEW_COLORS}
    named = classifier.name(drawn[NEW_SHAPE.caption])
    pairs[NEW_SHAPE.caption] = [name["shape"] == NEW_SHAPE.objects[0]["shape"] for name in named]
    pairs[LARGE.caption] = [size_binds] * n
    scores = {
        "attribute_control": replace(
            mean(np.mean(list(pairs.values()), axis=0), UNIT),
            details={caption: float(np.mean(hits)) for caption, hits in pairs.items()},
        ),
        "size_attribute": Score(float(size_binds), None, n),
        "held_out_combinations": share(
            [[name == r.objects[0] for name in classifier.name(drawn[r.caption])] for r in UNSEEN]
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
