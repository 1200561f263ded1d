"""Pairs the pictures of a folder with captions, from metadata tables or `.txt` sidecars."""

import os
import unicodedata
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sprig.data.images import FORMAT_NAMES, is_picture, visible_files
from sprig.data.importing.tables import read_table, read_text
from sprig.errors import SprigError

TABLES = ("metadata.csv", "metadata.jsonl")
MAX_CHARACTERS = 100_000


@dataclass
class Captioned:
    """Each picture's distinct captions, by file name, and a line for each thing that is wrong."""

    captions: dict[Path, list[str]] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)


def read_captions(folder: Path, caption_column: str | None = None) -> Captioned:
    """A table names files from its own folder; a picture that none names may have a sidecar."""
    if not folder.is_dir():
        raise SprigError(f"{folder}: no such folder")
    files = list(visible_files(folder))
    if not any(map(is_picture, files)):
        raise SprigError(f"{folder} holds no {FORMAT_NAMES} file")
    index, result = _Index(files), Captioned()
    listed: dict[Path, list[str]] = defaultdict(list)
    for table in _tables(files):
        for row in read_table(table, caption_column):
            file = index.find(table.parent, row.file_name)
            try:
                captions = listed[file] if file else []  # named here, so not again as uncaptioned
                if row.fault:
                    raise SprigError(row.fault)
                if file is None:
                    raise SprigError("is not in the folder" if row.file_name else "names no file")
                captions += _captions(row.caption)
            except SprigError as error:
                name = f" ({row.file_name:.200})" if row.file_name else ""
                result.problems.append(f"{table} line {row.line}{name} {error}")
    for file in files:
        try:
            if file not in listed and is_picture(file):
                listed[file] = _from_sidecar(file, index)
        except SprigError as error:
            result.problems.append(str(error))
        if listed.get(file):
            result.captions[file] = list(dict.fromkeys(listed[file]))
    return result


class _Index:
    """Finds a file as Windows and macOS would: whatever the slashes, case and accent encoding."""

    def __init__(self, files: list[Path]) -> None:
        self._files: dict[str, list[Path]] = defaultdict(list)
        for file in files:
            self._files[self._key(file)].append(file)

    @staticmethod
    def _key(path: Path) -> str:
        absolute = os.path.abspath(str(path).replace("\\", "/"))  # noqa: PTH100 (links stay)
        return unicodedata.normalize("NFC", absolute).casefold()

    def find(self, folder: Path, name: str) -> Path | None:
        matches = self._files.get(self._key(folder / name), [])
        if len(matches) > 1:
            matches = [file for file in matches if file == folder / name]
        return matches[0] if matches else None


def _tables(files: list[Path]) -> list[Path]:
    tables: dict[Path, Path] = {}
    for file in files:
        if file.name.lower() in TABLES and tables.setdefault(file.parent, file) != file:
            raise SprigError(f"{tables[file.parent]} and {file.name} may disagree; keep one")
    return list(tables.values())


def _from_sidecar(picture: Path, index: _Index) -> list[str]:
    for name in (picture.name, picture.stem):
        if sidecar := index.find(picture.parent, f"{name}.txt"):
            text = read_text(sidecar)
            try:
                return _captions(text)
            except SprigError as error:
                raise SprigError(f"{picture} ({sidecar.name}) {error}") from error
    raise SprigError(f"{picture} has no caption in {', '.join(TABLES)} or {picture.stem}.txt")


def _captions(value: Any) -> list[str]:
    """One caption or a list of them, each with its white space and accents in one form."""
    texts = [text for text in (value if isinstance(value, list) else [value]) if text is not None]
    if not all(isinstance(text, str) for text in texts):
        raise SprigError("has a caption that is not text")
    if any(len(text) > MAX_CHARACTERS for text in texts):
        raise SprigError(f"has a caption past the limit of {MAX_CHARACTERS:,} characters")
    if any(text.encode(errors="replace").decode() != text for text in texts):
        raise SprigError("has a caption with half a Unicode character")
    captions = [unicodedata.normalize("NFC", " ".join(text.split())) for text in texts]
    if not any(captions):
        raise SprigError("has no caption")
    return list(filter(None, captions))
