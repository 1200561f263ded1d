"""Users' captions as embeddings, with a warning for whatever the encoder loses of them."""

import hashlib
import json
import warnings
from collections import ChainMap
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from weakref import WeakKeyDictionary

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import load, save
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from sprig.caption_limits import NO_ENCODER, caption_fault
from sprig.encoder import get_encoder
from sprig.errors import CaptionChanged, SprigError
from sprig.files import cached
from sprig.model.sprig import SprigModel

SLOTS = 256
VERSION = 2

Entry = dict[str, Tensor]
"""`emb` [tokens, D], and `lost`: whether the caption was cut, and whether it has unknown signs."""

_recalled: WeakKeyDictionary[SprigModel, dict[str, Entry]] = WeakKeyDictionary()
_supplied: WeakKeyDictionary[SprigModel, dict[str, Entry]] = WeakKeyDictionary()


def encode(model: SprigModel, captions: Sequence[str]) -> tuple[Tensor, Tensor]:
    """What `model.encode` gives."""
    check_captions(captions)
    if model.config.encoder == NO_ENCODER:
        for caption in filter(str.strip, captions):
            loss = "is not read, as this model was trained without captions"
            warnings.warn(CaptionChanged(caption, loss), stacklevel=3)
        return model.encode([""] * len(captions))
    known = ChainMap(_recalled.get(model, {}), _supplied.get(model, {}))
    entries = {caption: known[caption] for caption in captions if caption in known}
    if new := sorted(set(captions) - entries.keys()):
        entries |= zip(new, _embed(model, new), strict=True)
    for caption, entry in entries.items():
        losses = f"is cut at {model.config.max_tokens} tokens", "has signs that the encoder lacks"
        for loss, happened in zip(losses, entry["lost"].tolist(), strict=True):
            if happened:
                warnings.warn(CaptionChanged(caption, loss), stacklevel=3)
    rows = [entries[caption]["emb"] for caption in captions]
    lengths = torch.tensor([len(row) for row in rows], dtype=torch.int32)
    return pad_sequence(rows, batch_first=True).to(model.device), lengths.to(model.device)


def recall(model: SprigModel, captions: Sequence[str]) -> None:
    """Keep these captions' embeddings on disk, so that the next command need not start T5.

    Starting it is half the time of a short command. The cache has a fixed number of slots.
    """
    check_captions(captions)
    config = model.config
    if config.encoder == NO_ENCODER:
        return
    if Path(config.encoder).exists() or len(captions) > SLOTS:  # a folder's weights may change
        return
    about = [VERSION, config.encoder, config.emb_dim, config.max_tokens, model.device.type]
    for caption in captions:
        key = json.dumps([about, caption])
        slot = hashlib.sha256(key.encode()).digest()[0] % SLOTS
        entry = cached(f"captions/{slot}.st", partial(_entry_bytes, model, caption), key)
        _recalled.setdefault(model, {})[caption] = load(entry)


def supply(model: SprigModel, caption: str, emb: NDArray[np.float16] | None) -> None:
    """Use a dataset's embedding [tokens, D] of `caption` while it is among the latest few."""
    if emb is not None:
        latest = _supplied.setdefault(model, {})
        latest.pop(caption, None)
        latest[caption] = {"emb": torch.tensor(emb), "lost": torch.zeros(2, dtype=torch.bool)}
        if len(latest) > SLOTS:
            del latest[next(iter(latest))]


def _entry_bytes(model: SprigModel, caption: str) -> bytes:
    return save(_embed(model, [caption])[0])


def _embed(model: SprigModel, captions: list[str]) -> list[Entry]:
    config = model.config
    encoder = get_encoder(config.encoder, config.max_tokens, model.device, config.emb_dim)
    emb, emb_len = (part.cpu() for part in encoder(captions))
    lost = torch.tensor([encoder.truncated(captions), encoder.illegible(captions)]).T.contiguous()
    return [{"emb": emb[i, :n], "lost": lost[i]} for i, n in enumerate(emb_len.tolist())]


def check_captions(captions: Sequence[str]) -> None:
    for caption in captions:
        if fault := caption_fault(caption):
            raise SprigError(f"a caption {fault}")
