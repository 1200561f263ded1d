"""Where a scene's objects are, for the optional training aids that use its record."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from sprig.data.example import Example
from sprig.data.scenes.vocab import GRID
from sprig.data.sources import Source


def object_mask(example: Example) -> NDArray[np.bool_]:
    """bool [H,W]: the pixels of objects. An object never reaches the corner of its cell."""
    mask = np.zeros(example.image.shape[:2], bool)
    for obj in example.record.get("objects", ()):
        if obj.get("cell"):
            x0, y0, x1, y1 = obj["cell"]
            cell = example.image[y0:y1, x0:x1]
            mask[y0:y1, x0:x1] = (cell != cell[:1, :1]).any(axis=2)
    return mask


def random_crops(
    examples: Source | Sequence[Example], n: int, size: int, seed: int, on_objects: bool = False
) -> NDArray[np.uint8]:
    """u8 [n,size,size,3] from random examples."""
    rng = np.random.default_rng(seed)
    chosen = [examples[int(i)] for i in rng.integers(len(examples), size=n)]
    crops = [_random_crop(example, size, rng, on_objects) for example in chosen]
    return np.array(crops, np.uint8).reshape(n, size, size, 3)


def _random_crop(
    example: Example, size: int, rng: np.random.Generator, on_objects: bool
) -> NDArray[np.uint8]:
    """u8 [size,size,3]: on the grid, or centred on an object if asked and the record has one."""
    room = np.array(example.image.shape[1::-1]) - size
    boxes = [obj["bbox"] for obj in example.record.get("objects", ()) if obj.get("bbox")]
    if on_objects and boxes:
        centre = np.array(boxes[rng.integers(len(boxes))], float).reshape(2, 2).mean(axis=0)
        x, y = np.clip(np.rint(centre - size / 2), 0, room).astype(int)
    else:
        x, y = GRID * rng.integers(room // GRID + 1)
    return example.image[y : y + size, x : x + size]
