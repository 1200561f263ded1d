"""Leaving out the slots that a picture cannot fill changes neither log Z nor its gradients."""

import numpy as np
import torch

from sprig import load_sprig
from sprig.data.scenes import split_scene
from sprig.grammar.banded import BandedGrammar
from sprig.grammar.usage import zero_offsets
from sprig.model.bind.grammar import SlotGrammar


def test_fewer_slots_give_the_whole_sum(monkeypatch):
    model, generator = load_sprig(), torch.Generator().manual_seed(0)
    scenes = {len(s.objects): s for s in (split_scene(0, "val", i, (64, 64)) for i in range(60))}
    assert sorted(scenes) == [1, 2, 3, 4, 5]
    image = torch.from_numpy(np.stack([scene.image for scene in scenes.values()]))
    image = torch.cat([image, torch.randint(256, image[:1].shape, generator=generator).byte()])
    captions = model.encode([*(scene.caption for scene in scenes.values()), ""])
    with torch.no_grad():
        grammar, texels = model.condition(*captions)
        emitted = texels.observe(image, None).by_symbol()
    offsets = zero_offsets(grammar, model.n_texels)
    offsets.symbol.normal_(generator=generator)
    tables = grammar.start, grammar.stop, grammar.cuts_by_kind, grammar.rules
    wanted = [t.requires_grad_() for t in (emitted, *tables, offsets.symbol, offsets.cut)]

    def run():
        log_z = grammar.log_z(emitted, offsets)
        return log_z, *torch.autograd.grad(log_z.sum(), wanted)

    assert isinstance(grammar, SlotGrammar)
    fewer = run()
    monkeypatch.setattr(SlotGrammar, "sum_trees", BandedGrammar.sum_trees)
    for found, whole in zip(fewer, run(), strict=True):
        torch.testing.assert_close(found, whole, atol=2e-3, rtol=1e-7)


def test_cuts_keep_their_gradient_when_first_read_without_one():
    model = load_sprig().requires_grad_()
    grammar = model.condition(*model.encode(["a red circle"]))[0]
    with torch.inference_mode():
        assert grammar.cuts.shape[2] == len(grammar.parent)
    assert grammar.cuts.requires_grad
