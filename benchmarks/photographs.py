"""Writes the crops of photographs on which the shipped model's lossy view trains.

Its model card credits them. Some come with SPRIG's libraries, and the rest are in Debian's
lomiri-wallpapers-16.04.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path
from random import Random

import numpy as np
from PIL import Image, ImageEnhance

from sprig.data.emoji import PHOTOGRAPHS, photograph
from sprig.data.lossy_copies import compressed
from sprig.files import atomic_folder

WALLPAPERS = (
    *(
        f"{name}_by_Aitzol_Berasategi"
        for name in ("aitzgorri", "friends", "life", "picosdeeuropa", "sunset")
    ),
    *("Picture_0B_by_freespace", "Picture_1A_by_freespace", "umang_by_Abhishek_Mudgal"),
    *("seeding_by_Clements_Engelhardt", "Wine_by_Jakkub_Mede"),
)
SIDE = 64
SMALLEST = 256  # px: a pyramid ends about here


def pyramid(image: Image.Image) -> list[Image.Image]:
    levels = [image]
    while min(levels[-1].size) >= 2 * SMALLEST:
        levels.append(levels[-1].reduce(2))
    return levels


def crop(levels: Sequence[Image.Image], rng: Random) -> Image.Image:
    """At any scale, turned any way. Some are grey, recoloured, enlarged or compressed."""
    source = rng.choice([*levels, levels[-1]])
    zoom = rng.choices([1.0, rng.uniform(0.4, 1), 6 ** rng.random()], [3, 1, 10])[0]
    side = min(round(SIDE * zoom), *source.size)
    x, y = (rng.randrange(length - side + 1) for length in source.size)
    image = source.crop((x, y, x + side, y + side))
    if rng.random() < 0.5:
        image = Image.merge("RGB", rng.sample(image.split(), 3))
    if rng.random() < 0.3:  # which clips highlights and shadows, as cameras do
        image = ImageEnhance.Contrast(image).enhance(rng.uniform(0.7, 2))
    image = image.transpose(rng.choice(list(Image.Transpose)))
    if rng.random() < 0.15:
        image = compressed(image, "JPEG", rng.randint(60, 98))
    if rng.random() < 0.08:
        image = image.convert("L")
    method = rng.choice([*Image.Resampling, *[Image.Resampling.LANCZOS] * 12])
    image = image.resize((SIDE, SIDE), method)
    if rng.random() < 0.1:
        image = compressed(image, "JPEG", rng.randint(60, 98))
    return image.convert("RGB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wallpapers", type=Path, help="the folder of those pictures")
    parser.add_argument("--out", type=Path, required=True, help="a new folder")
    parser.add_argument("--n", type=int, default=12000)
    options, rng = parser.parse_args(), Random(0)
    images = list(map(photograph, PHOTOGRAPHS["train"]))
    for name in WALLPAPERS:
        with Image.open(options.wallpapers / f"{name}.jpg") as image:
            images.append(Image.fromarray(np.asarray(image.convert("RGB"))))
    pyramids = list(map(pyramid, images))
    with atomic_folder(options.out, replace=False) as partial:
        for index in range(options.n):
            crop(rng.choice(pyramids), rng).save(partial / f"{index:05d}.png", compress_level=1)


if __name__ == "__main__":
    main()
