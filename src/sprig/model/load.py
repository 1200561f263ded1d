"""Opening a model: the shipped one, an export, a run, a checkpoint, a release or a Hub id."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load
from torch import Tensor

from sprig.errors import SprigError
from sprig.model import export
from sprig.model.build import model_to_fill
from sprig.model.checkpoint import read_weights
from sprig.model.hub import Repository
from sprig.model.sprig import SprigModel
from sprig.model.v01 import release

SHIPPED = Path(__file__).parent.parent / "weights" / "bind64"
MAX_CONFIG_BYTES = 2**20


def load_sprig(
    path: str | Path | None = None,
    config: str | Path | None = None,
    *,
    weights: str = "ema",
    device: str | torch.device = "cpu",
) -> SprigModel:
    """A model ready for inference; call `requires_grad_()` on it to train it further.

    `path` may be OWNER/NAME on the Hugging Face Hub. `config` is for a safetensors file whose
    `config.json` is not beside it. `weights` chooses a checkpoint's "ema" or "raw" weights, or a
    run's "best".
    """
    device = _checked_device(device)
    path = SHIPPED if path is None else _found(path)
    if path.suffix.lower() == ".ckpt" or (path / "checkpoints").is_dir():
        settings, state = read_weights(path, weights)
    elif weights != "ema":
        raise SprigError(f"{path} holds one set of weights; only a checkpoint has {weights!r} ones")
    else:
        settings, state = _read_export(path, None if config is None else Path(config))
    return _assemble(path, settings, state).to(device).eval().requires_grad_(False)


def _found(name: str | Path) -> Path:
    """What is on the disk comes first."""
    if (path := Path(name).expanduser()).exists():
        return path
    if (repository := Repository.named(name)) is None:
        raise SprigError(f"{path}: no such file or folder")
    header = _read_header(repository.fetch(export.CONFIG_FILE))
    return repository.fetch(_weights_file(header))


def _weights_file(header: dict[str, Any]) -> str:
    return release.WEIGHTS_FILE if release.is_release(header) else export.WEIGHTS_FILE


def _checked_device(name: str | torch.device) -> torch.device:
    try:
        device = torch.device(name)
    except RuntimeError as error:
        raise SprigError(f"{name!r} is not a device: use cpu, cuda or cuda:N") from error
    present = device.type == "cuda" and (device.index or 0) < torch.cuda.device_count()
    if device.type != "cpu" and not present:
        raise SprigError(f"cannot use {device}: SPRIG needs the CPU or a CUDA GPU that is present")
    return device


def _read_header(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise SprigError(f"{path.parent} has no {path.name} and no checkpoints, so it is no model")
    if path.stat().st_size > MAX_CONFIG_BYTES:
        raise SprigError(f"{path} is too large to be a model's config")
    try:
        header = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise SprigError(f"{path} is not valid JSON: {error}") from error
    if not isinstance(header, dict) or not isinstance(header.get("model"), dict):
        raise SprigError(f"{path} is not the config of a SPRIG model")
    if not release.is_release(header):
        if header.get("format") != export.FORMAT:
            raise SprigError(f"{path} is not the config of a SPRIG model")
        if (version := header.get("version")) not in range(1, export.VERSION + 1):
            raise SprigError(
                f"{path} has format version {version!r:.20}; this SPRIG reads 1 to {export.VERSION}"
            )
    return header


def _read_export(path: Path, config: Path | None) -> tuple[dict[str, Any], dict[str, Tensor]]:
    header = _read_header(config or (path if path.is_dir() else path.parent) / export.CONFIG_FILE)
    if path.is_dir():
        path = path / _weights_file(header)
    if not path.is_file():
        raise SprigError(f"{path} is missing")
    try:
        # Read whole: tensors mapped from the file would change if it were overwritten.
        tensors = load(path.read_bytes())
    except (SafetensorError, KeyError) as error:  # KeyError: a number type that torch lacks
        raise SprigError(f"{path} is truncated, damaged or not safetensors: {error}") from error
    if release.is_release(header):
        return release.settings_from_release(header), release.state_from_release(tensors)
    if header.get("crc32") != export.checksum(header["model"], tensors):
        raise SprigError(f"{path} is damaged, or its config was changed: the checksum differs")
    return header["model"], tensors


def _assemble(path: Path, settings: Mapping[str, Any], state: Mapping[str, Tensor]) -> SprigModel:
    """A config cannot make it allocate much more than the stored tensors take."""
    try:
        model = model_to_fill(settings, sum(tensor.numel() for tensor in state.values()))
    except SprigError as error:
        raise SprigError(f"{path}: {error}") from error
    expected = model.state_dict()
    state = {name: tensor for name, tensor in state.items() if name not in model.retired_buffers}
    absent = model.optional_state().keys() - state.keys()
    if odd := sorted((expected.keys() - absent) ^ state.keys()):
        problem = "lacks the tensor" if odd[0] in expected else "has an unknown tensor"
        raise SprigError(f"{path} {problem} {odd[0]}")
    for name, tensor in state.items():
        if tensor.shape != expected[name].shape:
            raise SprigError(
                f"{path}: {name} is {list(tensor.shape)}, "
                f"but the config makes it {list(expected[name].shape)}"
            )
        wanted = expected[name].dtype
        if tensor.dtype != wanted and not (tensor.is_floating_point() and wanted.is_floating_point):
            raise SprigError(f"{path}: {name} is {tensor.dtype}, not {wanted}")
        if not tensor.to(wanted).isfinite().all():
            raise SprigError(f"{path}: {name} holds values that are not finite")
    if any(name not in expected and buffer.is_meta for name, buffer in model.named_buffers()):
        # Only its constructor can make buffers that are not saved.
        model = type(model)(model.config)
    model.load_state_dict({n: t.to(expected[n].dtype) for n, t in state.items()}, assign=True)
    model.prepare_images = 0  # these weights hold the fit
    return model
