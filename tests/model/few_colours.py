"""Models with so few colours that every image they can draw can be listed."""

from itertools import product

import torch

from sprig.model.build import build_model
from sprig.model.patches import pack
from sprig.model.pixels import to_unit
from tests.grammar.frequencies import assert_drawn_from

SMALL = {"kind": "bind", "emb_dim": 4, "width": 8, "slots": 2, "stencils": 2, "patterns": 1}
CAPTION = torch.linspace(-1, 1, 12).view(1, 3, 4).sin(), torch.tensor([3])
GREYS, INKS = (0, 128), (60, 200)


def grey(values):
    return torch.tensor(values, dtype=torch.uint8)[..., None].expand(*torch.tensor(values).shape, 3)


def few_colour_model(canvas, **switches):
    """Random rules, and texels so sharp that pixels are one of GREYS, or inside, one of INKS."""
    torch.manual_seed(0)
    sizes = {"canvas": canvas, "grid": 1, "leaf": 3, "palette": 2, "inks": 2, "shades": 1}
    model = build_model(SMALL | sizes | switches).requires_grad_(False)
    for parameter in model.parameters():
        parameter.normal_(std=0.5)
    model.rules.stop_logits += 2
    model.ground.log_alpha -= 2
    model.ground.means[:], model.figures.inks.colours[:] = to_unit(grey(GREYS)), to_unit(grey(INKS))
    model.ground.log_scales[:], model.ground.logits[:, -1] = -12, -40
    model.smooth.logits[:] = -40
    model.smooth.logits[:, :, 0], model.smooth.logits[:, 0, 128] = 0, torch.tensor([-1.0, -2.0])
    model.figures.stencils.maps[:] = model.config.coverages
    tolerances = model.figures.inks.tolerances
    for spread in (tolerances.coverage, tolerances.shade, tolerances.ink, tolerances.rounding):
        spread.fill_(-12)
    return model


def all_images(height, width):
    inside = [0 < y < height - 1 and 0 < x < width - 1 for y in range(height) for x in range(width)]
    pixels = list(product(*(GREYS + INKS * is_inside for is_inside in inside)))
    return grey(pixels).view(-1, height, width, 3)


def assert_sampled_as_scored(model, images, chances):
    def keys(pictures):
        return [tuple(row) for row in pack(pictures).flatten(1).tolist()]

    listed = dict(zip(keys(images), chances.tolist(), strict=True))
    drawn = keys(model.sample(*CAPTION, n=20_000, noisy=True)[0])
    inside = [key for key in drawn if key in listed]
    assert len(inside) >= len(drawn) - 10
    assert_drawn_from(inside, listed)
