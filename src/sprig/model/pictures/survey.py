"""A picture model's search for sprites, and for where they are. Only the ground uses a GPU."""

import math
from collections.abc import Iterable
from time import monotonic

import torch
from torch import Tensor

from sprig.model.pictures.blobs import differing, is_camera_fixed, make_blobs, sight_blobs
from sprig.model.pictures.context import GREY
from sprig.model.pictures.discovery import Search
from sprig.model.pictures.matching import Match, by_picture, find, winners
from sprig.model.pictures.model import PicturesModel
from sprig.model.pictures.residuals import Planes
from sprig.model.pictures.sprites import Sighting, Sprite

PICTURES_AT_ONCE = 32
LEAST_PICTURES = 512
SAME_COLOUR = 6  # levels
RIGID_ENOUGH = 0.25  # of what differs from the median picture: then there are no blobs


@torch.no_grad()
def discover(
    model: PicturesModel, image: Tensor, seed: int, seconds: float
) -> tuple[dict[int, Sprite], list[list[Sighting]]]:
    """The model's sprites fitted to these pictures, with new ones, and where they are in each.

    If time is short, only the first pictures are read. If the camera is fixed and rigid sprites
    cover little of what it sees move, the result is blobs instead, and no picture is marked yet.
    """
    end, config = monotonic() + seconds, model.config
    planes = _planes(model, image, monotonic() + seconds / 2)
    usual = model.ground.usual.cpu()
    is_fixed = is_camera_fixed(image[:LEAST_PICTURES], usual)
    scenery = usual[:, 0, :-1].float().unflatten(1, config.canvas) - GREY if is_fixed else None
    search = Search(planes, model.sprites.packed.shape[-1], config.kinds, scenery)
    generator = torch.Generator().manual_seed(seed)
    sprites = search.run(_sprites(model, False), generator, lambda: monotonic() < end)
    matches = (match for found in search.matches.values() for match in found)
    sightings = _sightings(matches, len(planes.flat))

    if is_fixed and config.heads:
        blobs = make_blobs(image[:LEAST_PICTURES], usual, config.heads, search.side)
        changed = differing(image[: len(sightings)], usual)
        covered = changed & _repeated(planes, sprites, sightings)
        if 0 < len(blobs) <= config.kinds and covered.sum() < RIGID_ENOUGH * changed.sum():
            return dict(enumerate(blobs)), []
    return dict(sorted(sprites.items())), sightings


@torch.no_grad()
def sight(model: PicturesModel, image: Tensor) -> list[list[Sighting]]:
    if blobs := _sprites(model, True):
        return sight_blobs(image.cpu(), model.ground.usual.cpu(), model.sprites.hues.cpu(), blobs)
    planes = _planes(model, image)
    found = (find(planes, sprite, kind) for kind, sprite in _sprites(model, False).items())
    return _sightings((match for matches in found for match in matches), len(image))


def _sprites(model: PicturesModel, blobs: bool) -> dict[int, Sprite]:
    return {
        kind: Sprite._make(field.float().cpu() for field in sprite)
        for kind, sprite in model.sprites.sprites().items()
        if (sprite.head >= 0) == blobs
    }


def _repeated(
    planes: Planes, sprites: dict[int, Sprite], sightings: list[list[Sighting]]
) -> Tensor:
    """bool [B, H, W]: the pixels that have the very colour of a sprite that is seen there."""
    repeated = torch.zeros(len(sightings), *planes.size, dtype=torch.bool)
    for picture, own in enumerate(sightings):
        for kind, y, x in own:
            box = slice(y, y + sprites[kind].size[0]), slice(x, x + sprites[kind].size[1])
            distance = (planes.maps[picture, :3, *box] - sprites[kind].colour).abs().amax(0)
            repeated[picture, *box] |= distance <= SAME_COLOUR
    return repeated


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
