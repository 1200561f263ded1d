import hashlib
import json
import re
import zipfile
from collections import Counter

import numpy as np
import pytest

from sprig.data.scenes import SPLITS, make_scene, possible_tiers, split_scene
from sprig.data.scenes.generator import VERSION
from sprig.data.scenes.layout import leaves
from sprig.data.scenes.render import render
from sprig.errors import SprigError
from tests.datasets.helpers import FIXTURES

HELD_OUT = {("blue", "triangle"), ("red", "ring"), ("green", "star"), ("yellow", "cross")}


def pairs(record):
    return [(obj["color"], obj["shape"]) for obj in record["objects"]]


@pytest.fixture(scope="module")
def records():
    """20,000 training scenes, less their trees."""
    return [make_scene(0, index).record | {"tree": None} for index in range(20_000)]


def test_the_originals_scenes_are_redrawn_exactly():
    with zipfile.ZipFile(FIXTURES / "v0.1-scenes.zip") as archive:
        images, lines = archive.read("images.u8"), archive.read("meta.jsonl").splitlines()
    drawn = np.stack([render(json.loads(line)) for line in lines])
    assert np.array_equal(drawn, np.frombuffer(images, np.uint8).reshape(24, 64, 64, 3))


def test_no_training_scene_or_caption_has_a_held_out_pair_or_phrasing(records):
    seen = {pair for record in records for pair in pairs(record)}
    assert len(seen) == 60
    assert not seen & HELD_OUT
    banned = [*(" ".join(pair) for pair in HELD_OUT), "the image shows", "in the picture"]
    captions = "\n".join(record["caption"] for record in records)
    assert not re.search(rf"\b({'|'.join(banned)})", captions)
    allowed = (make_scene(0, index, allow_held_out=True).record for index in range(200))
    assert {pair for record in allowed for pair in pairs(record)} >= HELD_OUT


def test_the_distribution_is_the_specified_one(records):
    def shares(values):
        counts = Counter(values)
        return {key: pytest.approx(n / counts.total(), abs=0.012) for key, n in counts.items()}

    objects = [obj for record in records for obj in record["objects"]]
    assert shares(record["tier"] for record in records) == {0: 0.1, 1: 0.3, 2: 0.4, 3: 0.2}
    assert shares(record["partial"] for record in records) == {True: 0.15, False: 0.85}
    assert shares(obj["size"] for obj in objects) == {"small": 0.5, "large": 0.5}
    textures = {"solid": 0.4, "striped": 0.2, "checker": 0.2, "dotted": 0.2}
    assert shares(obj["texture"] for obj in objects) == textures
    assert len({record["template_id"] for record in records}) == 10
    counts = {(record["tier"], len(record["objects"])) for record in records}
    assert counts == {(0, 1), (1, 2), (2, 3), (2, 4), (2, 5), (3, 1)}
    assert all(len(set(pairs(record))) == len(record["objects"]) for record in records)


def test_relations_in_captions_are_true(records):
    sides = {
        "to the left of": (0, 1),
        "to the right of": (0, -1),
        "above": (1, 1),
        "below": (1, -1),
    }
    checked = Counter()
    for record in records:
        parts = re.split(f" ({'|'.join(sides)}) ", record["caption"])
        if len(parts) == 3 and not record["partial"]:
            cells = {f"{obj['color']} {obj['shape']}": obj["cell"] for obj in record["objects"]}
            first, second = (cells[" ".join(part.split()[-2:])] for part in parts[::2])
            axis, sign = sides[parts[1]]
            assert sign * (second[axis] - first[axis]) >= 16, record["caption"]
            checked[parts[1]] += 1
    assert len(checked) == 4


def test_scenes_change_only_with_the_generators_version():
    scenes = [make_scene(0, index) for index in range(100)]
    data = b"".join(scene.image.tobytes() + scene.caption.encode() for scene in scenes)
    assert (VERSION, hashlib.sha256(data).hexdigest()[:16]) == (1, "46c6beaed16bbc23")
    assert make_scene(1, 0).record != scenes[0].record


@pytest.mark.parametrize("canvas", [(16, 16), (32, 32), (64, 64), (40, 96), (128, 128), (256, 256)])
def test_scenes_follow_the_canvas(canvas):
    for index in range(3):
        for tier in possible_tiers(canvas):
            scene = make_scene(0, index, tier=tier, canvas=canvas)
            assert scene.image.shape == (*canvas, 3)
            covered = np.zeros(canvas, int)
            for leaf in leaves(scene.record["tree"]):
                x0, y0, x1, y1 = leaf["rect"]
                covered[y0:y1, x0:x1] += 1
                assert {x1 - x0, y1 - y0} <= {8, 16}
                flat = (scene.image[y0:y1, x0:x1] == leaf["fill"]).all()
                assert flat == (leaf["obj"] is None)
            assert (covered == 1).all()


def test_a_canvas_or_tier_that_does_not_fit_is_refused():
    with pytest.raises(SprigError, match="multiples of 8"):
        make_scene(0, 0, canvas=(60, 64))
    with pytest.raises(SprigError, match="not tier 3"):
        make_scene(0, 0, tier=3, canvas=(32, 32))


def test_splits_are_disjoint_and_parse_eval_is_balanced():
    spans = sorted(SPLITS.values(), key=lambda span: span.start)
    assert all(spans[i].stop <= spans[i + 1].start for i in range(len(spans) - 1))
    assert [split_scene(0, "parse_eval", i).tier for i in range(8)] == [0, 1, 2, 3] * 2
