"""Keeps what evaluation can make again, for as long as its settings, code and libraries stay."""

import hashlib
import json
import os
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, TypeAdapter
from safetensors import torch as safetensors
from torch import Tensor

from sprig.eval.progress import announce
from sprig.eval.score import Scores
from sprig.files import cached

PACKAGE = Path(__file__).parents[1]
LIBRARIES = ("torch", "numpy", "numba", "scipy", "scikit-learn", "scikit-image", "pillow")
FITTING = ("data/scenes", "eval", "kernels")
"""The folders that fitted tensors depend on. They are slow to make, and outlast a model's edit."""

_SCORES = TypeAdapter(Scores, config=ConfigDict(ser_json_inf_nan="constants"))


def code_digest(*folders: Path) -> str:
    """Of the Python and YAML files under `folders`, and of the numerical libraries' versions."""
    digest = hashlib.sha256(json.dumps([version(name) for name in LIBRARIES]).encode())
    for top in folders:
        walk = os.walk(top, followlinks=True)  # in a checkout, the kernels are behind a link
        for file in sorted(Path(folder, name) for folder, _, names in walk for name in names):
            if file.suffix in (".py", ".yaml"):
                digest.update(os.fsencode(file.relative_to(top)) + b"\0" + file.read_bytes())
    return digest.hexdigest()


def settings_digest(settings: Any) -> str:
    text = json.dumps(settings, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def cached_tensors(
    name: str, settings: Any, make: Callable[[], dict[str, Tensor]]
) -> dict[str, Tensor]:
    code = code_digest(*(PACKAGE / folder for folder in FITTING))
    return safetensors.load(_cached(name, settings, code, lambda: safetensors.save(make())))


def cached_scores(name: str, settings: Any, make: Callable[[], Scores]) -> Scores:
    contents = _cached(name, settings, code_digest(PACKAGE), lambda: _SCORES.dump_json(make()))
    return _SCORES.validate_json(contents)


def _cached(name: str, settings: Any, code: str, make: Callable[[], bytes]) -> bytes:
    def announced() -> bytes:
        announce(f"  making {name}, which is not in the cache")
        return make()

    return cached(f"eval/{name}-{settings_digest(settings)}", announced, code)
