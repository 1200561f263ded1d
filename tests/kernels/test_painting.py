"""The fused painter against plain torch."""

import pytest
import torch

from sprig.kernels import use_backend
from sprig.model.build import build_model


@pytest.mark.parametrize(("canvas", "grid", "leaf"), [(64, 8, 16), ((15, 35), 5, 15), (64, 16, 32)])
def test_central_colours_match_the_reference(canvas, grid, leaf):
    torch.manual_seed(0)
    sizes = {"symbols": 5, "rank": 3, "texels": 7, "width": 12, "atlas_width": 8, "emb_dim": 4}
    model = build_model({"canvas": canvas, "grid": grid, "leaf": leaf, **sizes})
    torch.nn.init.normal_(model.atlas.bias_grid, std=0.8)
    torch.nn.init.normal_(model.rules.light_out.weight, std=0.5)
    caption = torch.randn(2, 3, 4), torch.tensor([3, 2])
    made = []
    for backend in ("cpu", "reference"):
        with use_backend(backend):
            made.append((model.sample(*caption, n=6)[0], model.texel_pictures(*caption)))
    for fused, plain in zip(*made, strict=True):
        assert len(plain.unique()) > 240
        apart = (fused.int() - plain).abs()
        assert apart.max() <= 1
        assert apart.float().mean() < 1e-3  # only where a colour lies on the edge of a bin
        assert not fused.is_inference()
