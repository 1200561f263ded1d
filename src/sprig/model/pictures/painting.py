"""Drawing pixels by wavefronts: all those whose earlier neighbours are done, at once."""

from collections.abc import Iterator

import torch
import torch.nn.functional as F
from torch import Tensor

from sprig.grammar.choices import choose
from sprig.model.pictures.context import (
    GREY,
    REACH,
    image_of,
    neighbour_table,
    neighbours_of,
    planes_of,
)
from sprig.model.pictures.filling import smooth_fill
from sprig.model.pictures.ground import Ground
from sprig.model.pictures.placing import Placed
from sprig.model.pictures.residuals import FIRST_HEAD, forecasts
from sprig.model.pictures.sprites import CHANNELS, Sprite, SpriteBank, t_weights
from sprig.model.seam import PartialImage

TEMPERATURE = 0.7


def draw_exactly(
    ground: Ground,
    bank: SpriteBank,
    placed: Placed,
    rects: Tensor,
    canvas: PartialImage,
    generator: torch.Generator,
) -> Tensor:
    """The unknown pixels from the likelihood. Each sprite is cropped to its leaf, of `rects`."""
    planes, table = planes_of(canvas.image), neighbour_table(ground.canvas, rects.device)[:3]
    fields, hues = _laid_out(bank, placed, rects, len(canvas.image), ground.canvas), bank.hues
    for picture, place in _wavefronts(~canvas.known):
        context, own = ground(planes, picture, place), fields[:, picture, place]
        sprite = Sprite._make(own.split(CHANNELS))
        colours, near = torch.zeros_like(sprite.mean), neighbours_of(planes, table, picture, place)
        mixture, head = ground.mixture(context), sprite.predictor[0].long() - FIRST_HEAD
        for channel, share in enumerate(sprite.share):
            colours[channel] = mixture.draw(channel, colours, generator)
            chance = torch.rand(len(share), generator=generator, device=share.device)
            if len(its := ((chance < share) & (head >= 0)).nonzero()[:, 0]):
                other = ground.mixture(context.take(its), head[its])
                is_open = ground.is_open(planes, picture[its], place[its], hues)
                uniform = torch.randint(256, its.shape, generator=generator, device=its.device)
                level = other.draw(channel, colours[:, its], generator)
                colours[channel, its] = level.where(is_open.gather(0, head[None, its])[0], uniform)
            its = ((chance < share) & (head < 0)).nonzero()[:, 0]
            weights = t_weights(sprite.mean[channel, its], sprite.sharpness[channel, its])
            forecast = forecasts(near.to(colours.dtype), colours[0])[:, channel]
            forecast = forecast[sprite.predictor[channel, its].long(), its]
            colours[channel, its] = (forecast + choose(weights.log(), generator) - GREY) % 256
        planes[:, picture, place] = colours.to(torch.uint8)
    return image_of(planes, ground.canvas)


def draw_plainly(
    ground: Ground,
    bank: SpriteBank,
    placed: Placed,
    canvas: PartialImage,
    generator: torch.Generator,
) -> Tensor:
    """A calmer draw of the ground, with whole sprites in their usual colours on it.

    A draw sees nothing below it or to its right. So the known pixels that touch a hole are drawn
    too, and what that draw misses them by is spread over the hole.
    """
    planes, hidden = planes_of(canvas.image), ~canvas.known
    reached = F.max_pool2d(hidden[:, None].float(), 3, 1, 1)[:, 0] > 0
    drawn = planes.clone()
    for picture, place in _wavefronts(reached):
        mixture = ground.mixture(ground(planes, picture, place)).cooled(TEMPERATURE)
        colours = torch.zeros_like(mixture.centres[:, 0])
        for channel in range(3):
            colours[channel] = mixture.draw(channel, colours, generator)
        drawn[:, picture, place] = levels = colours.to(torch.uint8)
        is_new = hidden.flatten(1)[picture, place]
        planes[:, picture, place] = levels.where(is_new, planes[:, picture, place])
    image = image_of(drawn, ground.canvas).float()
    image += smooth_fill(canvas.image - image, reached & canvas.known, 0.0)
    whole = placed.y.new_tensor([0, 0, *ground.canvas[::-1]]).expand(len(placed.y), 4)
    laid = _laid_out(bank, placed, whole, len(image), ground.canvas).unflatten(2, ground.canvas)
    sprites = Sprite.unpack(laid.transpose(0, 1))
    image = sprites.rgb.where(sprites.body[:, 0, ..., None] > 0, image.round().clamp(0, 255).byte())
    return image.where(hidden[..., None], canvas.image)


def _wavefronts(wanted: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
    """The pictures and places of the `wanted` [B, H, W] pixels, in groups that can go together."""
    picture, y, x = wanted.nonzero().T
    wave, order = (x + (REACH + 1) * y).sort(stable=True)
    for part in order.split(wave.unique_consecutive(return_counts=True)[1].tolist()):
        yield picture[part], y[part] * wanted.shape[2] + x[part]


def _laid_out(
    bank: SpriteBank, placed: Placed, rects: Tensor, count: int, canvas: tuple[int, int]
) -> Tensor:
    """The fields of the sprite at each pixel, [fields, count, H·W]; zeros where there is none."""
    fields, sizes = bank.packed.new_zeros(sum(CHANNELS), count, *canvas), bank.sizes.tolist()
    rows = torch.cat([torch.stack(placed, 1), rects], 1).tolist()
    for owner, kind, y, x, x0, y0, x1, y1 in rows:
        x0, y0 = max(x0, x), max(y0, y)
        x1, y1 = min(x1, x + sizes[kind][1]), min(y1, y + sizes[kind][0])
        new = bank.packed[kind, :, y0 - y : y1 - y, x0 - x : x1 - x]
        old = fields[:, owner, y0:y1, x0:x1]
        old.copy_(new.where(new[-1] >= old[-1], old))  # a corner does not cover another's body
    return fields.flatten(2)
