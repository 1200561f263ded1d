"""The caption network for free wording, and the gists that it trains on."""

from itertools import product

import numpy as np
import pytest
import torch

from sprig import SprigError, load_sprig
from sprig.data.scenes import make_scene
from sprig.model.bind.counting_reader import deal_slots
from sprig.model.build import build_model
from sprig.train.assemble import build_data, starting_model
from sprig.train.compose import load_settings


def test_slots_are_dealt_as_enumeration_deals_them():
    torch.manual_seed(0)
    counts = torch.rand(4, 4, dtype=torch.float64).softmax(1)  # 0, 1, 2 or too many
    owners, total = torch.zeros(4, 2).double(), torch.zeros(4).double()
    for brought in product(range(4), repeat=4):
        chance = counts[range(4), brought].prod()
        total[min(sum(brought), 3)] += chance
        for slot, token in enumerate(np.repeat(range(4), brought)[:2]):
            owners[token, slot] += chance
    found = deal_slots(counts[None])
    torch.testing.assert_close(found[0][0], owners / owners.sum(0))
    torch.testing.assert_close(found[1][0], total)


def test_a_caption_is_read_alike_whatever_is_packed_beside_it():
    torch.manual_seed(0)
    reader = build_model({"kind": "bind", "reader": "counts", "emb_dim": 8, "width": 16}).reader
    emb, emb_len = torch.randn(6, 14, 8).double(), torch.tensor([1, 14, 3, 5, 2, 7])
    together = reader.double()(emb, emb_len)
    for row, length in enumerate(emb_len):
        alone = reader(emb[None, row, :length], length[None])
        torch.testing.assert_close([part[0] for part in alone], [part[row] for part in together])


def test_a_gist_gives_the_likelihood_that_the_sweep_gives():
    model = load_sprig()
    scenes = [make_scene(0, index, tier=index % 4) for index in range(12)]
    image = torch.from_numpy(np.stack([scene.image for scene in scenes]))
    # Reversed, a caption is unsure or wrong about much, but still names the objects.
    for step in (1, -1):
        emb, emb_len = model.encode([" ".join(s.caption.split()[::step]) for s in scenes])
        gap = model.log_marginal(image, emb, emb_len) - model.gist_log_prob(
            model.gists(image), model.reader(emb, emb_len)
        )
        unframed = gap[[scene.tier < 3 for scene in scenes]]
        assert gap.min() > -0.1
        assert unframed.median() < 0.05
        assert step < 0 or (unframed.max() < 0.2 and gap.max() < 10)


def test_a_new_caption_network_trains_alone_and_learns_to_refuse():
    small = "model.encoder=synthetic-16 model.emb_dim=16 model.width=16 model.depth=1"
    data = "data.paraphrases.scenes=8 data.paraphrases.undrawable=0.5 data.batch_size=8"
    overrides = ["+experiment=words64", "init_from=shipped", *small.split(), *data.split()]
    settings = load_settings(overrides)
    model, shipped = starting_model(settings), load_sprig().state_dict()
    batch = build_data(settings, model).batch(0)
    assert 0 < batch["refusal"].count_nonzero() < 8
    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    metrics = []
    for _ in range(12):
        optimizer.zero_grad()
        loss, found = model.loss(batch)
        loss.backward()
        optimizer.step()
        metrics.append(found)
    assert metrics[-1]["nll"] < metrics[0]["nll"]
    assert metrics[-1]["refusal"] < metrics[0]["refusal"] / 2
    assert model.reader.refuses
    for name, tensor in model.state_dict().items():
        assert name.startswith(("reader", "lexicon")) or torch.equal(tensor, shipped[name]), name

    with pytest.raises(SprigError, match="all else `frozen`"):
        model.requires_grad_().loss(batch)
    with pytest.raises(SprigError, match="has no rule, only"):
        starting_model(load_settings([*overrides, "frozen=[rule]"]))
    with pytest.raises(SprigError, match=r"has no ground\.\w+ of shape"):
        starting_model(load_settings([*overrides, "model.palette=3"]))
    exact = load_settings([*overrides, "objective.gists=false"])
    with pytest.raises(SprigError, match="learns no refusals"):
        build_data(exact, starting_model(exact))
