"""Bad settings and bad tensors get one line that names the cause, from either kind of model."""

import pytest
import torch

from sprig import SprigError
from sprig.model.build import build_model

SHARED = {"canvas": 32, "encoder": "synthetic-16", "emb_dim": 16, "width": 16}
V01 = {"symbols": 8, "rank": 4, "texels": 8, "heads": 2, "atlas_width": 16, "blocks": 1}
SETTINGS = {"v0.1": SHARED | V01, "bind": SHARED | {"kind": "bind", "slots": 2}}
GOOD = {
    "image": torch.zeros(2, 32, 32, 3, dtype=torch.uint8),
    "emb": torch.ones(2, 5, 16),
    "emb_len": torch.tensor([5, 3]),
}


@pytest.fixture(scope="module", params=SETTINGS)
def model(request):
    torch.manual_seed(0)
    return build_model(SETTINGS[request.param])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"image": GOOD["image"] - 1.0}, "do not normalise them; this float32 .* from -1 to -1"),
        ({"image": GOOD["image"][:, :16]}, "must be 32×32, not 32×16"),
        ({"image": GOOD["image"][:0]}, "images must be"),
        ({"image": "cat.png"}, "cat.png: no such image"),
        ({"image": GOOD["image"].repeat(2, 1, 1, 1)}, "4 images but 2 captions"),
        ({"emb": torch.ones(2, 5, 768)}, "the width of synthetic-16"),
        ({"emb": torch.ones(2, 65, 16)}, "1 to 64 tokens"),
        ({"emb_len": torch.tensor([5, 6])}, "from 1 to 5"),
        ({"emb_len": torch.tensor([5, 0])}, "from 1 to 5"),
        ({"emb_len": torch.tensor([5.0, 3.0])}, "must be integers"),
    ],
)
def test_bad_tensors(model, change, cause):
    for contract in (model.log_marginal, model.map_parse, model.posterior_usage):
        with pytest.raises(SprigError, match=cause):
            contract(**GOOD | change)
    with pytest.raises(SprigError, match=cause):
        model.loss(GOOD | change)


def test_padding_and_other_rows_do_not_matter(model):
    emb = torch.randn(2, 5, 16, generator=torch.Generator().manual_seed(0))
    alone = model.log_marginal(GOOD["image"][1:], emb[1:, :3], GOOD["emb_len"][1:])
    emb[1, 3:] = 1e4
    together = model.log_marginal(GOOD["image"], emb, GOOD["emb_len"])
    torch.testing.assert_close(together[1:], alone, rtol=1e-5, atol=1e-3)


@pytest.mark.parametrize("kind", SETTINGS)
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"colour": 3}, "unknown config key model.colour"),
        ({"width": 0}, "model.width=0"),
        ({"width": 16.0}, "whole number"),
        ({"canvas": 36}, "36"),
        ({"canvas": [32]}, "height, width"),
        ({"kind": "other"}, "model.kind"),
    ],
)
def test_bad_settings(kind, change, cause):
    with pytest.raises(SprigError, match=cause):
        build_model(SETTINGS[kind] | change)
