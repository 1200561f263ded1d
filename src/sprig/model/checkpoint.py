"""Finding and reading training checkpoints. Only tensors and plain values are ever unpickled."""

import pickle
import re
import warnings
import zipfile
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from sprig.errors import SprigError

FORMAT = "sprig-checkpoint"
VERSION = 1
PARTS = ("model_config", "settings", "state_dict", "ema")


class DamagedCheckpointError(SprigError):
    """The file was cut short or its bytes have changed, so an older one is worth trying."""


def checkpoint_path(run_dir: Path, step: int) -> Path:
    return run_dir / "checkpoints" / f"step-{step:07d}.ckpt"


def checkpoints_by_step(run_dir: Path) -> dict[int, Path]:
    return {
        int(match[1]): path
        for path in (run_dir / "checkpoints").glob("*.ckpt")
        if (match := re.fullmatch(r"step-(\d+)", path.stem))
    }


def list_checkpoints(run_dir: Path) -> list[Path]:
    """Newest first."""
    return [path for _, path in sorted(checkpoints_by_step(run_dir).items(), reverse=True)]


def read_checkpoint(path: Path) -> dict[str, Any]:
    if not _is_whole(path):
        raise DamagedCheckpointError(f"{path} is truncated, damaged or not a checkpoint")
    try:
        checkpoint = torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise SprigError(f"{path} holds Python objects, which are never unpickled") from error
    except RuntimeError as error:
        raise DamagedCheckpointError(f"{path} is damaged or not a checkpoint") from error
    if not isinstance(checkpoint, dict) or checkpoint.get("format") != FORMAT:
        raise SprigError(f"{path} is not a checkpoint written by sprig-train")
    if (version := checkpoint.get("version")) != VERSION:
        raise SprigError(f"{path} has format version {version}; this SPRIG reads {VERSION}")
    checkpoint.setdefault("ema", {})
    if missing := [part for part in PARTS if not isinstance(checkpoint.get(part), dict)]:
        raise SprigError(f"{path} has no {' or '.join(missing)}")
    return checkpoint


def read_newest(run_dir: Path) -> tuple[Path, dict[str, Any]]:
    """The newest whole checkpoint of a run, with a warning for each damaged one passed over."""
    paths = list_checkpoints(run_dir)
    for path in paths:
        try:
            return path, read_checkpoint(path)
        except DamagedCheckpointError as error:
            warnings.warn(f"{error}; trying the one before", stacklevel=2)
    reason = "every checkpoint is damaged" if paths else "there is no checkpoint"
    raise SprigError(f"{reason} in {run_dir}")


def read_weights(
    path: str | Path, weights: str = "ema"
) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """The model's config and state from a checkpoint or a run folder.

    A run that kept no average has only its raw weights, and gives those for "ema" too.
    """
    if weights not in ("ema", "raw"):
        raise SprigError(f"weights must be 'ema' or 'raw', not {weights!r}")
    path = Path(path)
    checkpoint = read_newest(path)[1] if path.is_dir() else read_checkpoint(path)
    state = {name.removeprefix("model."): value for name, value in checkpoint["state_dict"].items()}
    if weights == "ema":
        state.update(checkpoint["ema"])
    return checkpoint["model_config"], state


def _is_whole(path: Path) -> bool:
    """torch.load does not check the archive's checksums, so a flipped bit would load."""
    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                # torch.save never compresses, so a whole file cannot unpack past its own size.
                stored = all(e.compress_type == zipfile.ZIP_STORED for e in archive.infolist())
                return stored and archive.testzip() is None
        except (zipfile.BadZipFile, EOFError, OSError, RuntimeError, ValueError, OverflowError):
            return False
