"""The binding model's likelihood sums to one, and its sampler draws from it."""

import math
from itertools import product

import pytest
import torch

from sprig.kernels import use_backend
from sprig.model.build import build_model
from sprig.model.patches import Patches, pack
from sprig.model.pixels import to_unit
from tests.grammar.frequencies import assert_drawn_from
from tests.model.few_colours import (
    CAPTION,
    INKS,
    SMALL,
    all_images,
    assert_sampled_as_scored,
    few_colour_model,
    grey,
)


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
    assert_sampled_as_scored(model, images, chances)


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
    logistic = inks.logistic(ground.expand(n, 1), step, zero, zero)
    drawn = inks.draw(logistic, step, earlier.expand(n, -1), ground.expand(n), generator)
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


@pytest.mark.parametrize("switches", [{}, {"ink_copies": False}, {"inks": 19, "patterns": 2}])
def test_the_fused_figures_match_float64(switches):
    torch.manual_seed(0)
    figures = build_model(SMALL | {"canvas": 16, "stencils": 3} | switches).figures
    figures.stencils.places[..., 20:28] = torch.rand(3, 2, 8)
    grounds = torch.randint(2**24, (12,), dtype=torch.int32)
    blank = Patches(
        grounds[:, None, None].repeat(1, 16, 16), torch.zeros(12, 16, 16).bool(), grounds
    )
    codes, figure = blank.codes.clone(), torch.randint(math.prod(figures.sizes), (12,))
    codes[:, 1:-1, 1:-1] = figures.draw(figure, blank, torch.Generator().manual_seed(0), True)
    codes[0, 7, 7] = 0xFF00FF  # a wild pixel, in the tails
    leaves = Patches(
        codes, (torch.rand(12, 16, 16) > 0.3) | (torch.arange(12) < 6)[:, None, None], grounds
    )
    with use_backend("cpu"):
        fused = figures.log_prob(leaves)
    exact = figures.double().log_prob(leaves)
    assert exact.isfinite().any(1).sum() > 10 and exact.isinf().any()
    torch.testing.assert_close(fused.double(), exact, atol=5e-3, rtol=1e-5)
