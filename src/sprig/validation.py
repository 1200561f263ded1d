"""Pydantic's complaints as one-line user errors."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from pydantic import ConfigDict, ValidationError

from sprig.errors import SprigError

MAX_CAPTION = 100_000  # characters
STRICT = ConfigDict(extra="forbid", allow_inf_nan=False)
Built = TypeVar("Built")


def validated[Built](
    kind: Callable[..., Built], values: Mapping[str, Any], prefix: str = ""
) -> Built:
    """`kind(**values)`, or one line that names the full keys at fault."""
    try:
        return kind(**{str(key): value for key, value in values.items()})
    except ValidationError as error:
        raise SprigError(complaints(error, prefix)) from error


def complaints(error: ValidationError, prefix: str = "") -> str:
    problems = []
    for problem in error.errors():
        key = prefix + ".".join(map(str, problem["loc"]))
        if problem["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
            problems.append(f"unknown config key {key}")
        elif problem["type"] == "missing":
            problems.append(f"{key} is missing")
        elif not problem["loc"]:
            problems.append(problem["msg"].removeprefix("Value error, "))
        else:
            problems.append(f"{key}={problem['input']!r:.80}: {problem['msg'].lower()}")
    return "; ".join(problems)


def caption_fault(caption: object) -> str | None:
    """What keeps `caption` from being one, if anything, to follow "a caption that"."""
    if not isinstance(caption, str):
        return "is not text"
    if len(caption) > MAX_CAPTION:
        return f"has {len(caption):,} characters, past the limit of {MAX_CAPTION:,}"
    if caption.encode(errors="replace").decode() != caption:
        return "is not Unicode text: it holds stray bytes or half a Unicode character"
    return None
