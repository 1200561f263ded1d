"""Keeps what evaluation can make again, under a name that changes with its settings and code."""

import hashlib
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from pydantic import ConfigDict, TypeAdapter, ValidationError
from safetensors import SafetensorError
from safetensors import torch as safetensors
from torch import Tensor

from sprig.eval.progress import announce
from sprig.eval.score import Scores
from sprig.files import atomic_file, cache_dir

_PACKAGE = Path(__file__).parents[1]
_SCORES = TypeAdapter(Scores, config=ConfigDict(ser_json_inf_nan="constants"))


def cache_path(name: str, settings: Any, sources: Sequence[str]) -> Path:
    """`sources` are patterns for the package's files that the result depends on."""
    digest = hashlib.sha256(json.dumps([settings, torch.__version__], sort_keys=True).encode())
    for pattern in ("data/scenes/*.py", *sources):
        for file in sorted(_PACKAGE.glob(pattern)):
            digest.update(file.read_bytes())
    return cache_dir() / "eval" / f"{name}-{digest.hexdigest()[:16]}"


def cached_tensors(path: Path, make: Callable[[], dict[str, Tensor]]) -> dict[str, Tensor]:
    file = path.with_suffix(".safetensors")
    return _cached(file, lambda: safetensors.save(make()), safetensors.load)


def cached_scores(path: Path, make: Callable[[], Scores]) -> Scores:
    file = path.with_suffix(".json")
    return _cached(file, lambda: _SCORES.dump_json(make()), _SCORES.validate_json)


def _cached(file: Path, make: Callable[[], bytes], read: Callable[[bytes], Any]) -> Any:
    if file.exists():
        try:
            return read(file.read_bytes())
        except (SafetensorError, ValidationError):
            announce(f"  {file} is damaged")
    announce(f"  making {file.name}, once")
    contents = make()
    with atomic_file(file) as temporary:
        temporary.write_bytes(contents)
    return read(contents)
