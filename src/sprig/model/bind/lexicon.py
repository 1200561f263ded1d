"""Names for stencils, patterns, inks and grounds, found by counting words in training captions.

A word *names* the options of a topic that it makes likelier, as "small" does half of the stencils.
The names only put readings into words. The caption network never sees them.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import accumulate, pairwise
from math import comb, log
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.special import xlogy

from sprig.model.bind.config import BindConfig
from sprig.words import split_words

STENCIL, PATTERN, INK, GROUND = range(4)
"""The topics."""
WORDS, LETTERS = 96, 32
LEAST_EVIDENCE = 12.0
"""Nats by which a word must predict its options, over all the captions that have it."""
MOST_LEAK = 0.5
"""A word must at least halve the chance of the options that it does not name."""
LEVEL = 0.35
"""An option must gain this much of what the others do: "hollow circle" makes no ring a circle."""
ALIKE = 0.4
"""Two words are synonyms if what both name is this share of what either does."""
SHADOW = 4.0
"""A word with this many times the evidence of a wider or a narrower one hides it."""
SURE = 0.85
"""A word describes a distribution if its options have this much of it."""


class Name(NamedTuple):
    word: str
    topic: int
    options: Tensor  # bool [the topic's size]
    place: float  # where it stands among a phrase's other names, on average


class Lexicon(nn.Module):
    """Rows are sorted by evidence, and the unused ones are zero."""

    spellings: Tensor  # uint8 [WORDS, LETTERS] UTF-8
    options: Tensor  # bool [WORDS, every topic's options]
    places: Tensor  # [WORDS]

    def __init__(self, config: BindConfig) -> None:
        super().__init__()
        sizes = config.stencils, config.patterns, config.inks, config.palette + 1
        self._topics = [slice(*span) for span in pairwise(accumulate(sizes, initial=0))]
        self.register_buffer("spellings", torch.zeros(WORDS, LETTERS, dtype=torch.uint8))
        self.register_buffer("options", torch.zeros(WORDS, sum(sizes), dtype=torch.bool))
        self.register_buffer("places", torch.zeros(WORDS))

    def names(self) -> list[Name]:
        every = self.options.to("cpu", copy=True)  # `_store` overwrites the buffer
        parts = [every[:, span] for span in self._topics]
        used = torch.stack([part.any(1) for part in parts], 1).nonzero().tolist()
        words, places = self.spellings.tolist(), self.places.tolist()
        words = [bytes(word).rstrip(b"\0").decode(errors="replace") for word in words]
        return [Name(words[row], topic, parts[topic][row], places[row]) for row, topic in used]

    def fit(self, captions: Sequence[str], shown: Sequence[Tensor], weights: Tensor) -> None:
        """`shown` has each picture's distribution over each topic, [n, size]; `weights` is [n].

        Earlier names stay where the captions offer none for those options.
        """
        texts = [split_words(caption) for caption in captions]
        rows = defaultdict(list)
        for row, text in enumerate(texts):
            for word in dict.fromkeys(text):
                if word.isalpha() and len(word.encode()) <= LETTERS:
                    rows[word].append(row)
        weighted = [part.double() * weights[:, None] for part in shown]
        usual = [part.sum(0) / part.sum() for part in weighted]
        found = []
        for word, own in rows.items():
            if len(own) > 2:
                tries = (
                    _named(part[own].sum(0), p) for part, p in zip(weighted, usual, strict=True)
                )
                topic, (evidence, options) = max(enumerate(tries), key=lambda each: each[1][0])
                if evidence > LEAST_EVIDENCE:
                    found.append((evidence, Name(word, topic, options, 0.0)))
        found.sort(key=lambda each: -each[0])
        new = _without_synonyms(_without_shadowed(found), usual)
        places = _places(texts, {name.word for name in new})
        new = [name._replace(place=places[name.word]) for name in new]
        self._store(_without_synonyms([*new, *self.names()], usual)[:WORDS])

    def _store(self, names: list[Name]) -> None:
        for buffer in self.buffers():
            buffer.zero_()
        for row, (word, topic, options, place) in enumerate(names):
            letters = list(word.encode())[:LETTERS]
            self.spellings[row, : len(letters)] = self.spellings.new_tensor(letters)
            self.options[row, self._topics[topic]] = options.to(self.options.device)
            self.places[row] = place


def phrase(names: Sequence[Name], chances: dict[int, Tensor]) -> str:
    """The names that hold of each topic's distribution, and that each say something new."""
    said = []
    for topic, chance in chances.items():
        left = torch.ones_like(chance, dtype=torch.bool)
        for name in names:
            if name.topic == topic and chance[name.options].sum() > SURE:
                if (left & ~name.options).any():
                    said.append(name)
                left = left & name.options
    return " ".join(name.word for name in sorted(said, key=lambda name: round(name.place)))


def _named(counts: Tensor, usual: Tensor) -> tuple[float, Tensor]:
    """The options that best explain a word's `counts` as one raised level, and the nats gained.

    evidence = n · KL(their share with the word ‖ their usual share) − log(the ways to choose them)
    """
    lift, order = (counts / counts.sum() / (usual + 1e-3)).sort(descending=True, stable=True)
    total = counts.sum()
    share, base = (x[order].cumsum(0).clamp(1e-9, 1 - 1e-9) for x in (counts / total, usual))
    gain = xlogy(share, share / base) + xlogy(1 - share, (1 - share) / (1 - base))
    gain = gain.where((1 - share < MOST_LEAK * (1 - base)) & (lift > LEVEL * share / base), 0.0)
    best = int(gain.argmax())
    return float(total * gain[best]) - log(comb(len(counts), best + 1)), order.argsort() <= best


def _without_shadowed(found: list[tuple[float, Name]]) -> list[Name]:
    """A rare word that splits a common one's options, or pools them, does so mostly by chance."""

    def nested(a: Name, b: Name) -> bool:
        return a.topic == b.topic and any((a.options & b.options).equal(x.options) for x in (a, b))

    return [
        name
        for evidence, name in found
        if not any(more > SHADOW * evidence and nested(name, other) for more, other in found)
    ]


def _without_synonyms(names: list[Name], usual: list[Tensor]) -> list[Name]:
    kept: list[Name] = []
    for name in names:
        mass = usual[name.topic] + 1e-4
        if not any(
            name.word == other.word
            or (
                name.topic == other.topic
                and mass[name.options & other.options].sum()
                > ALIKE * mass[name.options | other.options].sum()
            )
            for other in kept
        ):
            kept.append(name)
    return kept


def _places(texts: list[list[str]], words: set[str]) -> dict[str, float]:
    """For each word: how often a name stands just before it, less just after, as a share."""
    lean, seen = Counter[str](), Counter[str]()
    for first, second in (pair for text in texts for pair in pairwise(text)):
        if first in words and second in words:
            lean.update({first: -1, second: 1})
            seen.update((first, second))
    return {word: lean[word] / max(1, seen[word]) for word in words}
