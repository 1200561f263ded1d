"""A model from outside the package: examples/toy.py, and what `model.kind` may name."""

import json
import sys
from dataclasses import replace
from itertools import product
from pathlib import Path

import pytest
import torch
import yaml

from examples import toy
from sprig import SprigError, load_sprig
from sprig.model.bind.model import BindModel
from sprig.model.build import build_model
from sprig.model.export import checksum, export_model
from sprig.model.pixels import to_unit
from tests.model.few_colours import CAPTION, assert_sampled_as_scored, grey

SETTINGS = yaml.safe_load((Path(toy.__file__).parent / "model/toy.yaml").read_text())
SETTINGS |= {"encoder": "synthetic", "emb_dim": 4}


def new_toy(**changes):
    torch.manual_seed(0)
    return build_model(SETTINGS | changes)


def halves():
    image = torch.full((2, 32, 32, 3), 30, dtype=torch.uint8)
    image[0, 16:], image[1, :, 16:] = 220, 220
    return image


class ToyWithAConstant(toy.ToyModel):
    def __init__(self, config):
        super().__init__(config)
        self.register_buffer("constant", torch.arange(3), persistent=False)


class OwnBindModel(BindModel):
    pass


def test_the_toy_is_short():
    assert len(Path(toy.__file__).read_text().splitlines()) < 100


def test_it_sums_to_one_and_is_sampled_that_often():
    """Its two colours lie between two reds each, so there are four colours in all."""
    model = new_toy(canvas=[2, 2], grid=1, leaf=2, colours=2).requires_grad_(False)
    model.means[:] = to_unit(torch.tensor([[10.5, 10, 10], [200.5, 200, 200]]))
    model.log_scales[:] = -9
    images = grey(list(product((10, 11, 200, 201), repeat=4))).view(-1, 2, 2, 3).clone()
    images[..., 1:] -= images[..., 1:] % 2
    chances = model.log_marginal(images, *CAPTION).double().exp()
    assert chances.sum().item() == pytest.approx(1, abs=1e-4)
    assert_sampled_as_scored(model, images, chances)

    visible = torch.tensor([[True, True], [True, False]])
    masked = model.log_marginal(images[::4], *CAPTION, visible=visible).double().exp()
    torch.testing.assert_close(masked, chances.view(-1, 4).sum(1), rtol=1e-4, atol=0)


def test_it_learns_and_then_parses_by_colour():
    model, image = new_toy(), halves()
    batch = {"image": image, "emb": CAPTION[0], "emb_len": CAPTION[1]}
    groups = model.parameter_groups()
    assert sorted(map(id, groups["tables"] + groups["networks"])) == sorted(
        map(id, model.parameters())
    )
    optimizer = torch.optim.Adam([{"params": group} for group in groups.values()], 0.1)
    before = model.log_marginal(image, *CAPTION).mean().item()
    assert model.loss(batch)[0].item() == pytest.approx(-before)
    for _ in range(20):
        optimizer.zero_grad()
        loss, metrics = model.loss(batch)
        loss.backward()
        optimizer.step()
    assert metrics["nll"] < -before / image[0].numel() - 1
    for picture, tree in zip(image, model.map_parse(image, *CAPTION), strict=True):
        for x0, y0, x1, y1 in (leaf.rect for leaf in tree.leaves()):
            assert len(picture[y0:y1, x0:x1].unique()) == 1
    with pytest.raises(SprigError, match="cannot weight pixels"):
        model.loss(batch | {"pixel_weight": torch.ones(2, 32, 32)})


def test_it_exports_and_loads_with_no_registration(tmp_path):
    model = toy.ToyModel(replace(new_toy().config, kind=""))
    loaded = load_sprig(export_model(model, tmp_path))
    assert type(loaded) is toy.ToyModel and loaded.config.kind == "examples.toy.ToyModel"
    (pictures, trees), (again, same) = (m.sample(*CAPTION, n=3) for m in (model, loaded))
    assert torch.equal(pictures, again) and trees == same
    assert torch.equal(*(m.log_marginal(pictures, *CAPTION) for m in (model, loaded)))


def test_a_subclass_loads_as_itself(tmp_path):
    model = OwnBindModel(OwnBindModel.config_class(emb_dim=4, width=4, slots=1))
    assert type(load_sprig(export_model(model, tmp_path / "bind"))) is OwnBindModel
    loaded = load_sprig(export_model(ToyWithAConstant(new_toy().config), tmp_path / "toy"))
    assert loaded.constant.tolist() == [0, 1, 2]


def test_a_model_that_could_not_be_loaded_is_not_exported(tmp_path):
    in_a_script = type("Toy", (toy.ToyModel,), {"__module__": "__main__"})
    with pytest.raises(SprigError, match="not in a script"):
        export_model(in_a_script(new_toy().config), tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("kind", "cause"),
    [
        ("absent_package.toy.ToyModel", "No module named 'absent_package'.*install it"),
        ("examples.toy.Absent", "no SprigModel subclass"),
        ("examples.toy.ToyConfig", "no SprigModel subclass"),
        ("examples.toy.pack", "no SprigModel subclass"),
        ("sprig.model.sprig.SprigModel", "lacks condition"),
        ("this.Model", "standard library"),
        ("examples.__main__.Model", "script"),
        (".toy.ToyModel", "import path"),
        (["bind"], "import path"),
    ],
)
def test_an_export_that_names_something_else_is_refused(tmp_path, kind, cause):
    model = new_toy()
    path = export_model(model, tmp_path) / "config.json"
    header = json.loads(path.read_text())
    header["model"]["kind"] = kind
    path.write_text(json.dumps(header | {"crc32": checksum(header["model"], model.state_dict())}))
    with pytest.raises(SprigError, match=cause):
        load_sprig(tmp_path)
    assert "this" not in sys.modules
