"""How people type: articles, spacing, case, typos and stray words."""

import re
from collections.abc import Container, Sequence
from random import Random
from string import ascii_lowercase

from sprig.data.scenes import vocab
from sprig.data.scenes.paraphrase.frames import word_classes

TYPO_SHARE, STRAY_SHARE, DROP_SHARE, JOINED_SHARE, HYPHEN_SHARE = 0.14, 0.06, 0.08, 0.1, 0.03
"""Of captions."""
DROPPABLE = {"a", "the", "is", "to", "me", "that", "it", "you", "i"}
CASES = (str, str, str, str.capitalize, str.capitalize, str.upper, str.title)


def typed(text: str, rng: Random, vocabulary: Sequence[str], known: Container[str]) -> str:
    """A typo never makes another word that is `known`, which would change the meaning."""
    words = [word for word in text.split(" ") if word]
    if not words:
        return ""
    for at in range(len(words) - 1):
        if words[at] == "a" and words[at + 1][0] in "aeiou" and rng.random() < 0.85:
            words[at] = "an"
    if rng.random() < DROP_SHARE:
        words = [word for word in words if word not in DROPPABLE or rng.random() < 0.5] or words
    if rng.random() < TYPO_SHARE:
        # The words that matter get most of the practice.
        weights = [4 if word in word_classes() else 1 for word in words]
        for at in set(rng.choices(range(len(words)), weights, k=1 + len(words) // 8)):
            typo = _misspelt(words[at], rng)
            words[at] = words[at] if typo in known or typo in word_classes() else typo
    if vocabulary and len(words) > 6 and rng.random() < STRAY_SHARE:
        at = rng.randrange(1, len(words))
        if words[at] in DROPPABLE:
            words.insert(at, rng.choice(vocabulary))
    if rng.random() < JOINED_SHARE and len(words) > 1:
        at = rng.randrange(1, len(words))
        if words[at - 1] in vocab.COLORS and words[at].removesuffix("s") in vocab.SHAPES:
            words[at - 1 : at + 1] = [words[at - 1] + words[at]]
    if rng.random() < HYPHEN_SHARE and len(words) < 8 and all(map(str.isalpha, words)):
        words = [rng.choice("-.").join(words)]
    text = re.sub(r" (?=[,.;:!?)\]\n])|(?<=[(\[\n]) ", "", " ".join(words))
    return rng.choice(CASES)(text.replace("'", "") if rng.random() < 0.2 else text)


def _misspelt(word: str, rng: Random) -> str:
    if len(word) < 3 or not word.isalpha():
        return word
    at, letter = rng.randrange(1, len(word)), rng.choice(ascii_lowercase)
    head, tail = word[:at], word[at:]
    swapped = head[:-1] + tail[0] + head[-1] + tail[1:]
    slips = [swapped, swapped, head + tail[0] * rng.randint(1, 2) + tail]
    if len(word) > 3:
        slips += [head + tail[1:], head + tail[1:], head + letter + tail]
    if len(word) > 4:
        slips.append(head + letter + tail[1:])
    return rng.choice(slips)
