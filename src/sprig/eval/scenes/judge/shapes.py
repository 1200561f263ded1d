"""Names a blob by drawing every object it could be and keeping the closest drawing.

A drawing differs from the ground by `coverage · (ink · shading − ground)`. Coverage ranges over
shapes, sizes and quarter-pixel offsets, shading over textures at every phase, and the ink that
fits each pair best has a closed form, so the whole search is one matrix product.
"""

from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np

from sprig.data.scenes import vocab
from sprig.data.scenes.render import render_object
from sprig.data.scenes.vocab import CELL
from sprig.eval.scenes.judge.backdrop import Floats, Unreadable, name_colour

MAX_MISFIT = 0.25
"""The norm of what the best drawing leaves unexplained, over the norm of the blob."""
MAX_FLAW = 0.3
"""The same for the worst 2×2 pixels' mean, over the contrast: catches a bite or a wart."""

_OFFSETS = np.arange(-5, 6) / 4
_TEXTURE_PERIOD = 4


@dataclass(frozen=True)
class _Templates:
    """M outlines and T textures over the P pixels of a cell."""

    outlines: list[tuple[str, str]]
    textures: list[str]
    coverage: Floats  # [M, P]
    shading: Floats  # [T, P]
    overlap: Floats  # [M, T], the sum of coverage² · shading
    energy: Floats  # [M, T], the sum of coverage² · shading²


def read_object(difference: Floats, ground: Floats) -> dict[str, str]:
    """The size, texture, color and shape of a blob.

    `difference` [16, 16, 3] is the picture minus `ground` [3], with the blob in the middle.
    """
    bank = _templates()
    blob = difference.reshape(-1, 3)
    shaded = (blob[:, :, None] * bank.shading.T[:, None]).reshape(len(blob), -1)
    pull = (bank.coverage @ shaded).reshape(len(bank.coverage), 3, -1)  # [M, 3, T]
    pull += ground[:, None] * bank.overlap[:, None]
    uncovered = 2 * bank.coverage @ (blob @ ground) + (ground @ ground) * bank.energy[:, 0]
    error = uncovered[:, None] - np.einsum("mct,mct->mt", pull, pull) / bank.energy
    outline, texture = np.unravel_index(error.argmin(), error.shape)

    ink = pull[outline, :, texture] / bank.energy[outline, texture]
    paint = bank.shading[texture, :, None] * ink - ground
    rest = (blob - bank.coverage[outline, :, None] * paint).reshape(difference.shape)
    misfit = np.linalg.norm(rest) / np.linalg.norm(blob)
    pooled = (rest[1:, 1:] + rest[1:, :-1] + rest[:-1, 1:] + rest[:-1, :-1]) / 4
    flaw = np.linalg.norm(pooled, axis=-1).max() / np.linalg.norm(paint, axis=-1).max()
    size, shape = bank.outlines[outline]
    if misfit > MAX_MISFIT or flaw > MAX_FLAW:
        raise Unreadable(
            f"no clean shape: nearest is a {size} {bank.textures[texture]} {shape}, "
            f"misfit {misfit:.2f}, flaw {flaw:.2f}"
        )
    color = name_colour(ink, vocab.COLORS, vocab.COLOR_JITTER, "an object")
    return {"size": size, "texture": bank.textures[texture], "color": color, "shape": shape}


def _white_on_black(shape: str, texture: str, bbox: list[float]) -> Floats:
    obj = {"shape": shape, "texture": texture, "rgb": [255] * 3, "cell": [0, 0], "bbox": bbox}
    return render_object(obj, (0, 0, 0))[..., 0].astype(np.float32) / 255


@cache
def _templates() -> _Templates:
    outlines, coverages = [], []
    for (size, width), shape in product(vocab.SIZES.items(), vocab.SHAPES):
        height = width * vocab.RECTANGLE_HEIGHT if shape == "rectangle" else width
        for dx, dy in product(_OFFSETS, repeat=2):
            x, y = (CELL - width) / 2 + dx, (CELL - height) / 2 + dy
            outlines.append((size, shape))
            coverages.append(_white_on_black(shape, "solid", [x, y, x + width, y + height]).ravel())
    phases = {}
    for texture in vocab.TEXTURES:  # solid comes first, so energy[:, 0] is the sum of coverage²
        pattern = _white_on_black("square", texture, [0, 0, CELL, CELL])
        for shift in product(range(_TEXTURE_PERIOD), repeat=2):
            phases[tuple(np.roll(pattern, shift, (0, 1)).ravel())] = texture
    coverage, shading = np.stack(coverages), np.array(list(phases), np.float32)
    overlap, energy = coverage**2 @ shading.T, coverage**2 @ shading.T**2
    return _Templates(outlines, list(phases.values()), coverage, shading, overlap, energy)
