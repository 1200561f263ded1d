"""Objects, large pictures and outliers, with the shipped model on scenes whose truth is known."""

from contextlib import nullcontext
from pathlib import Path
from random import Random

import numpy as np
import pytest
from PIL import Image

from benchmarks.outliers import FAULTS
from sprig import SprigError, load_sprig
from sprig.data.scenes import make_scene
from sprig.errors import InputChanged
from sprig.tasks import native
from sprig.tasks.edits.regions import centre, window
from sprig.tasks.objects import objects
from sprig.tasks.outliers import find_outliers
from sprig.tasks.scoring import score
from tests.tasks.helpers import blocks, pixels, save

SCENES = [make_scene(5, index, tier=2) for index in range(4)]


@pytest.fixture(scope="module")
def shipped():
    return load_sprig()


def inked(scene, thing):
    mask, cell = np.zeros(scene.image.shape[:2], bool), window(thing["cell"])
    mask[cell] = (scene.image[cell] != scene.image[cell][0, 0]).any(2)
    return mask


def test_parse_leads_with_the_objects_and_gives_their_masks(sprig):
    scene = SCENES[0]
    save(scene.image.repeat(2, 0).repeat(2, 1), "a.png")
    (record,) = sprig("parse", "a.png", "--out", "out", "--json", model=None).records
    labels, found = pixels(record["masks_file"]), record["objects"]
    assert labels.max() == len(found) == len(scene.objects)
    for thing in scene.objects:
        mask = inked(scene, thing).repeat(2, 0).repeat(2, 1)
        (number,) = np.unique(labels[mask])
        own = found[number - 1]
        assert np.array_equal(labels == number, mask)
        rows = np.array([list(row) for row in own["mask"]]) == "1"
        assert np.array_equal(rows, mask[window(own["box"])][::2, ::2])
    title, *lines = sprig("parse", "a.png", model=None).out.splitlines()
    assert title.endswith(f"{len(found)} objects") and lines[len(found)].startswith("tree:")
    assert all(own["name"] in line for own, line in zip(found, lines, strict=False))
    save(np.zeros((64, 64, 3), np.uint8), "plain.png")
    assert "no objects" in sprig("parse", "plain.png", model=None).out
    assert "only at the size" in sprig("parse", "a.png", "--native", model=None).out


def test_a_large_picture_has_the_objects_of_its_parts(shipped, sprig):
    strips = [np.hstack([scene.image for scene in pair]) for pair in (SCENES[:2], SCENES[2:])]
    # Moved by a step of the grid, so that objects lie across the tiles' edges, and of an odd size.
    save(np.pad(np.vstack(strips), ((8, 3), (24, 5), (0, 0)), "edge"), "large.png")
    expected = [
        each.moved(24 + 64 * (nth % 2), 8 + 64 * (nth // 2))
        for nth, scene in enumerate(SCENES)
        for each in objects(shipped, scene.image)
    ]
    done = sprig("parse", "large.png", "--native", "--out", "out", "--json", model=None)
    (record,) = done.records
    assert len(expected) == sum(len(scene.objects) for scene in SCENES)
    assert sorted(tuple(o["box"]) for o in record["objects"]) == sorted(o.box for o in expected)
    assert not record["resized"] and pixels(record["masks_file"]).shape == (139, 157)
    assert "resized" not in done.err


def test_a_large_picture_s_score_is_that_of_its_tiles(model):
    tiles = [blocks(seed) for seed in range(2)]
    whole = np.hstack(tiles)
    assert native.score(model, whole) == pytest.approx(np.mean(score(model, tiles)), rel=1e-5)
    odd = whole[:27, :61]
    with nullcontext() if model.exact_masking else pytest.warns(InputChanged):
        bpd = native.score(model, odd)
    bits = native.bits_map(model, odd)
    assert bits.shape == (27, 61) and bits.mean() == pytest.approx(bpd, rel=1e-5)


def test_native_commands_say_what_they_cannot_do(sprig, exported, model, monkeypatch):
    save(blocks(size=(40, 56)), "a.png")
    done = sprig("score", "a.png", "--native", "--out", "bits.png", "--json")
    assert done.records[0]["exact"] == model.exact_masking == ("approximate" not in done.err)
    assert "--native has a tree for each tile" in sprig("parse", "a.png", "--native", "--maps").err
    monkeypatch.setattr(native, "MAX_PIXELS", 2000)
    for command in ("parse", "score"):
        done = sprig(command, "a.png", "--native", "--out", "new.png")
        assert done.code == 1 and "limit" in done.err and not Path("new.png").exists()


def test_spoiled_pictures_come_first_and_are_marked(sprig):
    rng, spoiled = Random(0), {}
    for index in range(36):
        clean = make_scene(6, index).image
        image = Image.fromarray(clean)
        if index < len(FAULTS):
            FAULTS[index](image, rng)
            spoiled[f"in/{index}.png"] = (np.array(image) != clean).any(2)
        save(image, f"in/{index}.png")
    records = sprig("outliers", "in", "--json", model=None).records
    assert {record["file"] for record in records[:3]} == spoiled.keys() and len(records) == 36
    for record in records[:3]:
        y, x = spoiled[record["file"]].nonzero()
        assert centre(record["region"]) == pytest.approx((x.mean(), y.mean()), abs=12)
    assert Path(records[0]["out"]).exists()


def test_a_blank_patch_of_a_usual_colour_is_unusual(v01):
    grain = np.random.default_rng(0).integers(126, 131, (24, 32, 48, 3), np.uint8)
    grain[7, 12:24, 28:40] = 128
    first, second, *_ = find_outliers(v01, grain)
    assert first.index == 7 and first.score > second.score + 0.5
    assert centre(first.region) == pytest.approx((34, 18), abs=4)


def test_outliers_need_company_and_twins_are_not_unusual(v01):
    with pytest.raises(SprigError, match="at least 3 pictures"):
        find_outliers(v01, [blocks()])
    with pytest.warns(UserWarning, match="say little"):
        found = find_outliers(v01, [blocks()] * 4, keep=1)
    assert all(each.score <= 1e-3 for each in found) and found[0].image == blocks()
    assert found[0].bpd == pytest.approx(score(v01, blocks()), rel=1e-5)
