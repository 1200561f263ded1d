"""Canvases beyond 64×64, on the fused path."""

import math
from types import SimpleNamespace

import pytest
import torch

from sprig import SprigError
from sprig.kernels import use_backend
from sprig.model.build import build_model

SIZES = {"symbols": 5, "rank": 3, "texels": 3, "width": 12, "atlas_width": 8, "emb_dim": 4}
CAPTION = torch.ones(1, 2, 4), torch.tensor([2])


def area(node):
    x0, y0, x1, y1 = node.rect
    return (x1 - x0) * (y1 - y0)


@torch.no_grad()
@pytest.mark.parametrize("canvas", [(256, 256), (40, 200)])
def test_sample_score_and_parse(canvas):
    torch.manual_seed(0)
    model = build_model({"canvas": canvas, **SIZES})
    image, (drawn,) = model.sample(*CAPTION, noisy=True)
    (parse,) = model.map_parse(image, *CAPTION)
    assert image.shape == (1, *canvas, 3)
    for tree in (drawn, parse):
        assert sum(map(area, tree.leaves())) == math.prod(canvas)
    log_z = model.log_marginal(image, *CAPTION).item()
    assert -math.inf < parse.score < log_z < 0
    # With every pixel hidden, what is left is the sum of the probabilities of all trees.
    nothing = torch.zeros(canvas, dtype=torch.bool)
    assert model.log_marginal(image, *CAPTION, visible=nothing).item() == pytest.approx(0, abs=0.01)
    if canvas[0] < 256:
        with use_backend("reference"):
            assert model.log_marginal(image, *CAPTION).item() == pytest.approx(log_z, abs=0.05)


@pytest.mark.parametrize(
    ("canvas", "message"), [(512, "4,326,400 regions"), ((8, 11000), "433,268,000 cuts")]
)
def test_a_lattice_past_the_limits_is_refused_before_it_is_built(canvas, message):
    with pytest.raises(SprigError, match=message):
        build_model({"canvas": canvas, **SIZES})


def test_an_image_that_cannot_fit_is_refused_with_the_estimate(monkeypatch):
    model = build_model({"canvas": 256, **SIZES})
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(total=10**8))
    with pytest.raises(SprigError, match=r"one 256×256 image needs about 0\.\d GiB"):
        model.sample(*CAPTION)
