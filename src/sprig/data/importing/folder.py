"""A folder of captioned pictures as a dataset, with a validation split."""

import hashlib
import json
import os
from dataclasses import dataclass
from functools import partial
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sprig.data.images import load_image
from sprig.data.importing.captions import read_captions
from sprig.data.store.manifest import Format
from sprig.data.store.reader import Dataset
from sprig.data.store.writer import Plan, Written, write_dataset
from sprig.encoder import get_encoder
from sprig.errors import SprigError

VAL_SHARE, MOST_VAL = 0.1, 2000
SPLIT_FOLDERS = {"val": "val", "valid": "val", "validation": "val", "dev": "val", "test": "test"}


@dataclass(frozen=True)
class _Item:
    """A picture with one of its captions. `digest` is of the file's bytes."""

    name: str
    caption: str
    digest: str


def import_folder(
    folder: Path,
    root: Path,
    data_format: Format,
    *,
    val_share: float | None = None,
    caption_column: str | None = None,
    workers: int = 0,
    device: str = "cpu",
) -> Written:
    """Write every picture that can be read and has a caption; the others are in `problems`."""
    found = read_captions(folder, caption_column)
    items = []
    for file, captions in found.captions.items():
        name, digest = file.relative_to(folder).as_posix(), _digest(file)
        items += [_Item(name, caption, digest) for caption in captions]
    if not items:
        return Written({}, found.problems)
    splits = _split(items, val_share)
    listing = {name: [[*vars(item).values()] for item in split] for name, split in splits.items()}
    source = {"kind": "folder", "files": hashlib.sha256(json.dumps(listing).encode()).hexdigest()}
    plans, first = {}, 0
    for name, split in splits.items():
        plans[name] = Plan(len(split), partial(_load, folder, split, first, data_format.canvas))
        first += len(split)
    written = write_dataset(root, plans, data_format, source, workers, device)
    notes = _notes(Dataset(root), folder, device) if written.sizes else []
    return Written(written.sizes, found.problems + list(dict.fromkeys(written.problems)), notes)


def _digest(file: Path) -> str:
    """Empty for a file that cannot be read, which the image loader then names."""
    if not file.is_file() or not os.access(file, os.R_OK):
        return ""
    with file.open("rb") as handle:
        return hashlib.file_digest(handle, "sha256").hexdigest()


def _split(items: list[_Item], val_share: float | None) -> dict[str, list[_Item]]:
    """As the top folders' names say, or else by content, so that copies stay on one side."""
    splits: dict[str, list[_Item]] = {"train": [], "val": [], "test": []}
    for item in items:
        splits[SPLIT_FOLDERS.get(item.name.partition("/")[0].lower(), "train")].append(item)
    if not splits["train"]:
        splits = {"train": items, "val": []}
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
    }


def _notes(dataset: Dataset, folder: Path, device: str) -> list[str]:
    """What was changed on the way in."""
    wanted, notes, resized, total = dataset.format, [], 0, 0
    encoder = get_encoder(wanted.encoder, wanted.max_tokens, device, width=wanted.emb_dim)
    faults = {
        f"is cut at {wanted.max_tokens} tokens": encoder.truncated,
        f"has characters that {wanted.encoder} cannot tell apart": encoder.illegible,
    }
    for split in dataset.splits.values():
        for start in range(0, len(split), 1024):
            records = [split.record(i) for i in range(len(split))[start : start + 1024]]
            for fault, test in faults.items():
                found = compress(records, test([record["caption"] for record in records]))
                notes += [f"{folder / record['file']}: its caption {fault}" for record in found]
            resized += sum(tuple(record["source_size"]) != wanted.canvas for record in records)
        total += len(split)
    if resized:
        height, width = wanted.canvas
        notes.append(
            f"{resized} of {total} images were centre-cropped and resized to {width}×{height}"
        )
    return notes
