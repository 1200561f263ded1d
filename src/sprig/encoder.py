"""The frozen T5 caption encoder, and a stand-in for benchmarks that needs no T5."""

import re
import sys
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import pad

from sprig.errors import SprigError
from sprig.validation import caption_fault

# Per forward pass: (tokens, padding tokens). A CPU pays for every padded token and a GPU for
# every pass, so a CPU runs many tight passes and a GPU a few loose ones.
CPU_PASS, GPU_PASS = (1024, 64), (16384, 16384)


class CaptionEncoder(ABC):
    """Captions to one vector per token, end token included, cut at `max_tokens`."""

    width: int
    unknown: int | None = None

    def __init__(self, name: str, max_tokens: int, device: str) -> None:
        self.name, self.max_tokens, self.device = name, max_tokens, torch.device(device)

    @abstractmethod
    def _token_ids(self, captions: list[str], limit: int) -> list[list[int]]: ...

    @abstractmethod
    def _embed(self, ids: Tensor) -> Tensor:
        """[B,L] token ids, -1 for padding, to [B,L,D]."""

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
            rows = [ids[texts[i]] + [-1] * (lengths[group[-1]] - lengths[i]) for i in group]
            tokens = self._moved(torch.from_numpy(np.array(rows, np.int64)))
            passes.append(self._embed(tokens).half().masked_fill(tokens[..., None] < 0, 0))
        return {text: row for row, text in enumerate(texts)}, lengths, passes

    def _moved(self, tensor: Tensor) -> Tensor:
        return tensor.to(self.device, non_blocking=True)


class _OneDnnLinear(nn.Linear):
    """The same fp32 product through oneDNN: torch's default, MKL, leaves AVX-512 idle on AMD."""

    def forward(self, input: Tensor) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise(input, self.weight, self.bias, "none", [], "")


class T5Encoder(CaptionEncoder):
    """T5's last hidden state."""

    def __init__(self, name: str, max_tokens: int, device: str) -> None:
        super().__init__(name, max_tokens, device)
        self._tokenizer, network = _load(name)
        self._network = network.to(self.device).eval().requires_grad_(False)
        self.width, self.unknown = network.config.d_model, self._tokenizer.unk_token_id
        if self.device.type == "cpu" and torch.backends.mkldnn.is_available():
            for layer in network.modules():
                if type(layer) is nn.Linear:
                    layer.__class__ = _OneDnnLinear

    def _token_ids(self, captions: list[str], limit: int) -> list[list[int]]:
        return self._tokenizer(captions, truncation=True, max_length=limit)["input_ids"]

    def _embed(self, ids: Tensor) -> Tensor:
        # Given a [B,L] mask, Transformers would stop the GPU to see whether anything is masked.
        mask = torch.where(ids < 0, torch.finfo(torch.float32).min, 0.0)[:, None, None]
        return self._network(input_ids=ids.clamp(min=0), attention_mask=mask).last_hidden_state


class SyntheticEncoder(CaptionEncoder):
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
    name = f"synthetic-{width or 768}" if name == "synthetic" else name
    encoder = _cached_encoder(name, max_tokens, str(device))
    if width not in (None, encoder.width):
        raise SprigError(f"emb_dim is {width}, but {name} gives vectors of width {encoder.width}")
    return encoder


@cache
def _cached_encoder(name: str, max_tokens: int, device: str) -> CaptionEncoder:
    kind = SyntheticEncoder if re.fullmatch(r"synthetic-[1-9]\d*", name) else T5Encoder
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


@contextmanager
def _checkout_last() -> Iterator[None]:
    """Transformers imports a package named `kernels`, which our checkout's folder would hide."""
    order = list(sys.path)
    sys.path.sort(key=lambda entry: Path(entry, "kernels/dispatch.py").exists())
    try:
        yield
    finally:
        sys.path[:] = order


def _load(name: str) -> tuple[Any, Any]:
    with _checkout_last():
        from transformers import T5Config, T5EncoderModel, T5Tokenizer
        from transformers.utils import logging

    def read(local: bool) -> tuple[Any, Any]:
        settings, _ = T5Config.get_config_dict(name, local_files_only=local)
        if settings and settings.get("model_type") != "t5":
            raise SprigError(f"the caption encoder must be a T5 model, and {name} is not")
        network = T5EncoderModel.from_pretrained(
            name, local_files_only=local, use_safetensors=True, dtype=torch.float32
        )
        return T5Tokenizer.from_pretrained(name, local_files_only=local), network

    # The unused decoder weights would be listed on every load.
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    # Loading on first use must not shift a training run's random stream.
    with torch.random.fork_rng(devices=[]):
        try:
            return read(local=True)
        except OSError:
            logging.enable_progress_bar()  # not cached yet, so this is a download worth showing
        try:
            return read(local=False)
        except OSError as error:
            reason = str(error).splitlines()[0]
            raise SprigError(f"cannot load the caption encoder {name}: {reason}") from error
