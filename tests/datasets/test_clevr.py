import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from sprig.data.store.reader import Dataset
from tests.datasets.helpers import SMALL, module

SAMPLE = Path(__file__).parents[3] / "shared/reference/clevr-sample"
OPTIONS = ("--encoder", "synthetic-8", "--canvas", 48)
CUBE, SPHERE = "a large red metal cube", "a small blue rubber sphere"


def write_clevr(root, width, height, count):
    """A cube left of and behind a sphere, and a cylinder that a square crop loses."""
    places = {CUBE: 0.4, SPHERE: 0.6, "a small green metal cylinder": 0.05}
    image, objects = Image.new("RGBA", (width, height), "gray"), []
    for phrase, place in places.items():
        obj = dict(zip(("size", "color", "material", "shape"), phrase.split()[1:], strict=True))
        x, y = int(place * width), height // 4
        image.paste(obj["color"], (x - 20, y - 20, x + 20, y + 20))
        objects.append(obj | {"pixel_coords": [x, y, 10.0]})
    relationships = {
        "left": [[2], [0, 2], []],
        "right": [[1], [], [0, 1]],
        "behind": [[], [0], []],
        "front": [[1], [], []],
    }
    (root / "images/val").mkdir(parents=True)
    (root / "scenes").mkdir()
    scenes = []
    for index in range(count):
        image.save(root / f"images/val/{index}.png")
        name = f"{index}.png"
        scenes.append({"image_filename": name, "objects": objects, "relationships": relationships})
    (root / "scenes/CLEVR_val_scenes.json").write_text(json.dumps({"scenes": scenes}))
    return scenes


@pytest.mark.parametrize("size", [(480, 320), (320, 240)])
def test_three_true_captions_of_what_the_crop_keeps(sprig_data, tmp_path, size):
    write_clevr(tmp_path, *size, count=12)
    assert sprig_data("clevr", tmp_path, "--out", tmp_path / "set", *OPTIONS).exit_code == 0
    split = Dataset(tmp_path / "set").splits["val"]
    relations, lists, counts = (
        {split.example(i, variant).caption for i in range(12)} for variant in range(3)
    )
    assert relations == {
        f"{CUBE} to the left of {SPHERE}",
        f"{SPHERE} to the right of {CUBE}",
        f"{CUBE} behind {SPHERE}",
        f"{SPHERE} in front of {CUBE}",
    }
    assert lists == {f"a scene with {CUBE} and {SPHERE}", f"a scene with {SPHERE} and {CUBE}"}
    assert counts == {f"a scene with two objects, including {one}" for one in (CUBE, SPHERE)}
    centres = np.array([obj["centre"] for obj in split.record(0)["objects"]], int)
    colours = split.image(0)[centres[:, 1], centres[:, 0]]
    assert np.abs(colours - np.array([[255, 0, 0], [0, 0, 255]])).max() < 20


def test_a_val_split_alone_trains_with_every_caption_and_replay(sprig_data, tmp_path):
    write_clevr(tmp_path, 120, 80, count=5)
    sprig_data("clevr", tmp_path, "--out", tmp_path / "set", *OPTIONS)
    data = module(SMALL, path=tmp_path / "set", replay=0.2, batch_size=5, empty_share=0)
    seen = set()
    for step in range(3):
        batch = data.batch(step)
        assert (batch["tier"] >= 0).sum() == 1
        for index, emb, length in zip(batch["idx"], batch["emb"], batch["emb_len"], strict=True):
            seen.add((int(index), emb[:length].numpy().tobytes()))
    split = Dataset(tmp_path / "set").splits["val"]
    assert seen > {(i, split.example(i, v).emb.tobytes()) for i in range(4) for v in range(3)}
    assert data.val_batches()[0]["idx"].tolist() == [4]


def test_bad_scenes_are_named_and_the_rest_kept(sprig_data, tmp_path):
    scenes = write_clevr(tmp_path, 120, 80, count=5)
    (tmp_path / "images/val/0.png").unlink()
    scenes[1] = scenes[1] | {"objects": scenes[1]["objects"][:1]}
    scenes[2]["image_filename"] = "../val/2.png"
    (tmp_path / "scenes/CLEVR_val_scenes.json").write_text(json.dumps({"scenes": scenes}))
    result = sprig_data("clevr", tmp_path, "--out", tmp_path / "set", *OPTIONS)
    assert result.exit_code == 1
    for message in ("0.png: no such image", "scene 1: relationships", "scene 2: image_filename"):
        assert message in result.stderr
    assert len(Dataset(tmp_path / "set").splits["val"]) == 2


@pytest.mark.skipif(not SAMPLE.exists(), reason="the CLEVR sample is not part of the repository")
def test_scenes_from_the_clevr_generator(sprig_data, tmp_path):
    assert "10 val" in sprig_data("clevr", SAMPLE, "--out", tmp_path, *OPTIONS).stdout
    assert Dataset(tmp_path).splits["val"].record(0)["captions"][0] == (
        "a large purple metal sphere to the right of a large green rubber cylinder"
    )
