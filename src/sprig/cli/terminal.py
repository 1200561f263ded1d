"""Printing. File names and captions are the user's text, and never reach a terminal as codes."""

import json
import sys
from collections.abc import Mapping
from typing import Any


def say(line: str, err: bool = False) -> None:
    text = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line)
    print(text, file=sys.stderr if err else sys.stdout)


def report(as_json: bool, record: Mapping[str, Any], *lines: str) -> None:
    """One result, for a program or for a person."""
    for line in [json.dumps(record)] if as_json else lines:
        say(line)
