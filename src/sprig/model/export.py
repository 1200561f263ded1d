"""Exports: a folder with a model's weights as safetensors, its settings as JSON, and a card."""

import json
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save
from torch import Tensor

from sprig.errors import SprigError
from sprig.files import PARTIAL, atomic_folder
from sprig.model.build import model_class
from sprig.model.card import CARD_FILE, model_card
from sprig.model.sprig import SprigModel
from sprig.model.v01 import release as v01

FORMAT = "sprig-export"
VERSION = 2
CONFIG_FILE = "config.json"
WEIGHTS_FILE = "model.safetensors"


def checksum(settings: Mapping[str, Any], tensors: Mapping[str, Tensor]) -> int:
    """CRC-32 of the settings and the values. Safetensors has no check of its own.

    The encoder's name is left out, so that it can be pointed at a local copy.
    """
    total = zlib.crc32(json.dumps({**settings, "encoder": None}, sort_keys=True).encode())
    for name in sorted(tensors):
        total = zlib.crc32(tensors[name].reshape(-1).view(torch.uint8).numpy().data, total)
    return total


def export_model(model: SprigModel, folder: str | Path, release: bool = False) -> Path:
    """Write the model to a new or empty folder; with `release`, in the format of v0.1."""
    folder = Path(folder)
    if folder.is_file() or any(not path.name.startswith(PARTIAL) for path in folder.glob("*")):
        raise SprigError(f"{folder} already exists: export to a new or empty folder")
    model_class(model.config.kind)  # a class that cannot be imported could never be loaded
    header: dict[str, Any] = {"format": FORMAT, "version": VERSION, "model": model.config.to_dict()}
    tensors, name = model.state_dict(), WEIGHTS_FILE
    if release:
        (header, tensors), name = v01.to_release(model), v01.WEIGHTS_FILE
    tensors = {key: tensor.cpu().contiguous() for key, tensor in tensors.items()}
    if not release:
        header["crc32"] = checksum(header["model"], tensors)
    with atomic_folder(folder, replace=False) as partial:
        (partial / name).write_bytes(save(tensors, metadata={"format": "pt"}))
        (partial / CONFIG_FILE).write_text(json.dumps(header, indent=2) + "\n")
        (partial / CARD_FILE).write_text(model_card(model, name), "utf-8")
    return folder
