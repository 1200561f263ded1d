"""Bounding the texels that cannot matter changes no likelihood, gradient or parse of v0.1."""

import pytest
import torch

from benchmarks.workloads import new_model, scene_batch
from sprig.kernels import use_backend
from sprig.model.v01.texels import AtlasTexels


@pytest.mark.parametrize("eta", [0.0, 0.3])
def test_pruning_changes_nothing(eta, monkeypatch):
    model = new_model("smoke", "cpu", canvas=32, symbols=16, width=16, atlas_width=16, blocks=1)
    batch, caption = scene_batch(model, 8), (torch.zeros(32, 1, 512), torch.ones(32).long())
    crops = batch["image"].unfold(1, 16, 16).unfold(2, 16, 16).flatten(0, 2).movedim(1, 3)
    model.revive_texels(torch.arange(32), crops, *caption, torch.Generator())
    model.rules.texel_prior.data *= 15  # so that some rules want a texel that fits badly
    model.eta.fill_(eta)
    batch = scene_batch(model, 3, first=6)

    def results():
        with use_backend("cpu"):
            evidence = model.observe_batch(batch)[1]
            loss, trees = model.loss(batch)[0], model.map_parse(**batch)
        grads = torch.autograd.grad(loss, [model.atlas.bias_grid, model.rules.texel_prior])
        return evidence.scores, [tree.score for tree in trees], evidence.by_symbol(), loss, *grads

    bounds, *found = results()
    monkeypatch.setattr(AtlasTexels, "pruned", property(lambda texels: texels))
    whole, *expected = results()
    assert (bounds > whole + 1).float().mean() > 0.02
    torch.testing.assert_close(found, expected, atol=1e-6, rtol=1e-6)
