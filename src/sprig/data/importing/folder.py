"""A folder of pictures as a dataset, with a validation split."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sprig.data.images import UNUSABLE_PROFILE, load_image
from sprig.data.importing.captions import read_captions, some
from sprig.data.importing.splits import SPLITS, latest
from sprig.data.store.manifest import Format
from sprig.data.store.reader import Dataset
from sprig.data.store.writer import Plan, Written, write_dataset
from sprig.encoder import get_encoder
from sprig.errors import SprigError

VAL_SHARE, MOST_VAL = 0.1, 2000


@dataclass(frozen=True)
class _Item:
    """A picture with one of its captions. `digest` is of the file's bytes."""

    name: str
    caption: str
    digest: str
    split: str


def import_folder(
    folder: Path,
    root: Path,
    data_format: Format | Callable[[bool], Format],
    *,
    val_share: float | None = None,
    caption_column: str | None = None,
    workers: int = 0,
    device: str = "cpu",
) -> Written:
    """Write every picture that can be read; the others are in `problems`.

    `data_format` may depend on whether any picture has a caption.
    """
    found = read_captions(folder, caption_column)
    if callable(data_format):
        data_format = data_format(any(map(any, found.captions.values())))
    items = []
    for file, captions in found.captions.items():
        name, digest = file.relative_to(folder).as_posix(), _digest(file)
        side = found.splits.get(file, "train")
        items += [_Item(name, caption, digest, side) for caption in captions]
    if not items:
        return Written({}, found.problems, found.notes)
    splits = _split(items, val_share)
    listing = {
        name: [[i.name, i.caption, i.digest] for i in split] for name, split in splits.items()
    }
    source = {"kind": "folder", "files": hashlib.sha256(json.dumps(listing).encode()).hexdigest()}
    plans, first = {}, 0
    for name, split in splits.items():
        plans[name] = Plan(len(split), partial(_load, folder, split, first, data_format.canvas))
        first += len(split)
    written = write_dataset(root, plans, data_format, source, workers, device)
    notes = [*found.notes, *written.notes]
    kept = {item.name for split in splits.values() for item in split}
    if copies := list(dict.fromkeys(item.name for item in items if item.name not in kept)):
        notes.append(f"{len(copies):,} copies of held-out images were left out: {some(copies)}")
    if written.sizes:
        notes += _notes(Dataset(root), device)
    return Written(written.sizes, found.problems + list(dict.fromkeys(written.problems)), notes)


def _digest(file: Path) -> str:
    """Its own for each file that cannot be read, which the image loader then names."""
    with suppress(OSError):
        if file.is_file() and file.stat().st_size:
            with file.open("rb") as handle:
                return hashlib.file_digest(handle, "sha256").hexdigest()
    return f"unread {file.name}"


def _split(items: list[_Item], val_share: float | None) -> dict[str, list[_Item]]:
    """As the folder says, or else by content. Either way, copies stay on one side."""
    sides: dict[str, str | None] = {}
    for item in items:
        sides[item.digest] = latest([item.split, sides.get(item.digest)])
    splits = {
        name: [item for item in items if item.split == name == sides[item.digest]]
        for name in SPLITS
    }
    if splits["val"] and val_share is not None:
        raise SprigError("the folder has its own validation split, so leave out --val-share")
    if not splits["val"] and val_share != 0:
        digests = sorted({item.digest for item in splits["train"]})
        count = min(MOST_VAL, VAL_SHARE * len(digests))
        count = count if val_share is None else val_share * len(digests)
        held_out = set(digests[: min(max(1, round(count)), len(digests) - 1)])
        splits["val"] = [item for item in splits["train"] if item.digest in held_out]
        splits["train"] = [item for item in splits["train"] if item.digest not in held_out]
    return {name: split for name, split in splits.items() if split}


def _load(
    folder: Path, items: list[_Item], first: int, canvas: tuple[int, int], position: int
) -> tuple[NDArray[np.uint8], dict[str, Any]]:
    item = items[position]
    loaded = load_image(folder / item.name, canvas)
    return loaded.pixels, {
        "idx": first + position,
        "caption": item.caption,
        "file": item.name.encode(errors="replace").decode(),
        "source_size": loaded.source_size,
    } | ({"unusable_profile": True} if loaded.unusable_profile else {})


def _notes(dataset: Dataset, device: str) -> list[str]:
    """What was changed on the way in: a line for each kind of thing."""
    wanted, (height, width) = dataset.format, dataset.format.canvas
    encoder = get_encoder(wanted.encoder, wanted.max_tokens, device, width=wanted.emb_dim)
    found: dict[str, dict[str, None]] = defaultdict(dict)
    files = set()
    for split in dataset.splits.values():
        for start in range(0, len(split), 1024):
            records = [split.record(i) for i in range(len(split))[start : start + 1024]]
            names, captions = ([record[key] for record in records] for key in ("file", "caption"))
            files.update(names)
            marks = {
                "have no caption, and were given the empty one": [not text for text in captions],
                f"have a caption that is cut at {wanted.max_tokens} tokens": (
                    encoder.truncated(captions)
                ),
                f"have a caption with characters that {wanted.encoder} cannot tell apart": (
                    encoder.illegible(captions)
                ),
                f"were centre-cropped and resized to {width}×{height}": [
                    tuple(record["source_size"]) != wanted.canvas for record in records
                ],
                f"were {UNUSABLE_PROFILE}": ["unusable_profile" in record for record in records],
            }
            for what, marked in marks.items():
                found[what] |= dict.fromkeys(compress(names, marked))
    return [
        f"{len(names):,} of {len(files):,} images {what}: {some(list(names))}"
        for what, names in found.items()
        if names
    ]
