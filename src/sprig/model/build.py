"""A new model from its settings."""

from collections.abc import Mapping
from typing import Any

import torch

from sprig.errors import SprigError
from sprig.model.bind.config import BindConfig
from sprig.model.bind.model import BindModel
from sprig.model.config import ModelConfig
from sprig.model.memory import require_memory
from sprig.model.sprig import SprigModel
from sprig.model.v01.config import V01Config
from sprig.model.v01.model import V01Model

KINDS: dict[str, tuple[type[ModelConfig], type[SprigModel]]] = {
    V01Config.kind: (V01Config, V01Model),
    BindConfig.kind: (BindConfig, BindModel),
}


def model_outline(settings: Mapping[str, Any]) -> SprigModel:
    """The model with its tensors' shapes but no storage."""
    kind = settings.get("kind", V01Config.kind)
    if not isinstance(kind, str) or kind not in KINDS:
        raise SprigError(f"model.kind={kind!r} must be one of {', '.join(KINDS)}")
    config_type, model_type = KINDS[kind]
    config = config_type.from_dict(settings)
    with torch.device("meta"):
        return model_type(config)


def build_model(settings: Mapping[str, Any]) -> SprigModel:
    """An untrained model, drawn from torch's global generator."""
    outline = model_outline(settings)
    needed = sum(tensor.nbytes for tensor in outline.state_dict().values())
    require_memory(needed, torch.device("cpu"), "a model of this size")
    return type(outline)(outline.config)
