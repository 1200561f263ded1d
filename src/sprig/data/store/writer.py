"""Writes a dataset so that it can be stopped at any moment and continued to the same bytes.

A split grows in a hidden folder, a chunk at a time, and gets its name when it is whole. Readers
refuse the dataset until its manifest says that it is complete.
"""

import hashlib
import json
import os
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray
from pydantic import BaseModel, NonNegativeInt, ValidationError
from rich.console import Console
from rich.progress import track

from sprig.data.example import NO_TIER, captions_of
from sprig.data.store import checksums
from sprig.data.store import manifest as names
from sprig.data.store.manifest import Format, Manifest, read_manifest
from sprig.data.store.reader import all_finite
from sprig.data.workers import in_workers
from sprig.encoder import CaptionEncoder, get_encoder
from sprig.errors import SprigError
from sprig.files import atomic_file, errors_named

CHUNK = 4096
"""Images between two points that writing can continue from, at 64×64. A caption that repeats
within a chunk is encoded once."""
_PIECES = 16  # of a chunk: the work that a worker is given at once
_LOCK, _PROGRESS = ".lock", ".progress.json"


@dataclass(frozen=True)
class Plan:
    """A split: `make(i)` gives image i, u8 [H,W,3], and its record, or raises SprigError."""

    size: int
    make: Callable[[int], tuple[NDArray[np.uint8], dict[str, Any]]]


@dataclass(frozen=True)
class Written:
    """Each split's size, why any image was left out, and what else the user should know."""

    sizes: dict[str, int]
    problems: list[str]
    notes: list[str] = field(default_factory=list)


class Progress(BaseModel):
    """How far a split is: images tried and written, each file's length, and what went wrong."""

    tried: NonNegativeInt = 0
    written: NonNegativeInt = 0
    lengths: dict[str, NonNegativeInt] = {}
    problems: list[str] = []


@dataclass(frozen=True)
class _Row:
    image: NDArray[np.uint8]
    line: bytes
    captions: list[str]
    tier: int


def write_dataset(
    root: Path,
    plans: Mapping[str, Plan],
    data_format: Format,
    source: dict[str, Any],
    workers: int = 0,
    device: str = "cpu",
) -> Written:
    """Write `root`, or go on writing it. If no image at all can be made, no dataset is left.

    `source` must identify the contents: a folder begun from another source is refused.
    """
    manifest = Manifest(
        format="sprig-dataset",
        version=names.VERSION,
        **data_format.model_dump(),
        source=source,
        complete=False,
        splits={},
    )
    notes = []
    if (begun := _begun_as(root, manifest)).complete:
        notes.append(f"{root} was already complete, so nothing was written")
        if begun.version == 1:
            notes.append(f"{root} has format 1, with no checksums or colour profiles applied")
    else:
        encoder = get_encoder(manifest.encoder, manifest.max_tokens, device, manifest.emb_dim)
        with _locked(root):
            if not (begun := _begun_as(root, manifest)).complete:
                return _finish(root, plans, begun, encoder, workers)
    done = [_progress(root / name) for name in plans if (root / name / _PROGRESS).exists()]
    return Written(begun.splits, [problem for split in done for problem in split.problems], notes)


@contextmanager
def _locked(root: Path) -> Iterator[None]:
    """Make `root` and keep other writers out. If no dataset is begun, leave no trace."""
    new = [folder for folder in (root, *root.parents) if not folder.exists()]
    try:
        root.mkdir(parents=True, exist_ok=True)
        with FileLock(root / _LOCK):
            yield
    finally:
        with suppress(OSError):
            if not (root / names.MANIFEST).exists():
                (root / _LOCK).unlink(missing_ok=True)
                for folder in new:
                    folder.rmdir()


def _finish(
    root: Path, plans: Mapping[str, Plan], manifest: Manifest, encoder: CaptionEncoder, workers: int
) -> Written:
    manifest.save(root)
    with atomic_file(root / names.EMPTY_CAPTION) as path:
        path.write_bytes(encoder.arrays([""])[0].tobytes())
    for name, plan in plans.items():
        if not (root / name).exists():
            _write_split(root, name, plan, encoder, manifest, workers)
    done = {name: _progress(root / name) for name in plans}
    sizes = {name: split.written for name, split in done.items() if split.written}
    if sizes:
        digests = _digests(root, sizes) if manifest.version > 1 else {}
        finished = {"complete": True, "splits": sizes, "digests": digests}
        manifest.model_copy(update=finished).save(root)
    else:
        for name in (*plans, Path(names.EMPTY_CAPTION).parent.name):
            shutil.rmtree(root / name)
        (root / names.MANIFEST).unlink()
    return Written(sizes, [problem for split in done.values() for problem in split.problems])


def _begun_as(root: Path, wanted: Manifest) -> Manifest:
    """The manifest already in `root` if it is of the same dataset, or `wanted` if there is none."""
    found = read_manifest(root)
    if found is None:
        if root.exists() and any(not path.name.startswith(".") for path in root.iterdir()):
            raise SprigError(f"{root} is not empty; choose a new folder for the dataset")
        return wanted
    old, new = ({**m.data_format.model_dump(), **m.source} for m in (found, wanted))
    if changed := [key for key in old | new if old.get(key) != new.get(key)]:
        changes = "; ".join(f"{key}: {old.get(key)} -> {new.get(key)}" for key in changed)
        raise SprigError(f"{root} holds another dataset ({changes}); delete it or choose a new one")
    return found


def _digests(root: Path, splits: Mapping[str, int]) -> dict[str, str]:
    empty = hashlib.sha256((root / names.EMPTY_CAPTION).read_bytes()).hexdigest()
    return {names.EMPTY_CAPTION: empty} | {
        name: checksums.split_digest(root / name, np.fromfile(root / name / names.CHECKSUMS, "<u4"))
        for name in splits
    }


def _progress(folder: Path) -> Progress:
    try:
        return Progress.model_validate_json((folder / _PROGRESS).read_bytes())
    except (FileNotFoundError, ValidationError) as error:
        raise SprigError(f"{folder} is damaged; delete the dataset and write it again") from error


def _write_split(
    root: Path, name: str, plan: Plan, encoder: CaptionEncoder, manifest: Manifest, workers: int
) -> None:
    chunk = max(_PIECES, CHUNK * 64 * 64 // max(64 * 64, int(np.prod(manifest.canvas))))
    folder = root / f".partial-{name}"
    progress = _progress(folder) if (folder / _PROGRESS).exists() else Progress()
    _cut_back(folder, progress)
    starts = range(progress.tried, plan.size, chunk)
    step = -(-chunk // _PIECES)
    spans = [range(start, min(start + chunk, plan.size)) for start in starts]
    pieces = [span[i : i + step] for span in spans for i in range(0, len(span), step)]
    made = in_workers(_Maker(plan), pieces, workers)
    console = Console(stderr=True)
    long, live = len(spans) > 1, console.is_terminal
    for span in track(spans, name, console=console, transient=True, disable=not (long and live)):
        if long and not live:  # a log file shows no bar
            console.out(f"Writing {root / name}: {span.start:,} of {plan.size:,}", highlight=False)
        results = [result for _ in range(0, len(span), step) for result in next(made)]
        rows = [result for result in results if isinstance(result, _Row)]
        for file, data in _encode(rows, encoder, progress):
            if file != names.CHECKSUMS or manifest.version > 1:  # what began as 1 ends as 1
                progress.lengths[file] = _append(folder / file, data)
        progress.tried, progress.written = span.stop, progress.written + len(rows)
        progress.problems += [result for result in results if isinstance(result, str)]
        with atomic_file(folder / _PROGRESS) as path:
            path.write_text(progress.model_dump_json(), encoding="utf-8")
    folder.rename(root / name)


@dataclass(frozen=True)
class _Maker:
    plan: Plan

    def __call__(self, positions: range) -> list[_Row | str]:
        return [self._row(position) for position in positions]

    def _row(self, position: int) -> _Row | str:
        try:
            image, record = self.plan.make(position)
        except SprigError as error:
            return str(error).encode(errors="replace").decode()  # a file name can be any bytes
        line = json.dumps(record, separators=(",", ":"), check_circular=False).encode() + b"\n"
        return _Row(image, line, captions_of(record), record.get("tier", NO_TIER))


def _cut_back(folder: Path, progress: Progress) -> None:
    """Drop whatever was written after the last chunk that `progress` vouches for."""
    found = {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}
    for file in found - {*progress.lengths, _PROGRESS}:
        (folder / file).unlink()
    for file, length in progress.lengths.items():
        if file not in found or (folder / file).stat().st_size < length:
            raise SprigError(f"{folder / file} is truncated; delete {folder} and run again")
        os.truncate(folder / file, length)


def _encode(
    rows: Sequence[_Row], encoder: CaptionEncoder, progress: Progress
) -> Iterator[tuple[str, bytes]]:
    """What each file grows by."""
    if not rows:
        return

    def offsets(file: str, unit: int, lengths: Sequence[int]) -> bytes:
        ends = progress.lengths.get(file, 0) // unit + np.cumsum([0, *lengths], dtype="<i8")
        return ends[bool(progress.written) :].tobytes()

    # Offsets go first, while `progress` still has the old length of the file that they index.
    yield names.RECORD_OFFSETS, offsets(names.RECORDS, 1, [len(row.line) for row in rows])
    images, lines = [row.image.tobytes() for row in rows], [row.line for row in rows]
    yield names.RECORDS, b"".join(lines)
    yield names.IMAGES, b"".join(images)
    columns = [checksums.crcs(images), checksums.crcs(lines)]
    variants = len(rows[0].captions)
    for variant in range(variants):
        file, offsets_file = names.embedding_files(variant, variants)
        embeddings = encoder.arrays([row.captions[variant] for row in rows])
        yield offsets_file, offsets(file, 2 * encoder.width, [len(emb) for emb in embeddings])
        pieces = [emb.tobytes() for emb in embeddings]
        if not all_finite(data := b"".join(pieces)):
            raise SprigError(f"{encoder.name} gives values that are not finite in float16")
        yield file, data
        columns.append(checksums.crcs(pieces))
    yield names.CHECKSUMS, np.stack(columns, axis=1).tobytes()
    if rows[0].tier != NO_TIER:
        by_tier = defaultdict(list)
        for position, row in zip(count(progress.written), rows):
            by_tier[row.tier].append(position)
        for tier in names.TIERS:
            yield names.tier_file(tier), np.array(by_tier[tier], dtype="<i8").tobytes()


def _append(path: Path, data: bytes) -> int:
    path.parent.mkdir(parents=True, exist_ok=True)
    with errors_named(path, path), path.open("ab") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
        return file.tell()
