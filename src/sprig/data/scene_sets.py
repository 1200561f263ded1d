"""Generated scenes written as datasets: for the user, and as a cache for training."""

import atexit
import hashlib
import json
import logging
import shutil
import tempfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from sprig.data.scenes import SPLITS, possible_tiers, split_scene
from sprig.data.scenes.generator import VERSION
from sprig.data.store.manifest import MANIFEST, Format
from sprig.data.store.reader import Dataset
from sprig.data.store.writer import Plan, Written, write_dataset
from sprig.errors import SprigError
from sprig.files import cache_dir

log = logging.getLogger(__name__)


class _NoRoom(SprigError):
    """The disk is too small for what was asked."""


def write_scenes(
    root: Path,
    sizes: Mapping[str, int],
    data_format: Format,
    seed: int = 0,
    workers: int = 0,
    device: str = "cpu",
) -> Written:
    """Write, or go on writing, the first `sizes[split]` scenes of each split."""
    possible_tiers(data_format.canvas)
    for split, size in sizes.items():
        if not 0 <= size <= len(SPLITS[split]):
            raise SprigError(f"the {split} split has {len(SPLITS[split]):,} scenes, not {size:,}")
    plans = {
        split: Plan(size, partial(_scene, seed, split, data_format.canvas))
        for split, size in sizes.items()
        if size
    }
    if not plans:
        raise SprigError("every split is empty, so there is nothing to write")
    if not (root / MANIFEST).exists():
        _check_room(root, sum(sizes.values()), data_format)
    source = {"kind": "scenes", "generator": VERSION, "seed": seed}
    source |= {split: plan.size for split, plan in plans.items()}
    return write_dataset(root, plans, data_format, source, workers, device)


def ready_pool(size: int, data_format: Format, seed: int, device: str = "cpu") -> Path:
    """A dataset of the first `size` training scenes.

    It is kept in the cache, or if that cannot be, in a temporary folder until the process ends.
    """
    key = json.dumps([VERSION, seed, data_format.model_dump()])
    name = f"{size}-{hashlib.sha256(key.encode()).hexdigest()[:12]}"
    write = partial(
        write_scenes, sizes={"train": size}, data_format=data_format, seed=seed, device=device
    )
    root = cache_dir() / "pools" / name
    try:
        if not _opens(root):
            root.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(root.with_suffix(".lock")):
                _mend(root, write)
        return root
    except (OSError, _NoRoom) as error:
        log.warning("The pool of scenes cannot be cached, so it is made for this run: %s", error)
    scratch = Path(tempfile.mkdtemp(prefix="sprig-pool-"))
    atexit.register(shutil.rmtree, scratch, ignore_errors=True)
    write(scratch)
    return scratch


def _opens(root: Path) -> bool:
    try:
        Dataset(root)
    except SprigError:
        return False
    return True


def _mend(root: Path, write: Callable[[Path], Written]) -> None:
    """Go on with an unfinished pool, and begin again if it is damaged."""
    try:
        with suppress(SprigError):  # one that is not about the folder comes again below
            write(root)
        if not _opens(root):
            shutil.rmtree(root, ignore_errors=True)
            write(root)
    except OSError:
        shutil.rmtree(root, ignore_errors=True)  # or it would keep the disk full
        raise


def _check_room(root: Path, scenes: int, data_format: Format) -> None:
    height, width = data_format.canvas
    # A record takes about 1.2 bytes a pixel, and a caption about 18 tokens.
    needed = scenes * (4.2 * height * width + 2 * 18 * data_format.emb_dim)
    nearest = next(folder for folder in (root, *root.resolve().parents) if folder.exists())
    if needed > (free := shutil.disk_usage(nearest).free):
        raise _NoRoom(
            f"{scenes:,} scenes need about {needed / 1e9:.1f} GB, "
            f"and the disk of {root} has {free / 1e9:.1f} GB free"
        )


def _scene(
    seed: int, split: str, canvas: tuple[int, int], position: int
) -> tuple[NDArray[np.uint8], dict[str, Any]]:
    scene = split_scene(seed, split, position, canvas)
    return scene.image, scene.record
