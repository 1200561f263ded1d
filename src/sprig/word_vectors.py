"""A vector for each word, from its meaning and its spelling, with no network to run."""

import zlib
from functools import lru_cache
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from sprig.pretrained import load_embeddings

LETTERS, INITIALS, PAIRS = 32, 32, 64
"""The widths of a spelling's parts."""
END = ""
"""The word that closes each caption."""


class WordVectors:
    """The meaning is the mean of a Hugging Face model's input embeddings for the word's pieces.

    The spelling counts its letters and their pairs, so that a typo stays near the word.
    """

    def __init__(self, name: str) -> None:
        self._tokenizer, table = load_embeddings(name)
        self._table = table - table.mean(0)
        self.width: int = self._table.shape[1] + LETTERS + INITIALS + PAIRS
        self.vector = lru_cache(maxsize=2**16)(self._vector)

    def vocabulary(self) -> list[str]:
        """The words of three letters or more that have a vector of their own."""
        words = self._tokenizer.get_vocab()
        return sorted(
            w for w in words if len(w) > 2 and w.isascii() and w.isalpha() and w.islower()
        )

    def is_legible(self, word: str) -> bool:
        """Signs are, since their spelling tells them apart."""
        unknown = getattr(self._tokenizer.model, "unk_token", None)
        return not word.isalpha() or unknown not in self._tokenizer.encode(word).tokens

    def _vector(self, word: str) -> NDArray[np.float16]:
        pieces = self._tokenizer.encode(word, add_special_tokens=False).ids
        meaning = self._table[pieces].sum(0)
        pairs = [zlib.crc32("".join(pair).encode()) % PAIRS for pair in pairwise(f" {word} ")]
        letters = [ord(letter) % LETTERS for letter in word]
        counts = zip((letters, letters[:1], pairs), (LETTERS, INITIALS, PAIRS), strict=True)
        spelling = np.concatenate([np.bincount(np.array(at, int), None, n) for at, n in counts])
        return np.concatenate([_unit(meaning), _unit(np.sqrt(spelling))]).astype(np.float16)


def _unit(vector: NDArray[np.floating]) -> NDArray[np.floating]:
    """With a mean square of 1, unless it is 0."""
    return vector / max(float(np.sqrt(np.mean(vector**2))), 1e-12)
