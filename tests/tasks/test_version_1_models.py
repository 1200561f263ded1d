"""Files from when every model held τ and η, and `noise_tokens` had another name."""

from pathlib import Path

import pytest
import torch
from PIL import Image
from safetensors.torch import load_file
from torch import nn

from sprig import SprigError, load_sprig
from sprig.model.build import build_model
from sprig.model.export import export_model
from sprig.tasks.tree_files import load_parsed

DATA = Path(__file__).parents[1] / "data"
EXPORT = DATA / "tasks" / "export-v1-bind"


@pytest.mark.parametrize("prefix", ["", "model."])
def test_a_bind_state_loads_strictly(prefix):
    state, config = load_file(EXPORT / "model.safetensors"), load_sprig(EXPORT).config
    model = build_model(config.to_dict())
    assert state.keys() - model.state_dict().keys() == {"tau", "eta"}
    target = nn.ModuleDict({"model": model}) if prefix else model
    target.load_state_dict({prefix + name: tensor for name, tensor in state.items()})
    loaded = model.state_dict()
    assert all(torch.equal(loaded[name], state[name]) for name in state.keys() - {"tau", "eta"})
    assert not model.reads_back
    with pytest.raises(RuntimeError, match="theta"):
        target.load_state_dict(target.state_dict() | {prefix + "theta": torch.tensor(1.0)})


def test_the_old_key_sets_the_new_one():
    settings = load_sprig(EXPORT).config.to_dict()
    assert build_model(settings | {"strangers": 7}).config.noise_tokens == 7


def test_a_tree_of_the_shipped_weights_is_accepted_by_them_alone(tmp_path):
    tree, picture = DATA / "tasks" / "tree-v1-shipped.json", Image.new("RGB", (64, 64))
    model = load_sprig(export_model(load_sprig(), tmp_path))
    assert load_parsed(model, picture, tree).caption == "a caption"
    model.body_logits += 1
    with pytest.raises(SprigError, match="other weights"):
        load_parsed(model, picture, tree)
