"""Where sprites are in many pictures, found greedily. For training: parses sum over trees."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import torch
from torch import Tensor

from sprig.kernels.sprites import stamp_gains
from sprig.model.pictures.fitting import Places
from sprig.model.pictures.residuals import Planes
from sprig.model.pictures.sprites import Sprite, stamps_of

PRICE = 20.0
"""About what the grammar charges for an object, in nats."""
OVERLAP = 3  # px by which two objects' boxes may overlap
PATIENCE = 8  # subpixels


class Match(NamedTuple):
    gain: float
    kind: int
    picture: int
    y: int
    x: int
    height: int
    width: int

    def clashes(self, other: "Match") -> bool:
        down = min(self.y + self.height, other.y + other.height) - max(self.y, other.y)
        across = min(self.x + self.width, other.x + other.width) - max(self.x, other.x)
        thinnest = min(self.height, self.width, other.height, other.width)
        return min(down, across) > min(OVERLAP, thinnest // 2)


def scan(planes: Planes, sprite: Sprite, boosted: bool = True) -> Tensor:
    """Its gain at each position, [B, H, W], or -inf where a scattered few subpixels rule it out."""
    boost = None if boosted else planes.maps.shape[1] - 1
    stacked = Sprite._make(field[None] for field in sprite)
    stamps = stamps_of(stacked, torch.tensor([sprite.size]), planes.size, boost=boost)
    return stamp_gains(planes.flat, stamps, planes.size, PATIENCE)[:, 0]


def find(planes: Planes, sprite: Sprite, kind: int) -> list[Match]:
    """The positions where it is worth its price, and better than a pixel to any side."""
    gains = scan(planes, sprite)
    hit = (gains.flatten(1).amax(1) > PRICE).nonzero()[:, 0]
    row, y, x = (gains[hit] > PRICE).nonzero().T
    around = Places(hit[row], y - 1, x - 1, (3, 3))
    near = gains[around.pixels(planes.size)].flatten(1)
    peak = near[:, 4] >= near.amax(1)
    columns = (column[peak].tolist() for column in (near[:, 4], around.picture, y, x))
    return [
        Match._make((gain, kind, *at, *sprite.size)) for gain, *at in zip(*columns, strict=True)
    ]


def by_picture(matches: Iterable[Match]) -> Mapping[int, list[Match]]:
    grouped = defaultdict(list)
    for match in matches:
        grouped[match.picture].append(match)
    return grouped


def winners(matches: Iterable[Match]) -> list[Match]:
    """In each picture, the best match, then the best that leaves it room, and so on."""
    chosen = []
    for rivals in by_picture(matches).values():
        own: list[Match] = []
        for match in sorted(rivals, reverse=True):
            if not any(map(match.clashes, own)):
                own.append(match)
        chosen += own
    return chosen


def places_of(matches: list[Match]) -> Places:
    """Of matches of one sprite."""
    picture, y, x = torch.tensor([match[2:5] for match in matches]).T
    return Places(picture, y, x, (matches[0].height, matches[0].width))
