"""The picture model, from a folder without captions to objects, with every command."""

import json
import math
from dataclasses import replace
from io import BytesIO
from itertools import product

import numpy as np
import pytest
import torch
from PIL import Image
from typer.testing import CliRunner

from benchmarks.real.scores import Thing, object_scores
from sprig import load_sprig
from sprig.cli import build_app
from sprig.data.emoji import collages, emoji
from sprig.data.images import Loaded
from sprig.errors import CaptionChanged, SprigError
from sprig.model.build import build_model
from sprig.model.pictures.discovery import Search
from sprig.model.pictures.fitting import Places, find_outline, fit_sprite
from sprig.model.pictures.matching import find
from sprig.model.pictures.residuals import Planes
from sprig.model.pictures.sprites import CHANNELS, Sprite
from sprig.model.pictures.survey import discover, sight
from sprig.tasks import editing, native
from sprig.tasks.edits.regions import centre, window
from sprig.tasks.objects import objects
from sprig.tasks.scoring import bits_map, score
from sprig.train.compose import load_settings

KINDS, SIDE = (0, 13, 18), 10
QUICK = ["model.width=16", "model.depth=1", "model.side=20", "model.kinds=8", "model.slots=2"]
QUICK += ["data.batch_size=8", "data.val_size=8", "logger.mode=disabled"]


def sprig(*words, status=0):
    result = CliRunner().invoke(build_app(), list(map(str, words)))
    assert result.exit_code == status, result.output
    return result


def picture(rng):
    """24×32 of a noisy slope with two of three emoji, and their kinds and boxes."""
    ground = rng.integers(40, 180, 3) + np.arange(32)[:, None] + rng.normal(0, 2, (24, 32, 3))
    image, things = Image.fromarray(ground.astype(np.uint8)), []
    for left in (0, 16):
        kind, x, y = (int(rng.integers(most)) for most in (3, 7, 15))
        art = emoji()[KINDS[kind]].resize((SIDE, SIDE))
        image.paste(art, (left + x, y), art)
        things.append(Thing(kind, (left + x, y, left + x + SIDE, y + SIDE)))
    return image, things


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("pictures"), np.random.default_rng(0)
    (folder / "in").mkdir()
    for index in range(120):
        picture(rng)[0].save(folder / f"in/{index}.png")
    sprig(
        "data", "import", folder / "in", "--out", folder / "ds", "--canvas", "24x32", "--workers", 0
    )
    return folder / "ds"


@pytest.fixture(scope="module")
def trained(new_run, dataset):
    run = new_run(
        "pictures", f"data.path={dataset}", *QUICK, "trainer.max_steps=100", "objective.pixels=1024"
    )
    run.train("callbacks.discovery.at=[0.3,0.6]", "checkpoint.every=50")
    return run


def test_it_discovers_the_objects_and_needs_no_encoder(trained, tmp_path):
    model, rng, truths = load_sprig(trained.dir), np.random.default_rng(1), []
    assert (model.config.encoder, model.config.canvas) == ("none", (24, 32))
    assert len(model.object_pictures()) == len(KINDS)
    assert trained.files("pictures/objects")
    for index in range(8):  # enlarged, so that the files' pixels are not the canvas's
        image, things = picture(rng)
        image.resize((96, 72), Image.Resampling.NEAREST).save(tmp_path / f"{index}.png")
        truths.append([Thing(kind, [3 * edge for edge in box]) for kind, box in things])
    lines = sprig("parse", tmp_path, "--model", trained.dir, "--json").stdout.splitlines()
    found = [[Thing(o["kind"], o["box"]) for o in json.loads(line)["objects"]] for line in lines]
    assert set(object_scores(truths, found).values()) == {1.0}


def test_every_command_takes_it(trained, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    image = picture(np.random.default_rng(2))[0]
    image.save("a.png")
    Image.fromarray(np.arange(32)[None].repeat(24, 0) >= 24).save("mask.png")
    sprig("export", "--model", trained.dir, "--out", "export")
    scores = [
        sprig("score", "a.png", "--model", m, "--json").stdout for m in (trained.dir, "export")
    ]
    assert json.loads(scores[0])["bpd"] == json.loads(scores[1])["bpd"] < 5
    model = "--model", "export"
    with pytest.warns(CaptionChanged, match="trained without captions"):
        sprig("sample", "a pizza", "--out", "s.png", *model)
    sprig("inpaint", "a.png", "--mask", "mask.png", "--out", "i.png", *model)
    sprig("edit", "a.png", "--region", "24,0,32,24", "--out", "e.png", *model)
    for name in ("i.png", "e.png"):
        changed = (np.asarray(Image.open(name)) != np.asarray(image)).any((0, 2))
        assert changed.tolist() == [False] * 24 + [True] * 8
    assert "kind" in sprig("inspect", *model).stdout
    sprig("eval", "--quick", "--model", trained.dir, "--out", "report")
    assert "Discovered objects" in (tmp_path / "report/report.html").read_text()


def test_objects_are_removed_moved_replaced_and_added(trained):
    model, (image, things) = load_sprig(trained.dir), picture(np.random.default_rng(3))
    left, right = sorted(objects(model, image), key=lambda each: each.box)
    other = min(model.object_pictures().keys() - {left.kind})

    def after(edit, *arguments):
        [version] = edit(model, image, *arguments)
        assert np.array_equal(np.asarray(version.image)[:, 20:], np.asarray(image)[:, 20:])
        return [(o.kind, o.box) for o in objects(model, version.image) if o.box != right.box]

    assert after(editing.remove, things[0].box) == []
    [(kind, box)] = after(editing.move, things[0].box, (6, 12))
    assert (
        kind == left.kind
        and box != left.box
        and max(map(abs, np.subtract(centre(box), (6, 12)))) <= 0.5
    )
    assert [kind for kind, _ in after(editing.replace, things[0].box, f"kind {other}")] == [other]
    [bare] = editing.remove(model, image, things[0].box)
    [fuller] = editing.add(model, bare, f"kind {other}", (0, 0, 14, 24))
    assert sorted(o.kind for o in objects(model, fuller)) == sorted([other, right.kind])
    with pytest.raises(SprigError, match="trained without captions"):
        editing.add(model, image, "a pizza")


def test_a_sprite_s_pixels_are_cheap_and_a_large_picture_has_each_object_once(trained):
    model, rng = load_sprig(trained.dir), np.random.default_rng(4)
    parts = [picture(rng) for _ in range(3)]
    bits, known = bits_map(model, parts[0][0]), objects(model, parts[0][0])[0]
    assert bits.mean() == pytest.approx(score(model, parts[0][0]))
    assert bits[window(known.box)][known.mask].mean() < 0.5 * np.median(bits)
    truth = [
        Thing(kind, [box[0] + 32 * nth, box[1], box[2] + 32 * nth, box[3]])
        for nth, (_, things) in enumerate(parts)
        for kind, box in things
    ]
    found = native.parse(model, np.hstack([image for image, _ in parts])).objects
    assert set(object_scores([truth], [[Thing(o.kind, o.box) for o in found]]).values()) == {1.0}


def test_a_sample_s_objects_are_whole(trained):
    model = load_sprig(trained.dir)
    images, trees = model.sample(*model.encode([""]), n=24)
    sizes = {kind: each.shape[:2] for kind, each in model.object_pictures().items()}
    found = [each for pair in zip(images, trees, strict=True) for each in model.find_objects(*pair)]
    roomy = [each for each in found if min(np.diff(np.reshape(each.leaf.rect, (2, 2)).T)) > SIDE]
    assert len(roomy) > 12
    assert all(images[0][window(each.ink)].shape[:2] == sizes[each.kind] for each in roomy)


def test_a_resumed_run_is_the_same_run(trained, new_run, dataset):
    run = new_run("pictures", *trained.base[3:], "callbacks.discovery.at=[0.3,0.6]")
    (run.dir / "checkpoints").mkdir(parents=True)
    name, saved = min(trained.files("checkpoints").items(), key=lambda item: "50" not in item[0])
    (run.dir / "checkpoints" / name).write_bytes(saved)
    assert "Resuming at step 50" in run.train("checkpoint.every=50", "callbacks.grids=null")
    ours, theirs = run.state(), trained.state()
    weights = [key for key in theirs if key.startswith("/state_dict")]
    assert weights and all(ours[key].equal(theirs[key]) for key in weights)


def test_fine_tuning_keeps_the_kinds_and_follows_the_clock(trained, new_run, dataset):
    run = new_run("finetune", f"data.path={dataset}", f"init_from={trained.dir}", *QUICK[-2:])
    output = run.train(
        "trainer.max_time=00:00:00:02", "optim.warmup_steps=0", "callbacks.grids=null"
    )
    assert "max_time is used up" in output
    assert (
        load_sprig(run.dir).object_pictures().keys()
        == load_sprig(trained.dir).object_pictures().keys()
    )


def test_things_that_vary_before_a_fixed_camera_become_blobs():
    rng, (y, x), images, truths = np.random.default_rng(0), np.indices((24, 32)), [], []
    for _ in range(64):
        image, things = 120 + y[..., None] + rng.normal(0, 0.5, (24, 32, 3)), []
        for left, colour in ((8, (200, 40, 40)), (24, (40, 60, 200))):
            middle, radius = (left + rng.uniform(-3, 3), rng.uniform(5, 19)), rng.uniform(3, 5)
            inside = np.hypot(x + 0.5 - middle[0], y + 0.5 - middle[1]) < radius
            image[inside] = rng.uniform(0.5, 1.2) * np.add(
                colour, rng.normal(0, 8, (inside.sum(), 3))
            )
            things.append(Thing(left, middle))
        images.append(image.clip(0, 255).astype(np.uint8))
        truths.append(things)
    image = torch.tensor(np.stack(images))
    torch.manual_seed(0)
    model = build_model({"kind": "pictures", "canvas": [24, 32], "width": 16, "depth": 1})
    model.objective = replace(model.objective, pixels=1024)
    model.prepare(image)
    model.sprites.store(discover(model, image[:56], 0, seconds=0)[0])
    seen = [(row, *each) for row, own in enumerate(sight(model, image[:56])) for each in own]
    emb, emb_len = model.encode([""])
    batch = {"image": image[:56], "emb": emb, "emb_len": emb_len, "sightings": torch.tensor(seen)}
    optimizer = torch.optim.Adam(model.parameters(), 1e-2)
    for _ in range(80):
        optimizer.zero_grad()
        model.loss(batch)[0].backward()
        optimizer.step()
    pairs = zip(image[56:], model.map_parse(image[56:], emb, emb_len), strict=True)
    found = [[Thing(each.kind, each.ink) for each in model.find_objects(*pair)] for pair in pairs]
    scores = object_scores(truths[56:], found)
    assert scores["F1"] > 0.85 and scores["purity"] == 1


def search_of(images):
    """Over a ground that puts a Cauchy distribution on the residual of a fixed predictor."""
    image = torch.tensor(np.stack(images).clip(0, 255).astype(np.uint8))
    residual = Planes.of(image, torch.zeros(len(image), 3, 24, 24)).maps[:, 9:12]
    return Search(Planes.of(image, torch.distributions.Cauchy(0, 1.5).log_prob(residual)), 20, 4)


def test_a_sprite_first_seen_on_black_comes_to_match_on_any_ground():
    rng, art, images = np.random.default_rng(0), emoji()[KINDS[0]].resize((SIDE, SIDE)), []
    for index in range(60):
        ground = (index >= 12) * rng.integers(60, 200, 3) + rng.normal(8, 1, (24, 24, 3))
        image = Image.fromarray(ground.astype(np.uint8))
        image.paste(art, (7, 7), art)
        image.save(file := BytesIO(), "jpeg", quality=90)
        images.append(np.asarray(Image.open(file)))
    search, corner = search_of(images), torch.full((12,), 7)
    outline = find_outline(search.maps, Places(torch.arange(12), corner, corner, (SIDE, SIDE)), 20)
    narrow = fit_sprite(search.maps, outline)
    assert len({match.picture for match in find(search.planes, narrow, 0)}) < 50
    [wide] = search.run({0: narrow}, torch.Generator(), lambda: False).values()
    assert len({match.picture for match in find(search.planes, wide, 0)}) > 56


def test_a_smudge_that_gains_on_any_plain_ground_is_no_object():
    images = np.random.default_rng(0).integers(90, 100, (64, 1, 1, 3)) + np.zeros((24, 24, 1))
    images[:8, 9:15, 9:15] -= 20
    search, corner = search_of(images), torch.full((8,), 9)
    outline = find_outline(search.maps, Places(torch.arange(8), corner, corner, (6, 6)), 20)
    assert len({m.picture for m in find(search.planes, fit_sprite(search.maps, outline), 0)}) == 64
    assert not search._admit(0, outline)


@pytest.mark.parametrize(("columns", "width"), [([7, 13], 9), ([0, 6, 12, 18], 3)])
def test_two_parts_are_one_thing_and_a_row_is_many(columns, width):
    images = np.random.default_rng(0).integers(0, 100, (16, 1, 1, 3)) + np.zeros((24, 24, 1))
    for x in columns:
        images[:, 7:17, x : x + 3] = 250
    corner = torch.full((16,), 7)
    seed = Places(torch.arange(16), corner, 0 * corner + columns[-2], (10, 3))
    assert find_outline(search_of(images).maps, seed, 22).places.size == (10, width)


def test_a_rigid_thing_that_touches_the_scenery_is_a_sprite():
    rng = np.random.default_rng(0)
    image = torch.zeros(48, 24, 32, 3, dtype=torch.uint8)
    image[:, 4:] = torch.tensor(rng.integers(60, 120, (20, 32, 3)))
    columns = rng.integers(28, size=len(image)).tolist()
    for own, x in zip(image, columns, strict=True):
        own[:6, x : x + 4] = torch.tensor([250, 40, 40])
    torch.manual_seed(0)
    model = build_model({"kind": "pictures", "canvas": [24, 32], "width": 4, "side": 16})
    model.prepare(image)
    sprites, seen = discover(model, image, 0, seconds=math.inf)
    assert [(each.size, each.head < 0) for each in sprites.values()] == [((6, 4), True)]
    assert [[at for _, *at in own] for own in seen] == [[[0, x]] for x in columns]


def test_captions_name_the_kinds_of_a_sample():
    torch.manual_seed(0)
    settings = {"kind": "pictures", "canvas": [16, 32], "width": 4, "kinds": 3, "slots": 2}
    model = build_model(settings | {"encoder": "synthetic", "emb_dim": 64})
    model.sprites.store(dict.fromkeys(range(3), Sprite.unpack(torch.zeros(sum(CHANNELS), 6, 6))))
    model.objective, words = replace(model.objective, pixels=1), ["cat", "dog", "fox"]
    scenes = [*product(range(3)), *product(range(3), repeat=2)]
    emb, emb_len = model.encode([" and ".join(words[kind] for kind in own) for own in scenes])
    seen = [(i, kind, 5, 5 + 16 * j) for i, own in enumerate(scenes) for j, kind in enumerate(own)]
    image = torch.zeros(len(scenes), 16, 32, 3, dtype=torch.uint8)
    batch = {"image": image, "emb": emb, "emb_len": emb_len, "sightings": torch.tensor(seen)}
    optimizer = torch.optim.Adam(model.parameters(), 2e-2, betas=(0.9, 0.98))
    for _ in range(240):
        optimizer.zero_grad()
        model.loss(batch)[0].backward()
        optimizer.step()
    drawn = [sorted(leaf.texel - 1 for leaf in t.leaves()) for t in model.sample(emb, emb_len)[1]]
    assert sum(kinds == sorted(own) for kinds, own in zip(drawn, scenes, strict=True)) >= 10


def test_the_limit_is_the_clock_if_there_is_one():
    def limits(*more):
        settings = load_settings(["+experiment=pictures", "data.path=x", *more])
        return settings.trainer.max_steps, settings.optim.decay_steps

    assert limits("trainer.max_steps=50") == (50, 50)
    assert limits("trainer.max_time=00:00:10:00") == (-1, None)


def test_a_dataset_without_captions_suits_a_model_with_an_encoder(new_run, dataset):
    run = new_run("tiny", f"data.path={dataset}", "model.canvas=[24,32]", "data.pool=null")
    run.train("trainer.max_steps=2", "callbacks.grids=null", "data.curriculum=null")
    assert run.rows()[-1]["val/caption_gain"] == 0


def test_boxes_undo_the_centre_crop():
    wide = Loaded(np.zeros((64, 64, 3), np.uint8), source_size=(128, 192))
    assert wide.source_box((0, 1, 64, 10)) == [32, 2, 160, 20]


def test_the_emoji_folder_holds_the_generator_s_pictures(tmp_path):
    sprig("data", "emoji", "--out", tmp_path / "e", "--n", 3, "--captions")
    first = next(collages("val", 1))
    assert np.array_equal(Image.open(tmp_path / "e/val/0000.png"), first.image)
    assert (tmp_path / "e/val/0000.txt").read_text() == first.caption
    assert len(list((tmp_path / "e/train").iterdir())) == 6
    assert "already exists" in str(
        sprig("data", "emoji", "--out", tmp_path / "e", status=1).exception
    )
