"""Labelled pictures of results, for the commands and the demo."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from sprig.tasks.parsing import Posterior
from sprig.viz.picture import Pixels, to_picture

PICTURE_SHARE = 0.2
# Dark to bright, with lightness rising steadily so that it also reads in grey.
RAMP = np.array([(0, 0, 8), (84, 18, 110), (186, 54, 86), (248, 140, 14), (252, 252, 170)])

Panels = dict[str, Image.Image]


def posterior_panels(image: Pixels, maps: Posterior, scale: int) -> Panels:
    largest = max((x1 - x0) * (y1 - y0) for x0, y0, x1, y1 in maps.leaves)
    return {
        "p(cut), 0 to 1": _map_over(image, maps.cuts, scale, 1),
        "p(likeliest leaf), 0 to 1": _map_over(image, maps.leaf_certainty, scale, 1),
        f"mean leaf area, 0 to {largest}": _map_over(image, maps.leaf_area, scale, largest),
    }


def bits_panels(image: Pixels, bits: NDArray[np.float64], scale: int) -> Panels:
    return {
        f"bpd, 0 to {bits.max():.2f}, mean {bits.mean():.3f}": _map_over(
            image, bits, scale, bits.max()
        )
    }


def _map_over(image: Pixels, values: NDArray[np.float64], scale: int, most: float) -> Image.Image:
    """`values` [H, W] from 0 (black) to `most` (pale yellow), with the picture showing faintly."""
    grey = to_picture(image, scale).convert("L").convert("RGB")
    levels, stops = np.nan_to_num(values / (most or 1.0)), np.linspace(0, 1, len(RAMP))
    colours = np.stack([np.interp(levels, stops, channel) for channel in RAMP.T], axis=-1)
    return Image.blend(to_picture(colours.round().astype(np.uint8), scale), grey, PICTURE_SHARE)
