"""Sprites: rigid things, each with a distribution for every subpixel j of its box.

    p(subpixel j | sprite) = (1 − share_j) · p(subpixel | ground) + share_j · t_j(its residual r)
    t(r) ∝ (1 + ((r − mean) / scale)²)^−2, over the 256 residuals

The ground's part lets a sprite be covered, and takes what the sprite knows nothing about: the
pixels around its outline, or the smooth chroma of a JPEG. A blob has a head in place of t.
"""

from collections.abc import Mapping
from typing import NamedTuple, Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sprig.kernels.sprites import Stamps
from sprig.model.pictures.context import GREY
from sprig.model.pictures.residuals import BOOST, FIRST_HEAD

CHANNELS = [3, 3, 3, 3, 3, 3, 1, 1]
SURE = 0.9  # a share

Sighting = tuple[int, int, int]
"""A kind, and the y and x of its box."""


class Sprite(NamedTuple):
    """Each field is [..., channels, h, w]. The first five define it; the rest say how it looks."""

    share: Tensor
    predictor: Tensor
    mean: Tensor
    sharpness: Tensor  # 1 / scale
    peak: Tensor  # t(mean)
    colour: Tensor  # the usual level of green, red and blue, less GREY
    spread: Tensor  # one channel: the usual distance from that colour
    body: Tensor  # one channel: 1 inside its outline, and 0 outside

    @classmethod
    def unpack(cls, packed: Tensor) -> Self:
        return cls(*packed.split(CHANNELS, -3))

    @property
    def size(self) -> tuple[int, int]:
        return self.share.shape[-2], self.share.shape[-1]

    @property
    def rgb(self) -> Tensor:
        """uint8 [..., h, w, 3]"""
        return (self.colour.movedim(-3, -1)[..., [1, 0, 2]] + GREY).to(torch.uint8)

    @property
    def head(self) -> int:
        """A blob's head of the ground network. A rigid sprite's is negative."""
        return int(self.predictor[0, 0, 0]) - FIRST_HEAD

    def planes(self, channel: Tensor) -> Tensor:
        """Where each subpixel's residual and boost are: [2, ...]."""
        residual = 3 * self.predictor.long() + channel
        return torch.stack(
            [residual, residual.where(self.predictor >= FIRST_HEAD, BOOST + channel)]
        )

    def terms(self) -> Tensor:
        """The kernel's five, [5, ..., 3, h, w]."""
        share, sharpness = self.share, self.sharpness
        own = [sharpness, self.mean * sharpness, share * self.peak, 1 - share]
        return torch.stack([*own, torch.zeros_like(share)])


def t_weights(mean: Tensor, sharpness: Tensor) -> Tensor:
    """[..., 256], not normalised, for the residuals from −128 up."""
    residuals = torch.arange(-GREY, GREY, device=mean.device)
    return (1 + ((residuals - mean[..., None]) * sharpness[..., None]).square()).square() ** -1


def rim_of(size: Tensor, grid: int) -> Tensor:
    """What a leaf may crop off each side of a sprite. A grid line then parts any two boxes."""
    return (size // 4).clamp(max=grid // 2)


def stamps_of(
    sprites: Sprite, sizes: Tensor, area: tuple[int, int], grid: int = 0, boost: int | None = None
) -> Stamps:
    """For G sprites, stacked, of `sizes` [G, 2], on planes of that `area`.

    With a `grid`, rims count only where they gain, which bounds the gain of every crop from above.
    `boost` is a plane to read in place of the ground's.
    Without one, a sprite's subpixels are scattered, so that a few can rule a position out. With
    one, those that can lose the most come first, and otherwise in order, which suits the cache.
    """
    index = which, channel, y, x = tuple((sprites.share > 0).nonzero().T)
    place, size = torch.stack([y, x], 1), sizes[which]
    is_rim = (place.minimum(size - 1 - place) < rim_of(size, grid)).any(1)
    if grid:
        rank = (sprites.share[index] < SURE) + 2 * is_rim
    else:
        rank = (channel * 10007 + y * 40503 + x * 25013) % 2**16
    order = (which * 2**16 + rank).argsort(stable=True)
    index = which, channel, y, x = tuple(part[order] for part in index)
    own = Sprite._make(field.expand_as(sprites.share)[index] for field in sprites)
    terms = own.terms()
    terms[4] = is_rim[order]
    planes = own.planes(channel)
    if boost is not None:
        planes[1] = boost
    start = F.pad(which.bincount(minlength=len(sizes)).cumsum(0), (1, 0))
    return Stamps(start, sizes, ((planes * area[0] + y) * area[1] + x).T, terms.T)


class SpriteBank(nn.Module):
    """Room for `kinds` sprites. A kind is a place in it; one of size zero is free."""

    packed: Tensor
    sizes: Tensor

    def __init__(self, kinds: int, side: int) -> None:
        super().__init__()
        self.register_buffer("packed", torch.zeros(kinds, sum(CHANNELS), side, side))
        self.register_buffer("sizes", torch.zeros(kinds, 2, dtype=torch.long))

    def sprites(self) -> dict[int, Sprite]:
        return {
            kind: Sprite.unpack(self.packed[kind, :, :height, :width])
            for kind, (height, width) in enumerate(self.sizes.tolist())
            if height
        }

    @property
    def hues(self) -> Tensor:
        """The hue of each head, up to the last that a blob uses; NaN for one that none does."""
        corners = Sprite.unpack(self.packed[..., :1, :1])
        head, hue = corners.predictor[:, 0, 0, 0].long() - FIRST_HEAD, corners.mean[:, 0, 0, 0]
        hues = hue.new_full((max(0, int(head.max()) + 1),), torch.nan)
        return hues.index_put_((head[head >= 0],), hue[head >= 0])

    def store(self, sprites: Mapping[int, Sprite]) -> None:
        """In place, since the weights' average shares these buffers."""
        packed, sizes = torch.zeros_like(self.packed), torch.zeros_like(self.sizes)
        for kind, sprite in sprites.items():
            height, width = sprite.size
            packed[kind, :, :height, :width] = torch.cat(sprite)
            sizes[kind] = sizes.new_tensor(sprite.size)
        self.packed.copy_(packed)
        self.sizes.copy_(sizes)
