"""Running sections, and the JSON file that keeps their rows."""

import json
import sys
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict
from importlib import import_module
from multiprocessing import get_context
from pathlib import Path

from benchmarks.timing import Row

VERSION = 1
Results = dict[str, list[Row]]


def announced(rows: Iterable[Row]) -> list[Row]:
    """Take the measurements, with a line for each as it comes."""
    taken = []
    for row in rows:
        what = f"{row.subject}: {row.task} × {row.count} ({row.path})"
        print(f"{what}: {1000 * row.each:,.2f} ms each", file=sys.stderr, flush=True)
        taken.append(row)
    return taken


def _rows(section: str) -> list[Row]:
    return announced(import_module(f"benchmarks.sections.{section}").rows())


def run_section(section: str) -> list[Row]:
    """In a new process, so that no other section's memory counts towards its peaks."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_rows, section).result()


def save(path: Path, machine: dict[str, str], results: Results) -> None:
    sections = {name: list(map(asdict, rows)) for name, rows in results.items()}
    path.parent.mkdir(parents=True, exist_ok=True)
    document = {"version": VERSION, "machine": machine, "sections": sections}
    path.write_text(json.dumps(document, ensure_ascii=False) + "\n", encoding="utf-8")


def earlier(path: Path, machine: dict[str, str]) -> Results:
    """What `save` left there, if it is of this version and from the same machine."""
    document = json.loads(path.read_bytes()) if path.exists() else {}
    if (document.get("version"), document.get("machine")) != (VERSION, machine):
        return {}
    return {name: [Row(**row) for row in rows] for name, rows in document["sections"].items()}
