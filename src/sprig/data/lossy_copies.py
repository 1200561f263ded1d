"""A picture as it might come back after being shared: resized, compressed, or both."""

import io
from random import Random

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from sprig.data.images import load_image

FILTERS = list(Image.Resampling)
SCALES = 0.65, 6.0
QUALITIES = 60, 100, 70  # the least, the most and the commonest


def compressed(image: Image.Image, kind: str, quality: int, **options: int) -> Image.Image:
    file = io.BytesIO()
    image.save(file, kind, quality=quality, **options)
    return Image.open(file).convert("RGB")


def lossy_copy(pixels: NDArray[np.uint8], rng: Random) -> NDArray[np.uint8]:
    """uint8 [H, W, 3], as the loader would give it back. A few are unchanged."""
    image, chance = Image.fromarray(pixels), rng.random()
    quality = round(rng.triangular(*QUALITIES))
    if 0.04 < chance < 0.5:
        scale = SCALES[0] * (SCALES[1] / SCALES[0]) ** rng.random() ** 1.5
        size = round(scale * image.width), round(scale * image.height)
        image = image.resize(size, rng.choice(FILTERS))
    if chance > 0.95:
        image = compressed(image, "WEBP", quality, method=0)
    elif chance > 0.3:
        image = compressed(image, "JPEG", quality, subsampling=rng.choice([0, 2, 2, 2]))
    return load_image(image, pixels.shape[:2]).pixels
