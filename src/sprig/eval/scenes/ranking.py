"""Whether a scene's own caption gives it a higher likelihood than wrong captions do."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice, zip_longest
from random import Random
from typing import TYPE_CHECKING

import numpy as np

from sprig.data.scenes import Scene, vocab
from sprig.data.scenes.captions import NUMBERS, with_article
from sprig.eval.batches import Canvas
from sprig.eval.likelihood import captioned_bpd
from sprig.eval.scenes import split_scenes
from sprig.eval.score import Floats, Score, share

if TYPE_CHECKING:
    from sprig.model.sprig import SprigModel

RIVALS = 7

_WORD_CLASSES = (
    tuple(vocab.COLORS),
    vocab.SHAPES,
    tuple(vocab.SIZES),
    tuple(filter(None, vocab.TEXTURE_WORDS.values())),
    tuple(vocab.BACKGROUNDS),
    ("left", "right"),
    ("above", "below"),
    NUMBERS[2:6],
)
_SWAPS = {word: [w for w in words if w != word] for words in _WORD_CLASSES for word in words}


@dataclass(frozen=True)
class Contest:
    """A scene's own caption against its rivals. A tie counts against it."""

    scene: Scene
    rank: int
    best_rival: str
    margin_bits: float


def near_misses(caption: str, rng: Random) -> list[str]:
    """Up to `RIVALS` captions with one word changed, spread over as many words as possible."""
    words, by_word = caption.split(), []
    for at, word in enumerate(words):
        bare = word.rstrip(",")
        # Another number in front of the same list would contradict itself, not the picture.
        if bare not in _SWAPS or words[at + 1 : at + 2] == ["shapes:"]:
            continue
        swaps = rng.sample(_SWAPS[bare], len(_SWAPS[bare]))
        texts = [" ".join([*words[:at], word.replace(bare, s), *words[at + 1 :]]) for s in swaps]
        by_word.append([text for text in texts if not _names_held_out(text)])
    rng.shuffle(by_word)
    chosen = islice(filter(None, chain(*zip_longest(*by_word))), RIVALS)
    return [re.sub(r"\ban? (\w+)", lambda found: with_article(found[1]), text) for text in chosen]


def _names_held_out(caption: str) -> bool:
    return any(f"{color} {shape}" in caption for color, shape in vocab.HELD_OUT)


def near_miss_contests(model: "SprigModel", n: int, seed: int = 0) -> list[Contest]:
    scenes, rng = _fully_captioned(n, model.config.canvas), Random(f"near misses {seed}")
    return _hold(model, scenes, [near_misses(scene.caption, rng) for scene in scenes])


def other_scene_contests(model: "SprigModel", n: int) -> list[Contest]:
    """The model card's version: the rivals are the captions of the next seven scenes."""
    scenes = list(islice(split_scenes("test", model.config.canvas), n + 8 * RIVALS))
    rivals = [
        [other.caption for other in scenes[at:] if other.caption != scene.caption][:RIVALS]
        for at, scene in enumerate(scenes[:n])
    ]
    return _hold(model, scenes[:n], rivals)


def wins(contests: Sequence[Contest]) -> Score:
    ranks = np.array([contest.rank for contest in contests])
    return replace(share(ranks == 1), details={"mean_rank": float(ranks.mean())})


def _fully_captioned(n: int, canvas: Canvas) -> list[Scene]:
    """A partial caption could still be true with a word changed."""
    return list(islice((s for s in split_scenes("test", canvas) if not s.record["partial"]), n))


def _hold(model: "SprigModel", scenes: list[Scene], rivals: list[list[str]]) -> list[Contest]:
    fields = [[scene.caption, *others] for scene, others in zip(scenes, rivals, strict=True)]
    images = [scene.image for scene, field in zip(scenes, fields, strict=True) for _ in field]
    bpd = captioned_bpd(model, images, list(chain(*fields)), "ranking captions")
    parts = np.split(bpd, np.cumsum([len(field) for field in fields])[:-1])
    contests = []
    for scene, others, part in zip(scenes, rivals, parts, strict=True):
        margins = (part[1:] - part[0]) * scene.image.size
        rank = 1 + int((~(margins > 0)).sum())
        contests.append(Contest(scene, rank, others[margins.argmin()], float(margins.min())))
    return contests


def scene_bpd(model: "SprigModel", scenes: Sequence[Scene]) -> Floats:
    return captioned_bpd(model, [s.image for s in scenes], [s.caption for s in scenes])
