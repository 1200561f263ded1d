"""Emoji pasted on crops of photographs: real pictures whose objects are known.

README.md credits the emoji. The photographs are those that scikit-image, scikit-learn and
Matplotlib install, and no photograph is in both splits.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from sprig.errors import SprigError
from sprig.files import atomic_folder

NAMES = (
    *("pizza", "cactus", "hamburger", "apple", "tomato", "banana", "grape", "watermelon"),
    *("strawberry", "carrot", "mushroom", "sunflower", "dog", "cat", "frog", "penguin"),
    *("turtle", "octopus", "whale", "bee", "butterfly", "fox", "rocket", "car"),
    *("bicycle", "anchor", "guitar", "balloon", "gift", "crown", "football", "ghost"),
)
PHOTOGRAPHS = {
    "train": (
        *(f"skimage/data/{name}.png" for name in ("astronaut", "coffee", "ihc", "motorcycle_left")),
        *(f"skimage/data/{name}.jpg" for name in ("retina", "hubble_deep_field")),
        "sklearn/datasets/images/china.jpg",
        "matplotlib/mpl-data/sample_data/grace_hopper.jpg",
    ),
    "val": (
        "skimage/data/chelsea.png",
        "skimage/data/rocket.jpg",
        "sklearn/datasets/images/flower.jpg",
    ),
}
CANVAS, SIDE, TILE = 64, 18, 64
MOST = 4

Box = tuple[int, int, int, int]


class Collage(NamedTuple):
    image: Image.Image
    objects: list[tuple[int, Box]]  # an index into NAMES, and the box of its opaque pixels
    caption: str


def collages(split: str, count: int, seed: int = 0) -> Iterator[Collage]:
    """One to four emoji each, at any pixel, but not on top of each other."""
    rng = np.random.default_rng([seed, list(PHOTOGRAPHS).index(split)])
    photographs, artwork = list(map(photograph, PHOTOGRAPHS[split])), emoji()
    for _ in range(count):
        image = _crop(photographs[rng.integers(len(photographs))], rng)
        objects, corners = [], _corners(int(rng.integers(1, MOST + 1)), rng)
        for kind, (x, y) in zip(
            rng.integers(len(NAMES), size=MOST).tolist(), corners, strict=False
        ):
            image.paste(artwork[kind], (x, y), artwork[kind])
            down, across = np.nonzero(np.asarray(artwork[kind])[..., 3] >= 128)
            x0, y0, x1, y1 = map(int, (across.min(), down.min(), across.max(), down.max()))
            objects.append((kind, (x + x0, y + y0, x + x1 + 1, y + y1 + 1)))
        yield Collage(image, objects, _caption([kind for kind, _ in objects], corners))


def write_collages(
    folder: Path, sizes: Mapping[str, int], captions: bool, jpeg: int | None, seed: int = 0
) -> None:
    """`folder/SPLIT/0000.png` and on, or .jpg of the quality `jpeg`."""
    if folder.is_file() or any(folder.glob("*")):
        raise SprigError(f"{folder} already exists: write to a new or empty folder")
    with atomic_folder(folder, replace=False) as partial:
        for split, count in sizes.items():
            (partial / split).mkdir()
            for index, collage in enumerate(collages(split, count, seed)):
                path = partial / split / f"{index:04d}.{'jpg' if jpeg else 'png'}"
                collage.image.save(path, quality=jpeg)
                if captions:
                    path.with_suffix(".txt").write_text(collage.caption, encoding="utf-8")


@cache
def emoji() -> list[Image.Image]:
    """RGBA, at the size that they are pasted."""
    with Image.open(Path(__file__).with_name("twemoji.png")) as sheet:
        corners = [
            (x, y) for y in range(0, sheet.height, TILE) for x in range(0, sheet.width, TILE)
        ]
        tiles = [sheet.crop((x, y, x + TILE, y + TILE)) for x, y in corners]
    return [tile.resize((SIDE, SIDE), Image.Resampling.LANCZOS) for tile in tiles]


@cache
def photograph(name: str) -> Image.Image:
    package, path = name.split("/", 1)
    with files(package).joinpath(path).open("rb") as file:
        # Without its colour profile, which would change the emoji when they are imported.
        return Image.fromarray(np.asarray(Image.open(file).convert("RGB")))


def _crop(whole: Image.Image, rng: np.random.Generator) -> Image.Image:
    """Made from 1.25 to 4 times smaller, so that it keeps no trace of a JPEG's blocks."""
    side = min(round(CANVAS * 1.25 * 3.2 ** rng.random()), *whole.size)
    x, y = (int(rng.integers(length - side + 1)) for length in whole.size)
    crop = whole.resize((CANVAS, CANVAS), Image.Resampling.LANCZOS, (x, y, x + side, y + side))
    return crop.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if rng.random() < 0.5 else crop


def _corners(count: int, rng: np.random.Generator) -> list[list[int]]:
    while True:
        corners = rng.integers(CANVAS - SIDE + 1, size=(count, 2))
        if (np.abs(corners[:, None] - corners).max(2) < SIDE).sum() == count:
            return corners.tolist()


def _caption(kinds: Sequence[int], corners: Sequence[Sequence[int]]) -> str:
    *others, last = (f"{'an' if NAMES[k][0] in 'aeiou' else 'a'} {NAMES[k]}" for k in kinds)
    if len(kinds) != 2:
        return f"{', '.join(others)} and {last}" if others else last
    across, down = (b - a for a, b in zip(*corners, strict=True))
    if abs(across) >= abs(down):
        return f"{others[0]} to the {'left' if across > 0 else 'right'} of {last}"
    return f"{others[0]} {'above' if down > 0 else 'below'} {last}"
