"""The file format of the published v0.1: its tensor names and its `config.json`."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from sprig.errors import SprigError
from sprig.model.sprig import SprigModel
from sprig.model.v01.config import V01Config
from sprig.model.v01.model import V01Model

WEIGHTS_FILE = "sprig-v0.1.safetensors"

_OUR_NAMES = {
    "gmt": "rules",
    "E_N": "symbols",
    "e_k": "components",
    "V": "low_child",
    "W": "high_child",
    "P_T": "texel_prior",
    "term_bias": "stop_bias",
    "W_u": "rule_out",
    "mlp_h": "stop_symbol",
    "mlp_g": "stop_region",
    "phi_mlp": "light_seed",
    "phi_deconv1": "light_up",
    "phi_deconv2": "light_out",
    "E_T": "texels",
}
_OUR_SETTINGS = {
    "S": "symbols",
    "R": "rank",
    "T_v": "texels",
    "d": "width",
    "n_heads": "heads",
    "canvas": "canvas",
    "grid": "grid",
    "emb_dim": "emb_dim",
    "L_max": "max_tokens",
}
# τ divides these tensors' outputs, and a release is always read at τ = 1.
_DIVIDED_BY_TAU = tuple(
    f"rules.{name}"
    for name in (
        *("rule_out", "low_child", "high_child", "texel_prior"),
        *("cut_out", "stop_symbol.2", "stop_bias"),
    )
)


def our_name(name: str) -> str:
    return ".".join(_OUR_NAMES.get(part, part) for part in name.split("."))


def their_name(name: str) -> str:
    theirs = {ours: original for original, ours in _OUR_NAMES.items()}
    return ".".join(theirs.get(part, part) for part in name.split("."))


def is_release(header: Mapping[str, Any]) -> bool:
    return header.get("architecture") == "SPRIG" and header.get("version") == "0.1"


def settings_from_release(header: Mapping[str, Any]) -> dict[str, Any]:
    sizes = header["model"]
    settings = {ours: sizes[theirs] for theirs, ours in _OUR_SETTINGS.items() if theirs in sizes}
    return settings | {"encoder": header.get("caption_encoder", V01Config.encoder)}


def state_from_release(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    state = {our_name(name): tensor for name, tensor in tensors.items()}
    return state | {"tau": torch.tensor(1.0), "eta": torch.tensor(0.0)}


def to_release(model: SprigModel) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """The `config.json` and the tensors of a release."""
    if not isinstance(model, V01Model):
        raise SprigError(f"the v0.1 release format cannot hold a {model.config.kind} model")
    config = model.config
    for name in ("leaf", "blocks", "atlas_width"):
        if getattr(config, name) != (fixed := getattr(V01Config, name)):
            raise SprigError(f"the v0.1 release format needs model.{name}={fixed}")
    if config.canvas[0] != config.canvas[1]:
        raise SprigError("the v0.1 release format needs a square canvas")
    sizes = {theirs: getattr(config, ours) for theirs, ours in _OUR_SETTINGS.items()}
    header = {
        "architecture": "SPRIG",
        "version": "0.1",
        "weights_file": WEIGHTS_FILE,
        "caption_encoder": config.encoder,
        "canvas_px": config.canvas[0],
        "grid_px": config.grid,
        "model": sizes | {"canvas": config.canvas[0], "leaf_chunk": 8},
    }
    tensors = {
        their_name(name): tensor / model.tau if name.startswith(_DIVIDED_BY_TAU) else tensor
        for name, tensor in model.state_dict().items()
    }
    return header, tensors | {"tau": torch.tensor(1.0), "eta": torch.tensor(0.0)}
