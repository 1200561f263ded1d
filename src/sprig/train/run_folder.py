"""A run's folder: its lock, the checkpoint that it continues from, and what it was run with."""

import hashlib
import json
import logging
import platform
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

import sprig
from sprig.errors import SprigError
from sprig.files import PARTIAL, atomic_file
from sprig.model.build import model_outline
from sprig.model.checkpoint import BEST, list_checkpoints, read_newest
from sprig.train.records import (
    CONFIG,
    CONFIG_HEADER,
    HISTORY,
    SCALARS,
    is_run,
    read_config,
    read_scalars,
)
from sprig.train.settings import RunSettings, described, differences, settings_yaml

log = logging.getLogger(__name__)

SAVED_ONCE = ".checkpointed"
# These define a run. The rest (length, hardware, rates, callbacks) may change as it continues.
FIXED = ("model.", "data.", "objective.", "seed", "init_from", "frozen")
FREE = ("objective.bf16_networks", "data.workers", "data.val_size", "data.val_batch_size")

Changes = dict[str, tuple[Any, Any]]


@dataclass(frozen=True)
class Resume:
    """Where a run stopped. `path` is None if it logged steps but never lived to save one."""

    settings: dict[str, Any]
    path: Path | None = None
    step: int = 0
    data_identity: str | None = None
    finished: bool = False


@contextmanager
def locked(run_dir: Path) -> Iterator[None]:
    """Hold the folder for this process. The lock ends with it, however it dies."""
    _check_ours(run_dir)
    run_dir.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(run_dir / ".lock").acquire(blocking=False)
    except Timeout as error:
        raise SprigError(f"{run_dir} is in use by another sprig-train process") from error
    with held:
        yield


def _check_ours(run_dir: Path) -> None:
    """A run overwrites these names, so they must be absent or a run's."""
    if run_dir.is_file():
        raise SprigError(f"run_dir={run_dir} is a file; to start from weights, use init_from")
    for name in () if is_run(run_dir) else (CONFIG, SCALARS, HISTORY, BEST, "pictures"):
        if (run_dir / name).exists():
            raise SprigError(f"{run_dir} has {name} but is not a run; choose another run_dir")


def find_resume(run_dir: Path) -> Resume | None:
    if list_checkpoints(run_dir):
        path, saved = read_newest(run_dir)
        if "settings" not in saved:
            raise SprigError(f"{path} is not from sprig-train; start from it with init_from")
        state = saved["global_step"], saved.get("data_identity"), saved.get("finished", False)
        return Resume(saved["settings"], path, *state)
    if not is_run(run_dir):
        return None
    logged = max((row["step"] for row in read_scalars(run_dir)), default=0)
    # A folder from before there was a history does not say whether it ever saved.
    if (run_dir / SAVED_ONCE).exists() or (logged and not (run_dir / HISTORY).exists()):
        raise SprigError(
            f"{run_dir} has trained to step {logged}, but has no checkpoints/ to go on from, and "
            "starting again would replace its log; put them back, or choose another run_dir"
        )
    return Resume(read_config(run_dir)) if logged else None


def check_same_run(resume: Resume, settings: RunSettings, data_identity: str | None) -> Changes:
    """What has changed since the run stopped, unless that makes it another run."""
    stored = resume.settings | {"model": model_outline(resume.settings["model"]).config.to_dict()}
    changes = differences(stored, settings.model_dump(mode="json"))
    changes.pop("run_dir", None)
    if settings.init_from is None:
        changes.pop("init_from", None)
    for key in changes.keys() & {"init_from", "data.path"}:
        if len({path and Path(path).expanduser().resolve() for path in changes[key]}) == 1:
            del changes[key]
    free = FREE
    if resume.data_identity and data_identity:
        free += ("data.path",)  # type: ignore[assignment]
        if resume.data_identity != data_identity:
            raise SprigError(
                f"{settings.run_dir} was trained on other data than {settings.data['path']} now "
                "holds; restore that dataset, or choose another run_dir and start from this "
                "run's weights with init_from"
            )
    if fixed := {k: v for k, v in changes.items() if k.startswith(FIXED) and k not in free}:
        raise SprigError(
            f"{settings.run_dir} holds a run with other settings ({described(fixed)}); "
            "restore them, or choose another run_dir and start from its weights with init_from"
        )
    return changes


def record_start(settings: RunSettings, step: int, changes: Changes) -> None:
    """Write today's config, add this start to the history, and drop half-written files."""
    run_dir = settings.run_dir
    for pattern in ("", "checkpoints/", "pictures/", "pictures/*/"):
        for partial in run_dir.glob(f"{pattern}{PARTIAL}*"):
            if partial.is_file():
                partial.unlink()
    with atomic_file(run_dir / CONFIG) as path:
        path.write_text(CONFIG_HEADER + settings_yaml(settings), encoding="utf-8")
    entry = {
        "version": 1,
        "time": datetime.now().astimezone().isoformat(timespec="seconds"),
        "step": step,
        "arguments": sys.argv[1:],
        "code": code_version(),
        "changes": {key: {"from": was, "to": now} for key, (was, now) in changes.items()},
    }
    history = run_dir / HISTORY
    earlier = history.read_bytes() if history.exists() else b""
    with atomic_file(history) as path:
        path.write_bytes(earlier + json.dumps(entry).encode() + b"\n")


def code_version() -> dict[str, str | None]:
    """`sources` is a digest that also tells apart installed copies, and edits not yet committed."""
    package, digest, commit = Path(sprig.__file__).parent, hashlib.sha256(), None
    for folder, folders, names in package.walk(follow_symlinks=True):
        folders.sort()
        for name in sorted(name for name in names if name.endswith(".py")):
            digest.update((folder / name).read_bytes())
    if (package.parent.parent / ".git").exists() and shutil.which("git"):
        describe = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
        found = subprocess.run(describe, cwd=package, capture_output=True, text=True, check=False)
        commit = found.stdout.strip() or None
    ours = {"sprig": sprig.__version__, "commit": commit, "sources": digest.hexdigest()[:16]}
    libraries = {name: version(name) for name in ("torch", "lightning", "numba", "numpy")}
    return ours | {"python": platform.python_version()} | libraries
