"""Each set writes its pictures to train/ and val/ of a folder, and gives val's true objects."""

import json
import shutil
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.real.scores import Thing
from sprig.data.emoji import collages, write_collages

GAMES = ("breakout", "pong", "space_invaders")
SIZES = {"train": 4000, "val": 400}
FRAMES_APART = 12

Truth = dict[str, list[Thing]]
"""By file name, in the file's own pixels."""


class Absent(Exception):
    """A set's source is not on this machine."""


def _emoji(folder: Path, data: Path, captions: bool = False, jpeg: int | None = None) -> Truth:
    write_collages(folder, SIZES, captions, jpeg)
    names = sorted(path.name for path in (folder / "val").glob("*.[pj]*g"))
    objects = (
        [Thing(*each) for each in collage.objects] for collage in collages("val", len(names))
    )
    return dict(zip(names, objects, strict=True))


def _cifar10(folder: Path, data: Path) -> Truth:
    for split, name in (("train", "train"), ("val", "test")):
        if not (sheet := data / f"cifar10-{name}.webp").exists():
            raise Absent(f"it needs {sheet}")
        _save(folder / split, _tiles(sheet, 32, 32))
    return {}


def _clevr(folder: Path, data: Path) -> Truth:
    if not (scenes := data / "clevr/scenes/CLEVR_val_scenes.json").exists():
        raise Absent(f"it needs {scenes}")
    for split, most in SIZES.items():
        (folder / split).mkdir(parents=True)
        for file in sorted((data / "clevr/images" / split).glob("*.png"))[:most]:
            shutil.copyfile(file, folder / split / file.name)
    if (more := data / "clevr-hans.webp").exists():
        _save(folder / "train", _tiles(more, 96, 64))
    with Image.open(next((folder / "val").iterdir())) as first:
        middle, reach = first.width / 2, first.height / 2  # the import crops a square
    return {
        scene["image_filename"]: [
            Thing(each["color"], each["pixel_coords"][:2])
            for each in scene["objects"]
            if abs(each["pixel_coords"][0] - middle) < reach
        ]
        for scene in json.loads(scenes.read_text())["scenes"]
    }


def _atari(game: str, folder: Path, data: Path) -> Truth:
    for seed, (split, count) in enumerate(SIZES.items()):
        _save(folder / split, frames(game, count, seed))
    return {}


def frames(game: str, count: int, seed: int) -> Iterator[Image.Image]:
    """Of random play. Each is new, so that none counts twice."""
    from ale_py import ALEInterface, LoggerMode, roms

    ALEInterface.setLoggerMode(LoggerMode.Error)
    console, rng, seen = ALEInterface(), np.random.default_rng(seed), set()
    console.setInt("random_seed", seed + 1)
    console.loadROM(roms.get_rom_path(game))
    actions = console.getMinimalActionSet()
    while len(seen) < count:
        action = actions[rng.integers(len(actions))]
        for _ in range(rng.integers(1, FRAMES_APART)):
            console.act(action)
        if console.game_over():
            console.reset_game()
        if (key := hash((screen := console.getScreenRGB()).tobytes())) not in seen:
            seen.add(key)
            yield Image.fromarray(screen)


def _tiles(sheet: Path, width: int, height: int) -> Iterator[Image.Image]:
    with Image.open(sheet) as whole:
        for y in range(0, whole.height, height):
            for x in range(0, whole.width, width):
                yield whole.crop((x, y, x + width, y + height))


def _save(folder: Path, pictures: Iterator[Image.Image]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for index, picture in enumerate(pictures):
        picture.save(folder / f"{index:05d}.png", compress_level=1)


SETS: dict[str, Callable[[Path, Path], Truth]] = {
    "emoji": _emoji,
    "emoji-jpeg": partial(_emoji, jpeg=90),
    "emoji-captions": partial(_emoji, captions=True),
    "cifar10": _cifar10,
    "clevr": _clevr,
    **{game: partial(_atari, game) for game in GAMES},
}
CANVASES = {"cifar10": "32"} | dict.fromkeys(GAMES, "80x64")
SAME_PICTURES = {"emoji-captions": "emoji"}  # the ground reads no captions
