"""Opens a dataset folder, ours or the original's, and checks that its files agree.

Rows are read with plain file reads: a memory map would grow each process's resident memory, be
copied whole into a spawned worker, and crash on a file that shrinks.
"""

import hashlib
import io
import json
import zlib
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field, FiniteFloat, StrictInt

from sprig.caption_limits import NO_ENCODER, WORDS
from sprig.data.example import NO_TIER, Example, captions_of
from sprig.data.store import checksums
from sprig.data.store import manifest as names
from sprig.data.store.manifest import Format, read_manifest
from sprig.errors import SprigError

_LONGEST_RECORD = 2**24
_IMAGE, _RECORD, _EMBEDDING = range(3)  # columns of a split's checksums


class _Object(BaseModel):
    cell: tuple[StrictInt, StrictInt, StrictInt, StrictInt] | None = None
    bbox: tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat] | None = None


class _Record(BaseModel, strict=True):
    """The parts of a record that training reads."""

    idx: Annotated[int, Field(ge=0, lt=2**63)] = 0
    tier: Annotated[int, Field(ge=NO_TIER, lt=128)] = NO_TIER
    caption: str = ""
    captions: list[str] = []
    objects: list[_Object] = []


class Dataset:
    """`splits` by name, their `format`, and the empty caption's embedding, f16 [length,D]."""

    embedded = True

    def __init__(self, root: str | Path) -> None:
        self.root = root = Path(root).expanduser()
        if not root.is_dir():
            raise SprigError(f"{root}: no such dataset folder")
        manifest = read_manifest(root)
        if manifest is not None and not manifest.complete:
            raise SprigError(f"{root} is unfinished; run the command that began it again")
        self.format = Format() if manifest is None else manifest.data_format
        sizes = _unlisted_splits(root) if manifest is None else manifest.splits
        if not sizes:
            raise SprigError(f"{root} is not a dataset; `sprig data import` makes one from images")
        digests: dict[str, str] = {}
        if manifest is not None and manifest.version > 1:
            digests = dict.fromkeys([*sizes, names.EMPTY_CAPTION], "") | manifest.digests
        self.splits = {
            name: Split(root / name, self.format, size, digests.get(name))
            for name, size in sizes.items()
        }
        path, row = root / names.EMPTY_CAPTION, 2 * self.format.emb_dim
        tokens, rest = divmod(_length(path), row)
        if rest or not 0 < tokens <= self.format.max_tokens:
            raise SprigError(f"{path} is not an embedding of width {self.format.emb_dim}")
        self.empty_caption = _finite(path, _read(path, 0, tokens * row)).reshape(tokens, -1)
        self._empty_digest = hashlib.sha256(self.empty_caption.tobytes()).hexdigest()
        _expect_digest(path, self._empty_digest, digests.get(names.EMPTY_CAPTION))
        if manifest is not None and manifest.version == 1:
            for split in self.splits.values():
                _check_not_blank(split)

    @cached_property
    def identity(self) -> str:
        """A digest of the contents: the same for every copy, whatever its path or format version.

        A dataset without checksums is read whole for it, once while its files stay untouched.
        """
        splits = {name: split.digest() for name, split in self.splits.items()}
        parts = [self.format.canvas, self.format.emb_dim, self._empty_digest, splits]
        return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()

    def check_fits(self, model: Format) -> None:
        """Refuse a model that needs other images or embeddings.

        If just one of the two has no encoder, examples come without embeddings from now on. So they
        do for word vectors, which cost nothing to look up again.
        """
        ours, theirs = self.format.model_dump(), model.model_dump()
        only_one = (self.format.encoder == NO_ENCODER) != (model.encoder == NO_ENCODER)
        if only_one or model.encoder.startswith(WORDS):
            ours, self.embedded = theirs | {"canvas": self.format.canvas}, False
            for split in self.splits.values():
                split.embedded = False
        if (
            len({name.removeprefix("google-t5/") for name in (self.format.encoder, model.encoder)})
            == 1
        ):
            ours["encoder"] = model.encoder
        if different := [key for key in ours if ours[key] != theirs[key]]:
            has, needs = (
                ", ".join(f"{key}={side[key]}" for key in different) for side in (ours, theirs)
            )
            raise SprigError(
                f"{self.root} was written with {has}, but the model has {needs}; "
                "write the dataset again with --model, or with --encoder and --canvas"
            )


class Split:
    """`size` images with `variants` captions each. `tiers` has each tier's positions, if known.

    Given the manifest's `digest`, every row is compared with its checksum when it is read.
    """

    embedded = True

    def __init__(
        self, folder: Path, data_format: Format, size: int, digest: str | None = None
    ) -> None:
        self.folder, self.format, self.size = folder, data_format, size
        height, width = data_format.canvas
        self._image_bytes = height * width * 3
        _expect(
            folder / names.IMAGES, size * self._image_bytes, f"{size} images of {height}×{width}"
        )
        self._lines = self._line_offsets()
        self._paths = [folder / names.IMAGES, folder / names.RECORDS]
        self._digest = digest
        self._checksums: NDArray[np.uint32] | None = None
        self.variants = len(captions_of(self.record(0)))
        self.record(size - 1)
        self._tokens = [self._token_offsets(variant) for variant in range(self.variants)]
        self._paths += [
            folder / names.embedding_files(variant, self.variants)[0]
            for variant in range(self.variants)
        ]
        self.tiers = self._tier_positions()
        if digest is not None:
            path = folder / names.CHECKSUMS
            _expect(path, 4 * size * len(self._paths), f"the checksums of {size} images")
            self._checksums = np.fromfile(path, "<u4").reshape(size, -1)
            _expect_digest(folder, checksums.split_digest(folder, self._checksums), digest)

    def __len__(self) -> int:
        return self.size

    def digest(self) -> str:
        """The SHA-256 of the split's checksums."""
        return self._digest or checksums.remembered(self.folder, self._digest_of_files)

    def image(self, position: int) -> NDArray[np.uint8]:
        """u8 [H,W,3]."""
        data = self._row(_IMAGE, position, position * self._image_bytes, self._image_bytes)
        return np.frombuffer(data, np.uint8).reshape(*self.format.canvas, 3)

    def record(self, position: int, whole: bool = True) -> dict[str, Any]:
        """Unless `whole`, only what training reads: its tree is most of a record."""
        path = self._paths[_RECORD]
        start, end = self._lines[position : position + 2].tolist()
        line = self._row(_RECORD, position, start, end - start)
        try:
            checked = _Record.model_validate_json(line)
            record = json.loads(line) if whole else checked.model_dump(exclude_unset=True)
        except ValueError as error:
            raise SprigError(f"{path}: record {position} is truncated or damaged") from error
        if not record.keys() & {"caption", "captions"} or not captions_of(record):
            raise SprigError(f"{path}: record {position} has no caption")
        return {"idx": position} | record

    def example(self, position: int, variant: int = 0, whole: bool = True) -> Example:
        record = self.record(position, whole)
        captions = captions_of(record)
        if len(captions) != self.variants:
            raise SprigError(
                f"{self.folder / names.RECORDS}: record {position} has {len(captions)} captions, "
                f"and the first has {self.variants}"
            )
        if not self.embedded:
            return Example(self.image(position), record, captions[variant])
        column, width = _EMBEDDING + variant, self.format.emb_dim
        start, end = self._tokens[variant][position : position + 2].tolist()
        data = self._row(column, position, 2 * width * start, 2 * width * (end - start))
        # Only finite values are given a checksum.
        emb = np.frombuffer(data, "<f2") if self._digest else _finite(self._paths[column], data)
        return Example(self.image(position), record, captions[variant], emb.reshape(-1, width))

    def _row(self, column: int, position: int, start: int, length: int) -> bytearray:
        data = _read(self._paths[column], start, length)
        if self._checksums is not None and zlib.crc32(data) != self._checksums[position, column]:
            raise SprigError(
                f"{self._paths[column]} is damaged: row {position} does not match its checksum; "
                "restore the dataset, or delete it and write it again"
            )
        return data

    def _digest_of_files(self) -> str:
        lengths = [np.full(self.size, self._image_bytes), np.diff(self._lines)]
        lengths += [2 * self.format.emb_dim * np.diff(offsets) for offsets in self._tokens]
        columns = list(map(checksums.file_crcs, self._paths, lengths))
        return checksums.split_digest(self.folder, np.stack(columns, axis=1))

    def _line_offsets(self) -> NDArray[np.int64]:
        path, records = self.folder / names.RECORD_OFFSETS, self.folder / names.RECORDS
        if _length(path) == 8 * self.size:  # the original leaves the last end out
            offsets = np.append(np.fromfile(path, "<i8"), _length(records))
            if offsets[-1] <= offsets[-2]:
                raise SprigError(f"{records} is truncated, or {path.name} is another dataset's")
        else:
            offsets = self._offsets(path)
        _check_steps(path, offsets, _LONGEST_RECORD)
        _expect(records, int(offsets[-1]), f"the records that {path.name} lists")
        return offsets

    def _token_offsets(self, variant: int) -> NDArray[np.int64]:
        file, offsets_file = names.embedding_files(variant, self.variants)
        offsets = self._offsets(self.folder / offsets_file)
        _check_steps(self.folder / offsets_file, offsets, self.format.max_tokens)
        tokens, width = int(offsets[-1]), self.format.emb_dim
        what = f"{tokens} tokens from {self.format.encoder} (width {width})"
        _expect(self.folder / file, 2 * tokens * width, what)
        return offsets

    def _offsets(self, path: Path) -> NDArray[np.int64]:
        _expect(
            path, 8 * (self.size + 1), f"the offsets of the {self.size} images in {names.IMAGES}"
        )
        return np.fromfile(path, "<i8")

    def _tier_positions(self) -> dict[int, NDArray[np.int64]]:
        paths = {tier: self.folder / names.tier_file(tier) for tier in names.TIERS}
        lengths = [path.stat().st_size for path in paths.values() if path.is_file()]
        if not lengths:
            return {}
        if sum(lengths) == 8 * self.size and not any(length % 8 for length in lengths):
            tiers = {t: np.fromfile(path, "<i8") for t, path in paths.items() if path.is_file()}
            if np.array_equal(np.sort(np.concatenate([*tiers.values()])), np.arange(self.size)):
                return tiers
        raise SprigError(f"{paths[0].parent} does not list each of the {self.size} images once")


def _check_not_blank(split: Split) -> None:
    """Format 1 could be written by T5 with a blank tokenizer, which reads a word as two tokens.

    The encoder is started only if the rows at one end of the split look like that.
    """
    limit, positions = split.format.max_tokens, range(len(split))
    for end in {positions[:4], positions[-4:]}:
        rows = [split.example(position, whole=False) for position in end]
        stored = {row.caption: np.asarray(row.emb) for row in rows if row.caption}
        by_length = {len(emb): emb for emb in stored.values()}
        if stored and all(
            len(emb) == min(2 * len(caption.split()) + 1, limit)
            and np.allclose(emb, by_length[len(emb)], atol=0.01)
            for caption, emb in stored.items()
        ):
            from sprig.encoder import get_encoder

            fresh = get_encoder(split.format.encoder, limit).arrays(list(stored))
            for old, new in zip(stored.values(), fresh, strict=True):
                if old.shape != new.shape or not np.allclose(old, new, atol=0.05):
                    raise SprigError(
                        f"{split.folder.parent} was written while {split.format.encoder} had no "
                        "tokenizer, so its captions lost their words; delete it and write it again"
                    )


def _unlisted_splits(root: Path) -> dict[str, int]:
    """The original's splits: the folders that hold any of a split's files."""
    if (root / names.IMAGES).exists():
        raise SprigError(f"{root} is one split; give the dataset's folder, {root.parent}")
    sizes = {}
    for folder in sorted(root.iterdir()):
        parts = (folder / names.IMAGES, folder / names.RECORD_OFFSETS)
        if not folder.name.startswith(".") and any(part.exists() for part in parts):
            sizes[folder.name], rest = divmod(_length(parts[0]), 64 * 64 * 3)
            if rest or not sizes[folder.name]:
                raise SprigError(f"{parts[0]} is truncated: it does not hold whole 64×64 images")
    return sizes


def _length(path: Path) -> int:
    if not path.is_file():
        raise SprigError(f"{path} is missing")
    return path.stat().st_size


def _expect(path: Path, length: int, what: str) -> None:
    if (found := _length(path)) != length:
        fault = "is truncated or mismatched" if found < length else "is too long"
        raise SprigError(f"{path} {fault}: it has {found:,} bytes, and {what} take {length:,}")


def _expect_digest(path: Path, found: str, listed: str | None) -> None:
    if listed not in (None, found):
        raise SprigError(f"{path} is damaged: it does not match its digest in {names.MANIFEST}")


def _check_steps(path: Path, offsets: NDArray[np.int64], longest: int) -> None:
    steps = np.diff(offsets)
    if offsets[0] or steps.min() < 1 or steps.max() > longest:
        raise SprigError(f"{path} is damaged: offsets must rise from 0 in steps of 1 to {longest}")


def _read(path: Path, start: int, length: int) -> bytearray:
    data = bytearray(length)
    with io.FileIO(path) as file:
        file.seek(start)
        if file.readinto(data) != length:
            raise SprigError(f"{path} was truncated after it was opened")
    return data


def all_finite(halves: bytes | bytearray) -> bool:
    # All exponent bits set is an infinity or a NaN; `np.isfinite` is ten times slower on halves.
    return bool((np.frombuffer(halves, "<u2") & 0x7FFF).max() < 0x7C00)


def _finite(path: Path, data: bytearray) -> NDArray[np.float16]:
    if not all_finite(data):
        raise SprigError(f"{path} is damaged: it holds values that are not finite")
    return np.frombuffer(data, "<f2")
