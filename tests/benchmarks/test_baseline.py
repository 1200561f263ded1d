"""The baseline computes what the model does, so their times compare."""

import pytest
import torch

from benchmarks.baseline.model import Baseline
from benchmarks.workloads import scene_batch
from sprig.model.build import build_model
from sprig.model.v01.release import our_name


@pytest.fixture(scope="module")
def pair():
    torch.manual_seed(0)
    sizes = {"symbols": 24, "rank": 6, "texels": 10, "width": 48, "emb_dim": 32}
    model = build_model({"canvas": 32, **sizes})
    model.eta.fill_(0.5)
    with torch.no_grad():  # uneven enough for both hinges to bite
        for table in (model.rules.texel_prior, model.rules.low_child, model.rules.high_child):
            table *= 4
        model.rules.light_out.weight.normal_(std=0.1)
    batch = scene_batch(model, 2) | {"emb_len": torch.tensor([24, 7])}
    return model, Baseline(model), batch


def test_same_loss_and_gradients(pair):
    model, baseline, batch = pair
    (loss, _), (plain_loss, hinges) = model.loss(batch), baseline.loss(batch)
    assert min(hinges.values()) > 0
    assert loss.item() == pytest.approx(plain_loss.item(), abs=1e-4)
    (loss + plain_loss).backward()
    for name, plain in baseline.named_parameters():
        error = model.get_parameter(our_name(name)).grad - plain.grad
        assert error.norm() <= 0.01 * plain.grad.norm() + 1e-7, name


@torch.no_grad()
def test_same_likelihood_usage_and_parse(pair):
    model, baseline, batch = pair
    scores = model.log_marginal(**batch), baseline.log_marginal(**batch)
    torch.testing.assert_close(*scores, atol=0.1, rtol=0)
    usage = model.posterior_usage(**batch)
    for name, share in baseline.posterior_usage(**batch).items():
        torch.testing.assert_close(usage[name], share, atol=2e-3, rtol=0)
    for ours, plain in zip(model.map_parse(**batch), baseline.map_parse(**batch), strict=True):
        assert ours.score == pytest.approx(plain.score, abs=0.1)
        leaves = [{(n.rect, n.symbol, n.texel) for n in tree.leaves()} for tree in (ours, plain)]
        assert leaves[0] == leaves[1]


def test_samples_alike(pair):
    model, baseline, batch = pair
    found = []
    for sampler in (model, baseline):
        images, trees = sampler.sample(batch["emb"][:1], batch["emb_len"][:1], 0, 1, 100)
        leaves = torch.tensor([len(tree.leaves()) for tree in trees])
        found.append(torch.cat([images.float().mean((1, 2)), leaves[:, None]], 1))
    standard_error = ((found[0].var(0) + found[1].var(0)) / 100).sqrt()
    assert ((found[0].mean(0) - found[1].mean(0)).abs() < 4 * standard_error).all()
