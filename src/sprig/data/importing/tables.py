"""The rows of a `metadata.csv` or `metadata.jsonl`."""

import csv
import io
import json
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sprig.errors import SprigError

FILE_COLUMNS = ("file_name", "filename", "image_file_name")
CAPTION_COLUMNS = ("text", "caption", "captions", "prompt")
_DELIMITERS = ",;\t|"


@dataclass(frozen=True)
class Row:
    """A line of a table: a file's name and its caption or captions, or else a `fault`."""

    line: int
    file_name: str = ""
    caption: Any = None
    fault: str | None = None


def read_text(path: Path) -> str:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise SprigError(f"{path} cannot be read: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise SprigError(
            f'{path} is not UTF-8; save it as UTF-8 (in Excel, "CSV UTF-8")'
        ) from error
    if "\0" in text:
        raise SprigError(f"{path} holds zero bytes, so it is not UTF-8 text; save it as UTF-8")
    return text


def read_table(path: Path, caption_column: str | None = None) -> Iterator[Row]:
    wanted = (_key(caption_column),) if caption_column else CAPTION_COLUMNS
    read = _csv_rows if path.suffix.lower() == ".csv" else _json_rows
    return read(path, wanted)


def _key(heading: str) -> str:
    return re.sub(r"[\s-]+", "_", heading.strip().lower())


def _column(headings: list[str], wanted: Collection[str]) -> int:
    found = [i for i, heading in enumerate(headings) if _key(heading) in wanted]
    if len(found) != 1:
        hint = "" if wanted is FILE_COLUMNS else "; choose one with --caption-column"
        raise SprigError(
            f"needs exactly one column named {' or '.join(wanted)}, "
            f"and has {', '.join(filter(None, headings)):.200}{hint}"
        )
    return found[0]


def _json_rows(path: Path, wanted: Collection[str]) -> Iterator[Row]:
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if not line.strip():
            continue
        try:
            fields = json.loads(line)
            if not isinstance(fields, dict):
                raise SprigError("is not a JSON object")
            keys, values = list(fields), list(fields.values())
            name, caption = (values[_column(keys, names)] for names in (FILE_COLUMNS, wanted))
            yield Row(number, str(name or "").strip(), caption)
        except SprigError as error:
            yield Row(number, fault=str(error))
        except (ValueError, RecursionError) as error:
            yield Row(number, fault=f"is not one line of JSON ({getattr(error, 'msg', error)})")


def _csv_rows(path: Path, wanted: Collection[str]) -> Iterator[Row]:
    lines = io.StringIO(read_text(path))
    header_line, delimiter, headings = _header(path, lines)
    try:
        columns = [_column(headings, names) for names in (FILE_COLUMNS, wanted)]
    except SprigError as error:
        raise SprigError(f"{path} {error}") from error
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    number = header_line + 1
    try:
        for cells in reader:
            filled = {i: cell.strip() for i, cell in enumerate(cells) if cell.strip()}
            name, caption = (filled.get(column, "") for column in columns)
            # An unnamed first column is an index, as pandas writes one.
            if any(i > min(columns) and not "".join(headings[i : i + 1]).strip() for i in filled):
                fault = f"has more cells than the header; quote a caption that holds {delimiter!r}"
                yield Row(number, name, fault=fault)
            elif filled:
                yield Row(number, name, caption)
            number = header_line + reader.line_num + 1
    except csv.Error as error:
        raise SprigError(f"{path} line {number}: {error}; check its quotation marks") from error


def _header(path: Path, lines: Iterator[str]) -> tuple[int, str, list[str]]:
    """The first line that names the file column, and the delimiter with which it does."""
    for number, line in enumerate(lines, 1):
        for delimiter in sorted(_DELIMITERS, key=line.count, reverse=True):
            line = line[: csv.field_size_limit()]
            headings = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            if any(_key(heading) in FILE_COLUMNS for heading in headings):
                return number, delimiter, headings
    raise SprigError(f"{path} has no header row with a file_name column")
