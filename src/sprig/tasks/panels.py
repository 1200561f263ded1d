"""Maps of results, each under its title and over its colour bar."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from sprig.tasks.parsing import Posterior
from sprig.viz.keys import heat_map, with_colour_bar
from sprig.viz.picture import Pixels

Panels = dict[str, Image.Image]


def posterior_panels(image: Pixels, maps: Posterior, scale: int) -> Panels:
    largest = max((x1 - x0) * (y1 - y0) for x0, y0, x1, y1 in maps.leaves)
    return {
        "probability of a cut": _panel(image, maps.cuts, 1, scale),
        "probability of the likeliest leaf": _panel(image, maps.leaf_certainty, 1, scale),
        "mean leaf area, in pixels": _panel(image, maps.leaf_area, largest, scale),
    }


def bits_panels(image: Pixels, bits: NDArray[np.float64], scale: int) -> Panels:
    return {f"bits per subpixel, mean {bits.mean():.3f}": _panel(image, bits, bits.max(), scale)}


def _panel(image: Pixels, values: NDArray[np.float64], most: float, scale: int) -> Image.Image:
    return with_colour_bar(heat_map(image, values, most, scale), most)
