"""One sprite from the places where it was seen: first its outline, then its subpixels."""

from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from scipy import ndimage
from torch import Tensor

from sprig.model.pictures.residuals import BOOST, PREDICTORS
from sprig.model.pictures.sprites import Sprite, t_weights

LEAST_SCALE = 0.3
LEAST_AREA = 4
LEAST_CONTRAST = 8  # levels
# Parts are one thing if they touch when grown by this many px, and then span at most this share
# of the window. The first that holds is taken: a pair of footprints, or one of a long row.
JOINS = (2, 0.75), (1, 0.85), (0, 1.0)
MOST_SHARE = 0.99
TWIN_SHIFT = 2  # px
TWIN_DIFFERENCE = 0.02  # of their insides
EM_STEPS = 4
NATS_PER_SUBPIXEL = 4.0  # to describe one


class Places(NamedTuple):
    """n boxes of one size. Each tensor is int64 [n]."""

    picture: Tensor
    y: Tensor
    x: Tensor
    size: tuple[int, int]

    def take(self, index: Tensor | slice) -> "Places":
        return Places(self.picture[index], self.y[index], self.x[index], self.size)

    def moved(self, down: int, across: int, size: tuple[int, int]) -> "Places":
        return Places(self.picture, self.y + down, self.x + across, size)

    def pixels(self, canvas: tuple[int, ...]) -> tuple[Tensor, Tensor, Tensor]:
        """Into [pictures, H, W], to give [n, h, w]. The canvas's edge is repeated beyond it."""
        y, x = (
            (corner[:, None] + torch.arange(side)).clamp(0, limit - 1)
            for corner, side, limit in zip((self.y, self.x), self.size, canvas, strict=True)
        )
        return self.picture[:, None, None], y[..., None], x[:, None]

    def cut(self, maps: Tensor) -> Tensor:
        """[pictures, C, H, W] -> [C, h, w, n]."""
        picture, y, x = self.pixels(maps.shape[2:])
        return maps[picture, :, y, x].permute(3, 1, 2, 0).contiguous()

    def on(self, canvas: tuple[int, ...]) -> "Places":
        """Those that lie wholly on the canvas."""
        down, across = (limit - side for limit, side in zip(canvas, self.size, strict=True))
        return self.take((self.y >= 0) & (self.y <= down) & (self.x >= 0) & (self.x <= across))


class Outline(NamedTuple):
    """What some places have in common, in its tight box. The tensors are as in `Sprite`."""

    places: Places
    colour: Tensor
    spread: Tensor
    body: Tensor


def are_twins(a: Outline | Sprite, b: Outline | Sprite) -> bool:
    """Whether, laid on each other, their insides differ only as much as their backdrops explain.

    A thing's soft edges take the colour of its backdrop, so on dark pictures it looks different.
    """
    sizes = torch.tensor([each.body.shape[1:] for each in (a, b)])
    if (sizes[0] - sizes[1]).abs().max() > 2 * TWIN_SHIFT:
        return False
    (height, width), layers, backdrops = sizes.amax(0).tolist(), [], []
    for each, (down, across), slack in zip((a, b), sizes.tolist(), (0, TWIN_SHIFT), strict=True):
        inside, around = -F.max_pool2d(-F.pad(each.body, (1,) * 4), 3, 1), 1 - each.body
        inside = inside if 4 * inside.sum() > each.body.sum() else each.body
        backdrop = (each.colour * around).sum((1, 2), True) / around.sum().clamp(min=1)
        top, left = (height - down) // 2, (width - across) // 2
        margins = left, width - across - left, top, height - down - top
        fields = torch.cat([each.colour - backdrop, each.spread, inside])
        layers.append(F.pad(fields, [TWIN_SHIFT + slack + margin for margin in margins]))
        backdrops.append(backdrop[..., None, None])
    first = layers[0][:, None, None]
    second = layers[1].unfold(1, first.shape[3], 1).unfold(2, first.shape[4], 1)  # at every shift
    tint = backdrops[0] - backdrops[1]
    difference = first[:3] - second[:3] + tint
    clearness = ((difference * tint).sum(0) / (tint.square().sum() + 1)).clamp(0, 1)
    differs = (difference - clearness * tint).abs().mean(0) > 2 * first[3].minimum(second[3]) + 12
    inside = first[4].maximum(second[4])
    return bool(((inside * differs).sum((2, 3)) < TWIN_DIFFERENCE * inside.sum((2, 3))).any())


def find_outline(
    maps: Tensor, places: Places, side: int, scenery: Tensor | None = None
) -> Outline | None:
    """The thing in the middle of these places, if there is one, within a window of `side` px.

    A pixel is the thing's if it is much the same in all of them, and unlike each one's backdrop,
    which is the usual colour on the window's edge. Or it varies half as much as that edge does.
    A fixed camera's backdrop is its `scenery` [3, H, W].
    """
    height, width = places.size
    window = places.moved((height - side) // 2, (width - side) // 2, (side, side))
    seen = window.cut(maps[:, :3])  # [3, side, side, n]
    edge = torch.ones(side, side, dtype=torch.bool)
    edge[1:-1, 1:-1] = False
    colour, backdrop = seen.median(3).values, seen[:, edge].median(1).values[:, None, None]
    if scenery is not None:
        backdrop = window.cut(scenery.expand(len(maps), -1, -1, -1))
    spread, contrast = (
        (seen - usual).abs().mean(0).median(2).values for usual in (colour[..., None], backdrop)
    )
    y, x = (corner.median() + torch.arange(side) for corner in (window.y, window.x))
    on_canvas = ((y >= 0) & (y < maps.shape[2]))[:, None] & (x >= 0) & (x < maps.shape[3])
    stands_out = 2 * spread + LEAST_CONTRAST < contrast.maximum(spread[edge].median())
    own = (stands_out & on_canvas).numpy()
    top, left = max(0, (side - height) // 2), max(0, (side - width) // 2)
    inner = np.s_[top : top + height, left : left + width]
    if not own[inner].any():
        return None
    for gap, longest in JOINS:
        grown = ndimage.binary_dilation(own, iterations=gap) if gap else own
        parts = ndimage.label(grown, np.ones((3, 3)))[0]
        thing = own & (parts == np.bincount(parts[inner][own[inner]]).argmax())
        down, across = box = ndimage.find_objects(thing.astype(int))[0]
        if max(thing[box].shape) <= longest * side:
            break
    if thing.sum() < LEAST_AREA or thing[edge.numpy()].mean() > 0.1:
        return None  # too small, or a piece of something larger
    body = torch.from_numpy(ndimage.binary_fill_holes(thing[box])).float()
    moved = window.moved(down.start, across.start, (len(body), body.shape[1]))
    return Outline(moved, colour[:, down, across], spread[None, down, across], body[None])


def fit_sprite(maps: Tensor, outline: Outline) -> Sprite:
    """Each subpixel takes the predictor that suits it best, and EM does the rest."""
    seen = outline.places.cut(maps)  # [planes, h, w, n]
    n, boost = seen.shape[3], seen[BOOST : BOOST + 3]
    residuals = seen[:BOOST].unflatten(0, (len(PREDICTORS), 3))
    mean = residuals.median(4, keepdim=True).values
    errors = (residuals - mean).abs()
    scale = 2.2 * errors.median(4, keepdim=True).values + LEAST_SCALE + 0.1 * errors.mean(4, True)
    density = (1 + (errors / scale).square()).square().reciprocal() / _rough_norm(scale)
    predictor = (0.9 * boost * density + 0.1).log().sum(4, keepdim=True).max(0, True).indices
    residuals, mean, scale = (x.take_along_dim(predictor, 0)[0] for x in (residuals, mean, scale))

    share = torch.full_like(scale, 0.8)
    for _ in range(EM_STEPS):
        nearness = 1 / (1 + ((residuals - mean) / scale).square())  # [3, h, w, n]
        ratio = share * boost * nearness.square() / _rough_norm(scale)
        total = ratio + 1 - share
        mine = ratio / total + 1e-6
        weights, count = mine * nearness, mine.sum(3, keepdim=True)
        mean = (weights * residuals).sum(3, keepdim=True) / weights.sum(3, keepdim=True)
        scatter = 4 * (weights * (residuals - mean).square()).sum(3, keepdim=True)
        # One imagined error of a few levels keeps a handful of places from looking exact.
        scale = ((scatter + 8) / count.clamp(min=1)).sqrt().clamp(LEAST_SCALE, 128)
        share = (count / (n + 1)).clamp(max=MOST_SHARE)

    mean, sharpness = mean[..., 0], 1 / scale[..., 0]
    share = share[..., 0].where(total.log().sum(3) > NATS_PER_SUBPIXEL, 0.0)
    peak = 1 / t_weights(mean, sharpness).sum(3)
    return Sprite(share, predictor[0, ..., 0].float(), mean, sharpness, peak, *outline[1:])


def _rough_norm(scale: Tensor) -> Tensor:
    return (torch.pi / 2 * scale).clamp(min=1)
