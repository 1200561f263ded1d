"""Sentence frames, and those that no training caption may have.

They are the frames of `benchmarks/prompts`. Training knows them only by their digests.
"""

import json
import re
from collections.abc import Iterable
from functools import cache
from hashlib import blake2b
from pathlib import Path

from sprig.data.scenes import vocab
from sprig.data.scenes.paraphrase.templates import load_rules, spelled_out
from sprig.words import split_words

HELD_OUT = Path(__file__).with_name("held_out_frames.json")
ARTICLES = {"a", "an", "the"}

CLASSES = {
    "NUMBER": [f"number_{count}" for count in (1, 2, 3, 4, 5, "many")],
    "GROUND": list(vocab.BACKGROUNDS),
    "TEXTURE": list(vocab.TEXTURES),
    "SIZE": list(vocab.SIZES),
    "COLOR": list(vocab.COLORS),
    "SHAPE": list(vocab.SHAPES),
}


def plural(noun: str) -> str:
    """The ending goes at a ~, or else last. A noun with ~~ has none."""
    head, _, tail = noun.partition("~")
    if tail.startswith("~"):
        return singular(noun)
    if re.search("[^aeiou]y$", head):
        return f"{head[:-1]}ies{tail}"
    return f"{head}{'es' if head.endswith(('s', 'x', 'ch', 'sh')) else 's'}{tail}"


def singular(noun: str) -> str:
    return noun.replace("~", "")


@cache
def word_classes() -> dict[str, str]:
    """The class of each word that by itself names a number, an attribute or a shape."""
    classes: dict[str, str] = {}
    for name, rules in CLASSES.items():
        for phrase in (p.strip() for rule in rules for p in spelled_out(load_rules()[rule])):
            forms = {singular(phrase), plural(phrase)} if name == "SHAPE" else {phrase}
            classes |= {form: name for form in forms if form.isalnum()}
    return classes


def frame_of(prompt: str) -> str:
    """Its words and inner signs in lower case, with those of `word_classes` abstracted."""
    classes = word_classes()
    words = [classes.get(word, "a" if word == "an" else word) for word in split_words(prompt)]
    return " ".join(words).rstrip(" .!?")


def digest(frame: str) -> str:
    return blake2b(frame.encode(), digest_size=6).hexdigest()


def digests_of(prompts: Iterable[str]) -> list[str]:
    """Of their frames, but for bare ones such as "a COLOR SHAPE", which no training can avoid."""
    frames = {f for f in map(frame_of, prompts) if set(f.split()) - ARTICLES - CLASSES.keys()}
    return sorted(map(digest, frames))


@cache
def held_out_digests() -> frozenset[str]:
    return frozenset(json.loads(HELD_OUT.read_text(encoding="utf-8")))
