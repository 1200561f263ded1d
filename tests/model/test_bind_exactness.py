"""The binding model's likelihood sums to one, and its sampler draws from it."""

import math
from itertools import product

import pytest
import torch

from sprig.kernels import use_backend
from sprig.model.bind.patches import Patches, pack
from sprig.model.build import build_model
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


@pytest.mark.parametrize(
    ("canvas", "switches"),
    [((3, 4), {}), ((3, 3), {}), ((3, 3), {"ground_copies": False, "shape_gates": False})],
)
def test_every_image_sums_to_one_and_is_sampled_that_often(canvas, switches):
    model, images = few_colour_model(canvas, **switches), all_images(*canvas)
    chances = model.log_marginal(images, *CAPTION).double().exp()
    # An ink keeps 1e-4 of its mass for all other colours.
    assert chances.sum().item() == pytest.approx(1, abs=2e-4)
    inked = torch.isin(images, torch.tensor(INKS)).flatten(1).any(1)
    assert 0.2 < chances[inked].sum() < 0.95

    def keys(pictures):
        return [tuple(row) for row in pack(pictures).flatten(1).tolist()]

    listed = dict(zip(keys(images), chances.tolist(), strict=True))
    drawn = keys(model.sample(*CAPTION, n=20_000, noisy=True)[0])
    inside = [key for key in drawn if key in listed]
    assert len(inside) >= len(drawn) - 10
    assert_drawn_from(inside, listed)


@pytest.mark.parametrize("backend", ["cpu", "reference"])
@pytest.mark.parametrize("canvas", [(16, 16), (24, 40), (48, 32)])
def test_the_trees_sum_to_one(canvas, backend):
    torch.manual_seed(0)
    model = build_model(SMALL | {"canvas": canvas, "slots": 3}).requires_grad_(False)
    for parameter in model.parameters():
        parameter.normal_()
    image, nothing = torch.zeros(1, *canvas, 3, dtype=torch.uint8), torch.zeros(canvas).bool()
    with use_backend(backend):
        total = model.log_marginal(image, *CAPTION, visible=nothing).item()
    assert total == pytest.approx(0, abs=1e-3)


@pytest.fixture(scope="module")
def inks():
    """One ink near the ground, so that leaving the ground out matters."""
    sizes = {"canvas": 16, "inks": 1, "shades": 1, "coverages": 3}
    inks = build_model(SMALL | sizes).figures.inks
    inks.colours[:], inks.shades[:] = to_unit(torch.tensor([4.0, 104.0, 252.0])), 1.0
    inks.tolerances.ink[:], inks.tolerances.log_alpha[:] = -4.8, -2.0
    inks.tolerances.coverage[:], inks.tolerances.shade[:] = -1.0, -6.0
    return inks


def test_an_inked_pixel_sums_to_one_and_is_sampled_that_often(inks):
    ground = pack(torch.tensor([[2, 102, 254]]))
    earlier = pack(torch.tensor([[3, 103, 253], [4, 104, 252], [3, 103, 253]]))
    near = pack(
        torch.cartesian_prod(torch.arange(16), torch.arange(90, 118), torch.arange(240, 256))
    )
    near = near[near != ground]
    codes = torch.cat([earlier.expand(len(near), -1), near[:, None]], 1)
    scores = inks.log_prob(codes, torch.ones_like(codes).bool(), ground.expand(len(near)))
    chances = scores[:, -1, :, 0, 0].double().exp()
    torch.testing.assert_close(chances.sum(0), torch.ones(3).double(), atol=3e-4, rtol=0)

    n, generator = 20_000, torch.Generator().manual_seed(0)
    step, zero = torch.ones(n, 1).long(), torch.zeros(n, 1).long()
    law = inks.law(ground.expand(n, 1), step, zero, zero)
    drawn = inks.draw(law, step, earlier.expand(n, -1), ground.expand(n), generator)
    inside = drawn[torch.isin(drawn, near)].tolist()
    assert len(inside) >= n - 10
    assert_drawn_from(inside, dict(zip(near.tolist(), chances[:, 1].tolist(), strict=True)))


def test_a_figure_sums_to_one_over_its_places_and_is_sampled_that_often():
    """Soft stencils at random places in a 2×2 interior. Every coverage has its own colour."""
    torch.manual_seed(0)
    sizes = {"canvas": 4, "grid": 2, "leaf": 4, "inks": 1, "shades": 2, "coverages": 3}
    figures = build_model(SMALL | sizes).figures
    figures.stencils.maps.random_(4)
    figures.stencils.places.uniform_()
    figures.patterns[0] = torch.tensor([[0, 1], [0, 0]])
    figures.inks.colours[:] = to_unit(torch.tensor(200.0))
    tolerances = figures.inks.tolerances
    tolerances.bare[:] = torch.tensor([40.0, 0.5, 0.0])
    for spread in (tolerances.coverage, tolerances.shade, tolerances.ink, tolerances.rounding):
        spread.fill_(-12)

    ground, colours = 20, (20, 60, 100, 110, 200)
    interiors = pack(grey(list(product(colours, repeat=4))[1:]))
    codes = pack(grey([ground])).repeat(len(interiors), 4, 4)
    codes[:, 1:3, 1:3] = interiors.view(-1, 2, 2)
    chances = figures.log_prob(Patches.of(codes, torch.ones_like(codes).bool())).double().exp()
    torch.testing.assert_close(chances.sum(0), torch.ones(2).double(), atol=2e-3, rtol=0)

    n, generator = 10_000, torch.Generator().manual_seed(0)
    blank = codes[:1].expand(n, 4, 4)
    blank = Patches(blank, torch.zeros_like(blank).bool(), blank[:, 0, 0])
    drawn = figures.draw(torch.ones(n).long(), blank, generator, noisy=True).flatten(1).tolist()
    listed = dict(zip(map(tuple, interiors.tolist()), chances[:, 1].tolist(), strict=True))
    inside = [key for key in map(tuple, drawn) if key in listed]
    assert len(inside) >= n - 15
    assert_drawn_from(inside, listed)


def test_any_image_has_a_likelihood_and_a_parse():
    torch.manual_seed(0)
    model = build_model(SMALL | {"canvas": 32})
    images = torch.randint(256, (3, 32, 32, 3), dtype=torch.uint8)
    images[1], images[2] = 0, 255
    scores = model.log_marginal(images, *CAPTION).tolist()
    for score, tree in zip(scores, model.map_parse(images, *CAPTION), strict=True):
        assert -math.inf < tree.score <= score < 0
    assert -scores[0] / math.log(2) / images[0].numel() > 8
