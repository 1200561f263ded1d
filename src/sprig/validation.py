"""Pydantic's complaints as one-line user errors."""

from collections.abc import Callable, Mapping
from typing import Any

from pydantic import ConfigDict, ValidationError

from sprig.errors import SprigError

STRICT = ConfigDict(extra="forbid", allow_inf_nan=False)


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
