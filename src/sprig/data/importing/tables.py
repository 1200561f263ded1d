"""The rows of a table of captions: CSV, JSON lines or JSON."""

import ast
import csv
import io
import json
import re
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sprig.caption_limits import MAX_CAPTION
from sprig.errors import SprigError

FILE_COLUMNS = ("file_name", "filename", "image_file_name")
CAPTION_COLUMNS = ("text", "caption", "captions", "prompt")
SPLIT_COLUMNS = re.compile(
    r"(\w+_)?(split|set|subset|partition|fold|phase|usage)(_name)?|is_(train|val|test)\w*"
)
_DELIMITERS = ",;\t|"
_STRING = r"""(?:'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+")"""
_LIST = re.compile(
    rf"(?:array\()?[\[(](?:\s*+(?:u?{_STRING}|np\.str_\({_STRING}\)|None|null|nan|NaN),?)*+\s*[\])]"
    r"(?:,\s*dtype=\S+\)|\))?"
)
# A number stays as it was written, and pandas' NaN is an empty cell.
_JSON = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None)


@dataclass(frozen=True)
class Row:
    """A file's name and its caption or captions, or else a `fault`. `place` is like "line 3".

    `splits` has the cells that may name a split, by their headings.
    """

    place: str
    file_name: str = ""
    caption: Any = None
    splits: tuple[tuple[str, str], ...] = ()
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


def read_table(
    path: Path, caption_column: str | None, is_picture: Callable[[str], bool]
) -> list[Row]:
    """Empty for a JSON file about something else. `is_picture(name)`: the folder has that one."""
    wanted = (_key(caption_column),) if caption_column else CAPTION_COLUMNS
    text = read_text(path)
    try:
        match path.suffix.lower():
            case ".jsonl" if not text.lstrip().startswith("["):
                return _object_rows(_json_lines(text), wanted)
            case ".json" | ".jsonl":
                return _object_rows(_json_entries(text, wanted, is_picture), wanted)
            case _:
                with _cells_up_to(len(text)):
                    return list(_csv_rows(text, wanted, is_picture))
    except SprigError as error:
        raise SprigError(f"{path} {error}") from error


def _key(heading: str) -> str:
    return re.sub(r"[\s-]+", "_", heading.strip().lower())


def _columns(headings: list[str], wanted: Collection[str]) -> tuple[int, int | None, list[int]]:
    """The file's column, the caption's if there is one, and those that may name a split."""
    keys = [_key(heading) for heading in headings]
    files, captions = (
        [i for i, key in enumerate(keys) if key in names] for names in (FILE_COLUMNS, wanted)
    )
    if len(files) != 1 or len(captions) > 1:
        raise _no_column(headings, wanted if len(files) == 1 else FILE_COLUMNS)
    splits = [i for i, key in enumerate(keys) if SPLIT_COLUMNS.fullmatch(key)]
    return files[0], captions[0] if captions else None, splits


def _no_column(headings: Iterable[str], wanted: Collection[str]) -> SprigError:
    hint = "" if wanted is FILE_COLUMNS else "; choose one with --caption-column"
    return SprigError(
        f"needs exactly one column named {' or '.join(wanted)}, "
        f"and has {', '.join(filter(None, headings)):.200}{hint}"
    )


def _check_captioned(headings: Collection[str], wanted: Collection[str]) -> None:
    """Only a table of nothing but files and splits may lack captions; another has them misnamed."""
    keys = set(map(_key, headings)) - {"", *FILE_COLUMNS}
    bare = wanted is CAPTION_COLUMNS and all(map(SPLIT_COLUMNS.fullmatch, keys))
    if not bare and keys.isdisjoint(wanted):
        raise _no_column(headings, wanted)


def _object_rows(entries: Iterable[tuple[str, Any] | Row], wanted: Collection[str]) -> list[Row]:
    rows, layouts = [], {}
    for entry in entries:
        if isinstance(entry, Row):
            rows.append(entry)
            continue
        place, fields = entry
        try:
            if not isinstance(fields, dict):
                raise SprigError("is not a JSON object")
            keys, values = tuple(fields), list(fields.values())
            if keys not in layouts:
                layouts[keys] = _columns(list(keys), wanted)
        except SprigError as error:
            rows.append(Row(place, fault=str(error)))
            continue
        name, caption, others = layouts[keys]
        splits = tuple((_key(keys[i]), str(values[i])) for i in others if values[i] is not None)
        text = None if caption is None else values[caption]
        rows.append(Row(place, str(values[name] or "").strip(), text, splits))
    if layouts:
        _check_captioned(dict.fromkeys(key for keys in layouts for key in keys), wanted)
    return rows


def _json_lines(text: str) -> Iterator[tuple[str, Any] | Row]:
    for number, line in enumerate(text.split("\n"), 1):
        try:
            if line.strip():
                yield f"line {number}", _JSON.decode(line)
        except (ValueError, RecursionError) as error:
            # Its picture must not be taken for one that has no caption.
            name = re.search(rf"""(?:{"|".join(FILE_COLUMNS)})['"]\s*:\s*['"]([^'"]+)""", line)
            fault = f"is not one line of JSON ({getattr(error, 'msg', error)})"
            yield Row(f"line {number}", name[1] if name else "", fault=fault)


def _json_entries(
    text: str, wanted: Collection[str], is_picture: Callable[[str], bool]
) -> Iterable[tuple[str, Any] | Row]:
    try:
        content = _JSON.decode(text)
    except (ValueError, RecursionError) as error:
        if getattr(error, "msg", "") == "Extra data":  # as `datasets` writes a .json
            return _json_lines(text)
        raise SprigError(f"is not JSON: {error}") from error
    records = _records(content, next(iter(wanted)), is_picture)
    return ((f"entry {number}", record) for number, record in enumerate(records, 1))


def _records(content: Any, caption: str, is_picture: Callable[[str], bool]) -> list[Any]:
    """One object for each row, whichever way the JSON holds its table; none if it holds none."""

    def names_file(record: Any) -> bool:
        return isinstance(record, dict) and any(_key(key) in FILE_COLUMNS for key in record)

    def entries(column: Any) -> dict[Any, Any]:
        return column if isinstance(column, dict) else dict(enumerate(column))

    match content:
        case [*records]:
            return records if any(map(names_file, records)) else []
        case {"columns": [*columns], "data": [*rows]} if all(isinstance(r, list) for r in rows):
            named = [dict(zip(map(str, columns), row, strict=False)) for row in rows]
            return _records(named, caption, is_picture)
        case {"images": [*images], "annotations": [*notes]} if all(
            isinstance(part, dict) for part in (*images, *notes)
        ):  # COCO's
            by_id = {str(image.get("id")): image for image in images}
            joined = [by_id.get(str(note.get("image_id")), {}) | note for note in notes]
            return _records(joined, caption, is_picture)
        case dict() if names_file(content):  # by column, or a single row
            if not all(isinstance(column, dict | list) for column in content.values()):
                return [content]
            table = {key: entries(column) for key, column in content.items()}
            if any(column.keys() != next(iter(table.values())).keys() for column in table.values()):
                raise SprigError("has columns of different lengths")
            return [{key: table[key][i] for key in table} for i in next(iter(table.values()))]
        case dict() if any(map(names_file, content.values())):
            return list(content.values())
        case dict():
            # Lists under keys, which may name splits; or else captions under files' names.
            if lists := [
                [{"list_set": key} | record for record in rows]
                for key, rows in content.items()
                if isinstance(rows, list) and rows and all(map(names_file, rows))
            ]:
                return [record for records in lists for record in records]
            if any(map(is_picture, content)):
                return [
                    {"file_name": name} | (value if isinstance(value, dict) else {caption: value})
                    for name, value in content.items()
                ]
    return []


@contextmanager
def _cells_up_to(length: int) -> Iterator[None]:
    before = csv.field_size_limit(min(length + 1, 2**31 - 1))
    try:
        yield
    finally:
        csv.field_size_limit(before)


def _csv_rows(
    text: str, wanted: Collection[str], is_picture: Callable[[str], bool]
) -> Iterator[Row]:
    lines = io.StringIO(text)
    header_line, delimiter, headings = _header(lines)
    file, caption, others = _columns(headings, wanted)
    _check_captioned(headings, wanted)
    keys, body = [_key(heading) for heading in headings], lines.readlines()

    def is_row(line: str) -> bool:
        cells = line.split(delimiter)
        places = [i for i in {file, len(cells) + file - len(keys)} if 0 <= i < len(cells)]
        names = [cells[i].strip().strip('"') for i in places]
        return any(
            is_picture(name) or (len(cells) > 1 and re.fullmatch(r"\S+\.(png|jpe?g)", name, re.I))
            for name in names
        )

    reader = csv.reader(body, delimiter=delimiter, skipinitialspace=True, strict=True)
    start = 0
    try:
        for cells in reader:
            spanned = body[start : reader.line_num]
            if len(spanned) > 1 and sum(map(is_row, spanned)) > 1:
                raise csv.Error(f"a quoted cell runs over the next {len(spanned) - 1} lines")
            place, start = f"line {header_line + start + 1}", reader.line_num
            filled = {i: cell.strip() for i, cell in enumerate(cells) if cell.strip()}
            name, first = filled.get(file, ""), min(file, file if caption is None else caption)
            # An unnamed first column is an index, as pandas writes one.
            if any(i > first and not "".join(keys[i : i + 1]) for i in filled):
                fault = f"has more cells than the header; quote a caption that holds {delimiter!r}"
                yield Row(place, name, fault=fault)
            elif filled:
                splits = tuple((keys[i], filled[i]) for i in others if i in filled)
                cell = None if caption is None else _list_or_text(filled.get(caption, ""))
                yield Row(place, name, cell, splits)
    except csv.Error as error:
        raise SprigError(
            f"line {header_line + start + 1}: {error}; check its quotation marks"
        ) from error


def _list_or_text(cell: str) -> str | list[Any]:
    """A list as JSON, Python or NumPy prints it. NumPy's has no commas, so `ast` would join it."""
    if len(cell) > MAX_CAPTION or not _LIST.fullmatch(cell):
        return cell
    items = cell.partition("dtype=")[0] if cell.startswith("array(") else cell
    strings = re.findall(_STRING, items)
    if cell.startswith("(") and "," not in re.sub(_STRING, "", cell):  # words in brackets
        return cell
    with suppress(ValueError):
        return json.loads(cell, parse_constant=lambda _: None)
    with suppress(SyntaxError, ValueError), warnings.catch_warnings(action="ignore"):
        return [ast.literal_eval(string) for string in strings]
    return cell


def _header(lines: Iterator[str]) -> tuple[int, str, list[str]]:
    """The first line that names the file column, and the delimiter with which it does."""
    for number, line in enumerate(lines, 1):
        for delimiter in sorted(_DELIMITERS, key=line.count, reverse=True):
            headings = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            if any(_key(heading) in FILE_COLUMNS for heading in headings):
                return number, delimiter, headings
    raise SprigError("has no header row with a file_name column")
