import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.torch import load_file, save_file

from sprig import SprigError, load_sprig, sample
from sprig.model.export import export_model
from tests import DATA
from tests.tasks.damage import altered
from tests.tasks.helpers import blocks, tiny_model
from tests.train.damage import damaged, memory_cap

CHECKPOINT = DATA / "train" / "checkpoint-v1.ckpt"
RELEASE_SIZES = {"canvas": 32, "blocks": 4, "atlas_width": 256}


def nats(model):
    image = torch.tensor(np.array(blocks(size=model.config.canvas)))[None]
    emb = torch.linspace(-1, 1, 3 * model.config.emb_dim).view(1, 3, -1)
    return model.log_marginal(image, emb, torch.tensor([3])).item()


@pytest.fixture(scope="module")
def warm():
    model = tiny_model("v0.1", **RELEASE_SIZES)
    model.tau.fill_(0.4)
    model.eta.fill_(0.7)
    return model


@pytest.fixture(scope="module")
def release(warm, tmp_path_factory):
    return export_model(warm, tmp_path_factory.mktemp("release"), release=True)


def test_an_export_is_the_same_model(sprig, exported, model):
    assert sprig("export", "--out", "again").code == 0
    for path in ("again", "again/model.safetensors"):
        loaded = load_sprig(path)
        assert loaded.config == model.config
        torch.testing.assert_close(loaded.state_dict(), model.state_dict(), rtol=0, atol=0)
        assert sample(loaded, "a ring") == sample(model, "a ring")


def test_a_checkpoint_exports_its_averaged_or_its_raw_weights(sprig):
    stored = torch.load(CHECKPOINT, weights_only=True)
    sprig("export", "--out", "ema", model=CHECKPOINT)
    sprig("export", "--out", "raw", "--weights", "raw", model=CHECKPOINT)
    ema, raw = (load_file(f"{name}/model.safetensors") for name in ("ema", "raw"))
    assert all(torch.equal(ema[name], value) for name, value in stored["ema"].items())
    assert all(torch.equal(raw[name], stored["state_dict"][f"model.{name}"]) for name in raw)
    assert not all(torch.equal(ema[name], raw[name]) for name in raw)


def test_a_release_keeps_the_likelihood_of_a_model_whose_tau_is_not_one(sprig, warm):
    assert sprig("export", "--out", "v01", "--release", model=export_model(warm, "ours")).code == 0
    Path("v01/config.json").rename("elsewhere.json")
    loaded = load_sprig("v01/sprig-v0.1.safetensors", "elsewhere.json")
    assert (loaded.tau, loaded.eta) == (1, 0)
    assert nats(loaded) == pytest.approx(nats(warm), abs=0.02)
    assert abs(nats(tiny_model("v0.1", **RELEASE_SIZES)) - nats(warm)) > 1


def test_a_release_has_the_published_names(release):
    names = load_file(release / "sprig-v0.1.safetensors").keys()
    assert {"gmt.E_N", "gmt.W_u.weight", "gmt.P_T", "atlas.E_T", "atlas.bias_grid"} <= names


def test_what_the_release_format_cannot_hold_is_refused(sprig, exported):
    done = sprig("export", "--out", "v01", "--release")
    assert done.code == 1
    assert "release format" in done.err
    assert not list(Path().iterdir())


@pytest.mark.parametrize("kind", ["v0.1", "bind"])
def test_the_kept_exports_open_and_score_as_they_did(kind):
    folder = DATA / "tasks" / f"export-v1-{kind}"
    expected = float((folder / "log-likelihood.txt").read_text())
    assert nats(load_sprig(folder)) == pytest.approx(expected, abs=0.05)


def opened_after(folder, name, data):
    """The model with one file's bytes replaced, or None if that is refused in one line."""
    whole = (folder / name).read_bytes()
    (folder / name).write_bytes(data)
    try:
        with memory_cap():
            return load_sprig(folder)
    except SprigError as error:
        assert str(folder) in str(error)
        assert len(str(error)) < 1000
        return None
    finally:
        (folder / name).write_bytes(whole)


def damage_to(folder):
    config = (folder / "config.json").read_bytes()
    weights = next(folder.glob("*.safetensors"))
    return st.one_of(
        st.tuples(st.just("config.json"), damaged(config) | altered(json.loads(config))),
        st.tuples(st.just(weights.name), damaged(weights.read_bytes())),
    )


@pytest.fixture(scope="module")
def scratch(exported, tmp_path_factory):
    return shutil.copytree(exported, tmp_path_factory.mktemp("scratch") / "export")


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.data())
def test_a_damaged_export_is_refused_or_is_still_the_same_model(model, scratch, data):
    if loaded := opened_after(scratch, *data.draw(damage_to(scratch))):
        assert replace(loaded.config, encoder=model.config.encoder) == model.config
        torch.testing.assert_close(loaded.state_dict(), model.state_dict(), rtol=0, atol=0)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.data())
def test_a_damaged_release_is_refused_or_has_whole_finite_tensors(warm, release, data):
    """The published format has no checksum, so a changed weight cannot be noticed."""
    if loaded := opened_after(release, *data.draw(damage_to(release))):
        for name, tensor in loaded.state_dict().items():
            assert tensor.shape == warm.state_dict()[name].shape
            assert tensor.isfinite().all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.pop("gmt.E_N"), "lacks the tensor"),
        (lambda t: t.update(extra=torch.zeros(1)), "unknown tensor extra"),
        (lambda t: t["gmt.V"].fill_(torch.nan), "not finite"),
        (lambda t: t.update({"gmt.V": t["gmt.V"][:1]}), "the config makes it"),
        (lambda t: t.update({"gmt.V": t["gmt.V"].to(torch.int8)}), "int8"),
        (lambda t: t.update({"gmt.V": t["gmt.V"].double() * 1e60}), "not finite"),
        (lambda t: t.update({"gmt.V": t["gmt.V"].to(torch.complex64)}), "complex64"),
    ],
)
def test_a_release_with_a_wrong_tensor_is_refused(release, tmp_path, change, message):
    tensors = {name: t.clone() for name, t in load_file(release / "sprig-v0.1.safetensors").items()}
    change(tensors)
    save_file(tensors, tmp_path / "changed.safetensors")
    with pytest.raises(SprigError, match=message):
        load_sprig(tmp_path / "changed.safetensors", release / "config.json")
