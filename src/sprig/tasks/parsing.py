"""The trees that explain a picture: the best one, draws, and how sure the model is."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from sprig.grammar.tree import Rect
from sprig.lattice import Lattice
from sprig.model.sprig import SprigModel
from sprig.tasks.captions import encode
from sprig.tasks.inputs import Source, check_draws, pixels
from sprig.tasks.parsed_image import ParsedImage, parsed_images


@dataclass(frozen=True)
class Posterior:
    """Probabilities summed over all trees. The maps are [H, W]."""

    leaves: dict[Rect, float]  # that the rectangle is a leaf
    cuts: NDArray[np.float64]  # that a cut runs along a side of the pixel; its likeliest side
    leaf_certainty: NDArray[np.float64]  # of the likeliest leaf that holds the pixel
    leaf_area: NDArray[np.float64]  # the expected area of the pixel's leaf, in pixels


def parse(model: SprigModel, image: Source, caption: str = "") -> ParsedImage:
    """The picture with its likeliest derivation."""
    given = pixels(model, image)
    return parsed_images(given, model.map_parse(given, *encode(model, [caption])), caption)[0]


def as_parsed(model: SprigModel, picture: ParsedImage | Source) -> ParsedImage:
    """A result as it is, and any other picture with its best parse under the empty caption."""
    return picture if isinstance(picture, ParsedImage) else parse(model, picture)


def draw_parses(
    model: SprigModel, image: Source, caption: str = "", n: int = 8, seed: int = 0
) -> list[ParsedImage]:
    """n independent draws from the posterior over derivations."""
    check_draws(n)
    drawn = model.sample_posterior(pixels(model, image), *encode(model, [caption]), n, seed)
    return parsed_images(*drawn, caption)


def posterior(model: SprigModel, image: Source, caption: str = "") -> Posterior:
    leaf = model.posterior_marginals(pixels(model, image), *encode(model, [caption]))[0]
    return posterior_maps(model.lattice, leaf[0])


def posterior_maps(lattice: Lattice, leaf: Tensor) -> Posterior:
    """From the leaves' probabilities [n_leaves]: a cut runs wherever two leaves meet."""
    height, width = lattice.canvas
    rects = [tuple(rect) for rect in lattice.leaf_rects.tolist()]
    leaves = dict(zip(rects, leaf.to(torch.float64).clamp(0, 1).tolist(), strict=True))
    certainty, area, left, right, top, bottom = np.zeros((6, height, width))
    for (x0, y0, x1, y1), chance in leaves.items():
        certainty[y0:y1, x0:x1] = certainty[y0:y1, x0:x1].clip(min=chance)
        area[y0:y1, x0:x1] += chance * (x1 - x0) * (y1 - y0)
        left[y0:y1, x0] += chance * (x0 > 0)
        right[y0:y1, x1 - 1] += chance * (x1 < width)
        top[y0, x0:x1] += chance * (y0 > 0)
        bottom[y1 - 1, x0:x1] += chance * (y1 < height)
    return Posterior(leaves, np.max([left, right, top, bottom], 0).clip(max=1), certainty, area)
