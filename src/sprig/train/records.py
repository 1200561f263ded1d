"""Reading a run folder's config and log, without torch."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from sprig.errors import SprigError

CONFIG, SCALARS, HISTORY = "config.yaml", "scalars.jsonl", "history.jsonl"
CONFIG_HEADER = "# SPRIG run folder, format 1\n"


def is_run(folder: Path) -> bool:
    if not (folder / CONFIG).is_file():
        return False
    with (folder / CONFIG).open(encoding="utf-8-sig", errors="replace") as file:
        return file.read(len(CONFIG_HEADER)) == CONFIG_HEADER


def read_config(run_dir: Path) -> dict[str, Any]:
    try:
        config = yaml.safe_load((run_dir / CONFIG).read_bytes())
    except (yaml.YAMLError, RecursionError) as error:
        raise SprigError(
            f"{run_dir / CONFIG} is damaged: {' '.join(str(error).split())}"
        ) from error
    if not isinstance(config, dict):
        raise SprigError(f"{run_dir / CONFIG} holds no settings")
    return config


def whole_rows(path: Path) -> Iterator[tuple[dict[str, Any], int]]:
    """Each row of a log with its length in bytes, less a last one that a kill has torn."""
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            try:
                row = json.loads(line)
            except ValueError:
                row = None
            if isinstance(row, dict) and isinstance(row.get("step"), int) and line.endswith(b"\n"):
                yield row, len(line)
            elif file.read().strip():
                raise SprigError(f"{path} line {number} is not a JSON object with a step")


def read_scalars(run_dir: Path) -> list[dict[str, Any]]:
    path = run_dir / SCALARS
    return [row for row, _ in whole_rows(path)] if path.exists() else []
