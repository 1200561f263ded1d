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
VERSION = 2
BEST = "best.ckpt"
RAW = "current_model_state"
"""Where Lightning keeps the last weights when `state_dict` holds their average."""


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
        raise SprigError(f"{path} is not a checkpoint of a SPRIG model")
    if (version := checkpoint.get("version")) not in (1, VERSION):
        raise SprigError(f"{path} has format version {version}; this SPRIG reads 1 to {VERSION}")
    optional = "ema", RAW
    for part in ("model_config", "state_dict", *optional):
        if not isinstance(checkpoint.get(part, {} if part in optional else None), dict):
            raise SprigError(f"{path} has no {part}")
    upgrade(checkpoint)
    return checkpoint


def upgrade(checkpoint: dict[str, Any]) -> None:
    """Version 1 had its own entry for the average, and stepped its optimiser by hand."""
    if checkpoint.get("version") != 1:
        return
    checkpoint["version"] = VERSION
    if average := checkpoint.pop("ema", None):
        checkpoint[RAW] = raw = checkpoint["state_dict"]
        checkpoint["state_dict"] = raw | {f"model.{name}": x for name, x in average.items()}
        checkpoint["averaging_state"] = {"n_averaged": torch.tensor(0)}
    if loop := checkpoint.get("loops", {}).get("fit_loop"):
        steps = loop["epoch_loop.manual_optimization.optim_step_progress"]
        loop["epoch_loop.automatic_optimization.optim_progress"]["optimizer"]["step"] = steps
        # It counted a step as one batch, however many passes that took.
        passes, batches = (
            checkpoint["settings"]["trainer"]["accumulate_grad_batches"],
            loop["epoch_loop.batch_progress"],
        )
        for count in (batches["total"], batches["current"]):
            count.update({stage: number * passes for stage, number in count.items()})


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

    A run that kept no average has only its raw weights, and gives those for "ema" too. "best" is
    the average at the run's lowest validation bpd.
    """
    if weights not in ("ema", "raw", "best"):
        raise SprigError(f"weights must be 'ema', 'raw' or 'best', not {weights!r}")
    path = Path(path)
    if weights == "best":
        if not (path / BEST).is_file():
            raise SprigError(f"{path} has no {BEST}, which a run's folder gets at its validations")
        path /= BEST
    checkpoint = read_newest(path)[1] if path.is_dir() else read_checkpoint(path)
    state = checkpoint[RAW if weights == "raw" and RAW in checkpoint else "state_dict"]
    return checkpoint["model_config"], {k.removeprefix("model."): x for k, x in state.items()}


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
