"""A picture model's search for sprites, and for where they are. Only the ground uses a GPU."""

import math
from collections.abc import Iterable
from time import monotonic

import torch
from torch import Tensor

from sprig.model.pictures.discovery import Search
from sprig.model.pictures.matching import Match, by_picture, find, winners
from sprig.model.pictures.model import PicturesModel
from sprig.model.pictures.residuals import Planes
from sprig.model.pictures.sprites import Sprite

PICTURES_AT_ONCE = 32
LEAST_PICTURES = 512

Sighting = tuple[int, int, int]
"""A kind, and the y and x of its box."""


@torch.no_grad()
def discover(
    model: PicturesModel, image: Tensor, seed: int, seconds: float
) -> tuple[dict[int, Sprite], list[list[Sighting]]]:
    """The model's sprites fitted to these pictures, with new ones, and where they are in each.

    If time is short, only the first pictures are read.
    """
    planes = _planes(model, image, monotonic() + seconds / 2)
    search = Search(planes, model.sprites.packed.shape[-1], model.config.kinds)
    generator, end = torch.Generator().manual_seed(seed), monotonic() + seconds / 2
    sprites = search.run(_sprites(model), generator, lambda: monotonic() < end)
    matches = (match for found in search.matches.values() for match in found)
    return dict(sorted(sprites.items())), _sightings(matches, len(planes.flat))


@torch.no_grad()
def sight(model: PicturesModel, image: Tensor) -> list[list[Sighting]]:
    planes = _planes(model, image)
    found = (find(planes, sprite, kind) for kind, sprite in _sprites(model).items())
    return _sightings((match for matches in found for match in matches), len(image))


def _sprites(model: PicturesModel) -> dict[int, Sprite]:
    sprites = model.sprites.sprites().items()
    return {kind: Sprite._make(f.float().cpu() for f in sprite) for kind, sprite in sprites}


def _planes(model: PicturesModel, image: Tensor, end: float = math.inf) -> Planes:
    whole = None
    for first in range(0, len(image), PICTURES_AT_ONCE):
        part = image[first : first + PICTURES_AT_ONCE].to(model.device)
        flat, size = Planes.of(part, model.ground.log_prob(part, model.objective.bf16_networks))
        whole = whole or Planes(torch.empty(len(image), flat.shape[1], dtype=torch.float32), size)
        whole.flat[first : first + len(part)] = flat
        if first >= LEAST_PICTURES and monotonic() > end:
            return whole.take(slice(first + len(part)))
    assert whole is not None
    return whole


def _sightings(matches: Iterable[Match], count: int) -> list[list[Sighting]]:
    chosen = by_picture(winners(matches))
    return [[(m.kind, m.y, m.x) for m in chosen.get(picture, [])] for picture in range(count)]
