import os
import pickle
import signal
from collections import Counter
from importlib.resources import files
from itertools import islice
from multiprocessing import active_children

import numpy as np
import pytest
import torch
import yaml

from sprig.data import batches
from sprig.data.order import Epochs, draws_before
from sprig.data.scene_sets import write_scenes
from sprig.data.scenes import SPLITS, make_scene
from sprig.data.store import writer
from sprig.data.store.manifest import Format
from sprig.encoder import get_encoder
from sprig.errors import SprigError
from tests.datasets.helpers import SMALL, module

CURRICULUM = [{"start": 0, "tiers": [1, 1, 0, 0]}, {"start": 3, "tiers": [0.1, 0.3, 0.4, 0.2]}]
KINDS = {
    "stream": {"curriculum": CURRICULUM, "object_weight": 12},
    "pool": {"pool": 60, "curriculum": CURRICULUM},
    "replay": {"pool": 30, "replay": 0.2},
}


def rows(batch):
    """Each example on its own, without the padding that depends on its neighbours."""
    return [
        {key: value[i].numpy().tobytes() for key, value in batch.items()}
        | {"emb": batch["emb"][i, :length].numpy().tobytes()}
        for i, length in enumerate(batch["emb_len"])
    ]


def column(data, key, steps):
    return torch.cat([data.batch(step)[key] for step in steps]).tolist()


@pytest.mark.parametrize("settings", [{}, {"pool": 20}])
def test_a_batch_holds_scenes_with_their_own_captions(settings):
    batch = module(empty_share=0, **settings).batch(2)
    assert {key: (value.dtype, value.shape[1:]) for key, value in batch.items()} == {
        "image": (torch.uint8, (48, 48, 3)),
        "emb": (torch.float16, (batch["emb_len"].max(), 8)),
        "emb_len": (torch.int32, ()),
        "tier": (torch.int8, ()),
        "idx": (torch.int64, ()),
    }
    wanted = zip(batch["idx"].tolist(), batch["tier"].tolist(), strict=True)
    scenes = [make_scene(0, index, tier=tier, canvas=(48, 48)) for index, tier in wanted]
    emb, emb_len = get_encoder("synthetic-8")([scene.caption for scene in scenes])
    assert np.array_equal(batch["image"], np.stack([scene.image for scene in scenes]))
    assert torch.equal(batch["emb"], emb)
    assert torch.equal(batch["emb_len"], emb_len)


@pytest.mark.parametrize("kind", KINDS)
def test_any_start_and_any_number_of_workers_give_the_same_batches(kind):
    expected = [rows(batch) for batch in islice(module(**KINDS[kind]).batches(), 12)]
    state = torch.get_rng_state()
    for workers, start in ((0, 9), (1, 0), (3, 2)):
        data = module(workers=workers, **KINDS[kind])
        assert [rows(batch) for batch in islice(data.batches(start), 12 - start)] == expected[
            start:
        ]
    assert torch.equal(state, torch.get_rng_state())
    assert rows(module(seed=1, **KINDS[kind]).batch(5)) != expected[5]


@pytest.mark.parametrize("kind", KINDS)
def test_ranks_are_disjoint_and_together_make_the_whole_batch(kind):
    data = module(**KINDS[kind])
    for step in range(3, 20):
        whole = rows(data.batch(step))
        assert len({row["image"] for row in whole}) == 8
        for world in (2, 4):
            parts = [rows(data.batch(step, rank, world)) for rank in range(world)]
            assert [row for part in parts for row in part] == whole


@pytest.mark.parametrize("settings", [{}, {"pool": 100}])
def test_the_shipped_curriculum_and_empty_share(settings):
    shipped = yaml.safe_load((files("sprig.conf") / "data/scenes.yaml").read_text())
    data = module(**shipped | settings | {"batch_size": 100})
    mixes = {19_999: [55, 35, 10, 0], 20_000: [25, 35, 30, 10], 60_000: [10, 30, 40, 20]}
    for step, mix in mixes.items():
        assert np.abs(np.bincount(column(data, "tier", [step]), minlength=4) - mix).max() <= 2
    assert 70 < column(data, "emb_len", range(10)).count(1) < 130


def test_counts_never_run_backwards_even_one_image_at_a_time():
    phases = [(0, [0.55, 0.35, 0.1, 0]), (7, [1 / 3, 0, 1 / 3, 1 / 3]), (50, [0.1, 0.3, 0.4, 0.2])]
    steps = np.diff([draws_before(step, 1, phases) for step in range(300)], axis=0)
    assert steps.min() == 0
    assert (steps.sum(axis=1) == 1).all()


def test_each_epoch_has_every_image_once_in_a_new_order():
    order = Epochs(np.arange(11), [0])
    draws = [order[i] for i in range(110)]
    epochs = [tuple(draws[i : i + 11]) for i in range(0, 110, 11)]
    assert all(sorted(epoch) == list(range(11)) for epoch in epochs)
    assert len(set(epochs)) == 10
    assert all(len(set(draws[i : i + 5])) == 5 for i in range(105))


def test_replay_is_its_share_of_the_batch():
    indices = column(module(pool=30, replay=0.2, batch_size=10), "idx", range(10))
    assert sum(index >= 30 for index in indices) == 20


def test_a_pool_is_embedded_once_and_shared_by_seeds(monkeypatch):
    module(pool=20).prepare_data()
    monkeypatch.setattr(writer, "get_encoder", None)
    monkeypatch.setattr(batches.CaptionEncoder, "_encode", None)
    counts = Counter(column(module(pool=20, seed=5, batch_size=10), "idx", range(4)))
    assert counts == dict.fromkeys(range(20), 2)


@pytest.mark.parametrize("limit", [1, 5])
def test_overfitting_trains_and_validates_on_the_same_scenes(limit):
    data = module(limit=limit, validate_on="train", val_batch_size=2)
    assert set(column(data, "idx", range(3))) == set(range(limit))
    assert torch.cat([batch["idx"] for batch in data.val_batches()]).tolist() == [*range(limit)]
    assert len(data.examples(100)) == limit


@pytest.mark.parametrize("settings", [{}, {"pool": 10}])
def test_validation_scenes_are_unseen_and_keep_their_captions_and_trees(settings):
    data = module(val_size=5, val_batch_size=3, empty_share=1, object_weight=12, **settings)
    first, second = data.val_batches()
    assert [*first["idx"], *second["idx"]] == [*SPLITS["val_fast"][:5]]
    assert first["emb_len"].min() > 1
    assert "pixel_weight" not in first
    assert all("tree" in example.record for example in data.val_examples())


@pytest.mark.parametrize("split", ["train", "val"])
def test_a_lone_split_is_trained_on_with_its_end_held_out(tmp_path, split):
    write_scenes(tmp_path / "set", {split: 20}, SMALL)
    data = module(path=tmp_path / "set")
    assert data.val_batches()[0]["idx"].tolist() == [*SPLITS[split][18:20]]
    assert set(column(data, "idx", range(5))) == set(SPLITS[split][:18])


@pytest.mark.parametrize("settings", [{}, {"pool": 20}])
def test_object_pixels_are_weighted(settings):
    batch = module(object_weight=12, **settings).batch(0)
    for index, tier, weight in zip(batch["idx"], batch["tier"], batch["pixel_weight"], strict=True):
        scene = make_scene(0, int(index), tier=int(tier), canvas=(48, 48))
        assert weight.unique().tolist() == [1, 12]
        for obj in scene.objects:
            x0, y0, x1, y1 = map(int, obj["bbox"])
            box = weight[y0 : y1 + 2, x0 : x1 + 2]
            assert (box == 12).sum() >= 10
            box.fill_(1)
        assert (weight == 1).all()


def test_crops_are_seeded_and_can_centre_on_objects():
    data = module()

    def with_detail(crops):
        return (crops[:, 5:11, 5:11] != crops[:, :1, :1]).flatten(1).any(dim=1).float().mean()

    assert torch.equal(data.crops(4, 16, 7), data.crops(4, 16, 7))
    assert not torch.equal(data.crops(4, 16, 7), data.crops(4, 16, 8))
    assert with_detail(data.crops(50, 16, 0, on_objects=True)) == 1
    assert with_detail(data.crops(50, 16, 0)) < 0.8


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGUSR1])
def test_workers_outlive_a_signal_from_anyone_but_the_trainer(number):
    before = set(active_children())
    stream = module(workers=1).batches()
    next(stream)
    (worker,) = set(active_children()) - before
    assert os.system(f"kill -{int(number)} {worker.pid}") == 0
    assert len(list(islice(stream, 6))) == 6
    assert worker.is_alive()
    worker.terminate()
    worker.join(20)
    assert worker.exitcode == 0


def test_a_spawned_worker_is_not_sent_the_images():
    data = module(pool=100)
    assert len(pickle.dumps(data._drafts(0, 1))) < 48 * 48 * 3 * 2


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"batchsize": 4}, "unknown config key data.batchsize"),
        ({"batch_size": 0}, "data.batch_size=0"),
        ({"path": "no/such"}, "no such dataset folder"),
        ({"path": "a", "pool": 4}, "give one"),
        ({"curriculum": CURRICULUM[::-1]}, "start at step 0"),
        ({"curriculum": [{"start": 0, "tiers": [0, 0, 0, 0]}]}, "draws none of the tiers"),
    ],
)
def test_bad_settings_are_refused_at_once(settings, message):
    with pytest.raises(SprigError, match=message):
        module(**settings)


def test_the_wrong_width_is_refused_before_training():
    with pytest.raises(SprigError, match="emb_dim is 9, but synthetic-8"):
        module(Format(encoder="synthetic-8", emb_dim=9)).prepare_data()
