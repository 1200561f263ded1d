"""A run's folder: its lock, its config, and the checkpoint that it continues from."""

import errno
import fcntl
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sprig.errors import SprigError
from sprig.files import atomic_file
from sprig.model.build import model_outline
from sprig.model.checkpoint import checkpoints_by_step, list_checkpoints, read_newest
from sprig.train.settings import RunSettings, differences, settings_yaml

log = logging.getLogger(__name__)

CONFIG_HEADER = "# SPRIG run folder, format 1\n"
# These define a run. The rest (length, hardware, rates, callbacks) may change as it continues.
FIXED = ("model.", "data.", "objective.", "seed", "init_from")
FREE = ("objective.bf16_networks", "data.workers", "data.val_size", "data.val_batch_size")


@dataclass(frozen=True)
class Resume:
    """Where a run stopped."""

    path: Path
    step: int
    settings: dict[str, Any]


@contextmanager
def locked(run_dir: Path) -> Iterator[None]:
    """Hold the folder for this process.

    A POSIX record lock ends with its process however that dies, works on NFS, and unlike `flock`
    is not inherited by forked loader workers, which outlive a SIGKILL by some seconds.
    """
    _check_ours(run_dir)
    run_dir.mkdir(parents=True, exist_ok=True)
    with (run_dir / ".lock").open("a") as file:
        try:
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            if error.errno not in (errno.EACCES, errno.EAGAIN):
                raise
            raise SprigError(f"{run_dir} is in use by another sprig-train process") from error
        yield


def _check_ours(run_dir: Path) -> None:
    """A run overwrites these names, so they must be absent or a run's."""
    config = run_dir / "config.yaml"
    if run_dir.is_file():
        raise SprigError(f"run_dir={run_dir} is a file; to start from weights, use init_from")
    if config.is_file() and config.read_bytes().startswith(CONFIG_HEADER.strip().encode()):
        return
    for name in ("config.yaml", "scalars.jsonl", "pictures"):
        if (run_dir / name).exists():
            raise SprigError(f"{run_dir} has {name} but is not a run; choose another run_dir")


def find_resume(run_dir: Path) -> Resume | None:
    if not list_checkpoints(run_dir):
        return None
    path, checkpoint = read_newest(run_dir)
    return Resume(path, checkpoint["global_step"], checkpoint["settings"])


def check_same_run(resume: Resume, settings: RunSettings) -> None:
    stored = resume.settings | {"model": model_outline(resume.settings["model"]).config.to_dict()}
    changes = differences(stored, settings.model_dump(mode="json"))
    changes.pop("run_dir", None)
    if settings.init_from is None:
        changes.pop("init_from", None)
    if fixed := [changes[key] for key in changes if key.startswith(FIXED) and key not in FREE]:
        raise SprigError(
            f"{settings.run_dir} holds a run with other settings ({'; '.join(fixed)}); "
            "restore them, or choose another run_dir and start from its weights with init_from"
        )
    if changes:
        log.info("Changed since the checkpoint: %s", "; ".join(changes.values()))


def write_config(settings: RunSettings) -> None:
    with atomic_file(settings.run_dir / "config.yaml") as path:
        path.write_text(CONFIG_HEADER + settings_yaml(settings), encoding="utf-8")


def clear_leftovers(run_dir: Path, step: int) -> None:
    """Set aside the checkpoints past `step`, which were not whole, and drop half-written files."""
    for number, path in checkpoints_by_step(run_dir).items():
        if number > step:
            path.rename(path.with_suffix(".damaged"))
    for pattern in ("checkpoints/.partial-*", "pictures/*/.partial-*"):
        for partial in run_dir.glob(pattern):
            partial.unlink()
