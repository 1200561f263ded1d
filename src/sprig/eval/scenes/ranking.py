"""Rivals for a scene's caption: near misses, and other scenes' captions."""

import re
from itertools import chain, islice, zip_longest
from random import Random
from typing import TYPE_CHECKING

from sprig.data.scenes import Scene, vocab
from sprig.data.scenes.captions import NUMBERS, with_article
from sprig.eval.batches import Canvas
from sprig.eval.ranking import RIVALS, Contest, rank_captions
from sprig.eval.scenes import split_scenes

if TYPE_CHECKING:
    from sprig.model.sprig import SprigModel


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
    return rank_captions(model, scenes, [near_misses(scene.caption, rng) for scene in scenes])


def other_scene_contests(model: "SprigModel", n: int) -> list[Contest]:
    """As published: the rivals are the captions of the next seven scenes."""
    scenes = list(islice(split_scenes("test", model.config.canvas), n + 8 * RIVALS))
    rivals = [
        [other.caption for other in scenes[at:] if other.caption != scene.caption][:RIVALS]
        for at, scene in enumerate(scenes[:n])
    ]
    return rank_captions(model, scenes[:n], rivals)


def _fully_captioned(n: int, canvas: Canvas) -> list[Scene]:
    """A partial caption could still be true with a word changed."""
    return list(islice((s for s in split_scenes("test", canvas) if not s.record["partial"]), n))
