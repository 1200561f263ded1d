"""The frozen caption encoder, and a stand-in for benchmarks that needs no download."""

import re
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import pad

from sprig.caption_limits import NO_ENCODER, WORDS, caption_fault
from sprig.errors import SprigError
from sprig.kernels.linear import Linear
from sprig.pretrained import load_pretrained
from sprig.word_vectors import END, WordVectors
from sprig.words import split_words

# Per forward pass: (tokens, padding tokens). A CPU pays for every padded token and a GPU for
# every pass, so a CPU runs many tight passes and a GPU a few loose ones.
CPU_PASS, GPU_PASS = (1024, 64), (16384, 512)


class CaptionEncoder(ABC):
    """Captions to one vector per token, special tokens included, cut at `max_tokens`."""

    width: int
    unknown: int | None = None

    def __init__(self, name: str, max_tokens: int, device: str) -> None:
        self.name, self.max_tokens, self.device = name, max_tokens, torch.device(device)

    @abstractmethod
    def _token_ids(self, captions: list[str], limit: int) -> list[list[Any]]: ...

    @abstractmethod
    def _embed_rows(self, rows: list[list[Any]]) -> Tensor:
        """Rows of tokens, the longest last, to f16 [B,L,D] with zeros for padding."""

    def __call__(self, captions: Sequence[str]) -> tuple[Tensor, Tensor]:
        """f16 [B,L,D], zero past each caption's end, and i32 [B] lengths, with no host sync."""
        distinct, lengths, passes = self._encode(captions)
        length = max(lengths)
        padded = [pad(hidden, (0, 0, 0, length - hidden.shape[1])) for hidden in passes]
        rows = torch.tensor([distinct[caption] for caption in captions])
        emb_len = torch.tensor(lengths, dtype=torch.int32)[rows]
        return torch.cat(padded)[self._moved(rows)], self._moved(emb_len)

    def arrays(self, captions: Sequence[str]) -> list[NDArray[np.float16]]:
        """One f16 [length,D] on the host for each caption."""
        distinct, lengths, passes = self._encode(captions)
        rows = [row for hidden in passes for row in hidden.cpu().numpy()]
        return [rows[distinct[caption]][: lengths[distinct[caption]]] for caption in captions]

    def truncated(self, captions: Sequence[str]) -> list[bool]:
        """Which captions lose their end to the token limit."""
        ids = self._token_ids(_checked(captions), self.max_tokens + 1)
        return [len(row) > self.max_tokens for row in ids]

    def vocabulary(self) -> list[str]:
        """Words that it knows whole, if it can list them."""
        return []

    def illegible(self, captions: Sequence[str]) -> list[bool]:
        """Which captions have characters that the vocabulary lacks, as T5's lacks Chinese."""
        return [self.unknown in row for row in self._token_ids(_checked(captions), self.max_tokens)]

    @torch.no_grad()
    def _encode(self, captions: Sequence[str]) -> tuple[dict[str, int], list[int], list[Tensor]]:
        """Each distinct caption's row, the rows' lengths, and the rows in passes of [n,L,D]."""
        texts = sorted(set(_checked(captions)))
        ids = dict(zip(texts, self._token_ids(texts, self.max_tokens), strict=True))
        texts.sort(key=lambda text: len(ids[text]))
        lengths, passes = [len(ids[text]) for text in texts], []
        for group in _groups(lengths, *(CPU_PASS if self.device.type == "cpu" else GPU_PASS)):
            passes.append(self._embed_rows([ids[texts[i]] for i in group]))
        return {text: row for row, text in enumerate(texts)}, lengths, passes

    def _moved(self, tensor: Tensor) -> Tensor:
        return tensor.to(self.device, non_blocking=True)


class WordEncoder(CaptionEncoder):
    """`words:NAME`: each word's own vector, whatever its case and its neighbours."""

    def __init__(self, name: str, max_tokens: int, device: str) -> None:
        super().__init__(name, max_tokens, device)
        self._vectors = WordVectors(name.removeprefix(WORDS))
        self.width = self._vectors.width

    def vocabulary(self) -> list[str]:
        return self._vectors.vocabulary()

    def illegible(self, captions: Sequence[str]) -> list[bool]:
        rows = self._token_ids(_checked(captions), self.max_tokens)
        return [not all(map(self._vectors.is_legible, row)) for row in rows]

    def _token_ids(self, captions: list[str], limit: int) -> list[list[str]]:
        return [[*split_words(caption)[: limit - 1], END] for caption in captions]

    def _embed_rows(self, rows: list[list[str]]) -> Tensor:
        emb = np.zeros((len(rows), len(rows[-1]), self.width), np.float16)
        for vectors, row in zip(emb, rows, strict=True):
            vectors[: len(row)] = [self._vectors.vector(word) for word in row]
        return self._moved(torch.from_numpy(emb))


class _NumberedEncoder(CaptionEncoder):
    """One whose tokens are whole numbers."""

    @abstractmethod
    def _embed(self, ids: Tensor) -> Tensor:
        """[B,L] token ids, -1 for padding, to [B,L,D]."""

    def _embed_rows(self, rows: list[list[int]]) -> Tensor:
        padded = [row + [-1] * (len(rows[-1]) - len(row)) for row in rows]
        tokens = self._moved(torch.from_numpy(np.array(padded, np.int64)))
        return self._embed(tokens).half().masked_fill(tokens[..., None] < 0, 0)


class PretrainedEncoder(_NumberedEncoder):
    """The last hidden state of a Hugging Face text model, or of a model's text encoder."""

    def __init__(self, name: str, max_tokens: int, device: str) -> None:
        super().__init__(name, max_tokens, device)
        self._tokenizer, network = load_pretrained(name)
        self._network = network.to(self.device).eval().requires_grad_(False)
        tokenizer, config = self._tokenizer, network.config
        config.use_cache = False
        self._is_t5 = config.model_type == "t5"
        positions = getattr(config, "max_position_embeddings", None) or tokenizer.model_max_length
        if (
            not self._is_t5
            and max_tokens > (most := min(positions, tokenizer.model_max_length)) > 0
        ):
            raise SprigError(f"max_tokens is {max_tokens}, but {name} takes at most {most}")
        # GPT-2 adds no token of its own, and its one special token also stands for "unknown".
        self._empty = [tokenizer.eos_token_id or 0]
        if tokenizer.unk_token_id != tokenizer.eos_token_id:
            self.unknown = tokenizer.unk_token_id
        if self.device.type == "cpu":
            for layer in network.modules():
                if type(layer) is nn.Linear:
                    layer.__class__ = Linear
        self.width = config.d_model if self._is_t5 else self._tried_width()

    def _tried_width(self) -> int:
        try:
            return self.arrays(["a red circle"])[0].shape[1]
        except (TypeError, ValueError, AttributeError, IndexError) as error:
            raise SprigError(
                f"{self.name} does not give a vector for each token: {error}"
            ) from error

    def _token_ids(self, captions: list[str], limit: int) -> list[list[int]]:
        rows = self._tokenizer(captions, truncation=True, max_length=limit)["input_ids"]
        return [row or self._empty for row in rows]

    def _embed(self, ids: Tensor) -> Tensor:
        mask = (ids >= 0).long()
        if self._is_t5:
            # Given a [B,L] mask, Transformers would stop the GPU to see whether anything is masked.
            mask = torch.where(ids < 0, torch.finfo(torch.float32).min, 0.0)[:, None, None]
        return self._network(input_ids=ids.clamp(min=0), attention_mask=mask).last_hidden_state


class SyntheticEncoder(_NumberedEncoder):
    """`synthetic-D`: a fixed random vector of width D per word, plus one per position."""

    WORDS = 4096

    def __init__(self, name: str, max_tokens: int, device: str) -> None:
        super().__init__(name, max_tokens, device)
        self.width = int(name.removeprefix("synthetic-"))
        generator = torch.Generator().manual_seed(0)
        table = 0.2 * torch.randn(self.WORDS + max_tokens, self.width, generator=generator)
        self._words, self._positions = table.to(self.device).split([self.WORDS, max_tokens])

    def _token_ids(self, captions: list[str], limit: int) -> list[list[int]]:
        split = (re.findall(r"\w+|\S", caption)[: limit - 1] for caption in captions)
        return [[zlib.crc32(word.encode()) % self.WORDS for word in row] + [0] for row in split]

    def _embed(self, ids: Tensor) -> Tensor:
        return self._words[ids] + 0.5 * self._positions[: ids.shape[1]]


def get_encoder(
    name: str, max_tokens: int = 64, device: str | torch.device = "cpu", width: int | None = None
) -> CaptionEncoder:
    """The encoder of a model hub name or a folder, loaded once per process and device.

    An encoder whose vectors are not `width` wide is refused. `synthetic` takes any width.
    """
    name = "synthetic-1" if name == NO_ENCODER else name  # its one value is never read
    name = f"synthetic-{width or 768}" if name == "synthetic" else name
    encoder = _cached_encoder(name, max_tokens, str(device))
    if width not in (None, encoder.width):
        raise SprigError(f"emb_dim is {width}, but {name} gives vectors of width {encoder.width}")
    return encoder


@cache
def _cached_encoder(name: str, max_tokens: int, device: str) -> CaptionEncoder:
    if name.startswith(WORDS):
        return WordEncoder(name, max_tokens, device)
    kind = SyntheticEncoder if re.fullmatch(r"synthetic-[1-9]\d*", name) else PretrainedEncoder
    return kind(name, max_tokens, device)


def _checked(captions: Sequence[str]) -> list[str]:
    if isinstance(captions, str) or not captions or not all(isinstance(c, str) for c in captions):
        raise SprigError("captions must be a non-empty list of strings")
    if fault := next(filter(None, map(caption_fault, captions)), None):
        raise SprigError(f"a caption {fault}")
    return list(captions)


def _groups(lengths: list[int], tokens: int, padding: int) -> Iterator[range]:
    """Runs of the rising `lengths` that stay within both limits once padded."""
    start = used = 0
    for i, length in enumerate(lengths):
        padded = (i - start) * length
        if i > start and (padded + length > tokens or padded - used > padding):
            yield range(start, i)
            start, used = i, 0
        used += length
    yield range(start, len(lengths))
