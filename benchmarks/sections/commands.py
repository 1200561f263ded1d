"""Each command with the shipped model, from launch to exit.

A cold start has no compiled kernels or encoded captions; a warm one has what the cold one left.
Each `sample` has a prompt of its own.
"""

import os
import shlex
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image

from benchmarks.timing import Row, seconds_of
from sprig.data.scenes import split_scene

ENTRY = "from sprig.cli import main; main()"
CACHES = "NUMBA_CACHE_DIR", "TRITON_CACHE_DIR", "SPRIG_CACHE"
STARTS = {"cold": "red", "warm": "blue", "again": "green"}
COMMANDS = {
    "--help": "",
    "sample": "'a {colour} circle' --out {start}-sample.png",
    "score": "pictures/0.png",
    "score pictures": "",
    "parse": "pictures/0.png",
    "parse --native": "large.png",
    "outliers": "pictures",
    "inspect": "",
    "inpaint": "pictures/0.png --mask mask.png --out {start}-inpaint.png",
    "edit": "pictures/0.png --add 'a blue square' --out {start}-edit.png",
    "export": "--out {start}-export",
    "data scenes": "--n 64 --encoder google-t5/t5-small --out {start}-scenes",
    "data import": "pictures --out {start}-import",
    "data show": "cold-scenes --out {start}-sheet.png",
}


def _write_inputs(folder: Path) -> None:
    (folder / "pictures").mkdir()
    large = Image.new("RGB", (256, 256))
    for position in range(16):
        scene = split_scene(0, "test", position)
        Image.fromarray(scene.image).save(folder / f"pictures/{position}.png")
        (folder / f"pictures/{position}.txt").write_text(scene.caption)
        large.paste(Image.fromarray(scene.image), (position % 4 * 64, position // 4 * 64))
    large.save(folder / "large.png")
    mask = Image.new("L", (64, 64))
    mask.paste(255, (16, 16, 48, 48))
    mask.save(folder / "mask.png")


def _seconds(code: str, arguments: str, folder: str, cache: Path) -> float:
    env = os.environ | dict.fromkeys(CACHES, str(cache))
    command = [sys.executable, "-c", code, *shlex.split(arguments)]
    return seconds_of(partial(subprocess.check_output, command, cwd=folder, env=env))


def rows() -> Iterator[Row]:
    programs = {"import torch": ("import torch", "")} | {
        f"sprig {name}": (ENTRY, f"{name} {arguments}") for name, arguments in COMMANDS.items()
    }
    with TemporaryDirectory() as scratch:
        _write_inputs(Path(scratch))
        for name, (code, arguments) in programs.items():
            cold, *warm = (
                _seconds(
                    code, arguments.format(start=start, colour=colour), scratch, Path(scratch, name)
                )
                for start, colour in STARTS.items()
            )
            yield from (Row(name, "cold", 1, [cold]), Row(name, "warm", 1, warm))
