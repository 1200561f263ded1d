"""The shipped model says how it reads a prompt, and refuses what it cannot draw."""

from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest

from benchmarks.wording import faults, prompt_set, refusal
from sprig import load_sprig, sample
from sprig.data.datamodule import SprigDataModule
from sprig.data.store.reader import Dataset
from sprig.errors import CaptionChanged, SprigError, Undrawable
from sprig.eval.scenes.judge.verdict import read_scene
from sprig.tasks.editing import remove
from sprig.tasks.objects import objects
from sprig.tasks.reading import read
from sprig.tasks.sampling import sample_many
from sprig.tasks.scoring import score
from sprig.train.assemble import starting_model
from sprig.train.compose import load_settings
from tests import DATA


@pytest.fixture(scope="module")
def shipped():
    return load_sprig()


@pytest.mark.parametrize(
    "prompt, reading",
    [
        ("THE BLUE STAR", "1 × blue star"),
        (
            "two tiny crimson dots left of a blue square",
            "2 × small red circle, left of 1 × blue square",
        ),
        ("a ring under a stripy cross", "1 × striped cross, above 1 × ring"),
        ("red star + green ring, on white", "1 × red star + 1 × green ring, on white"),
        ("three shapes", "3 × object"),
        ("a star inside a purple frame", "1 × star, in a frame of purple"),
    ],
)
def test_a_sample_says_how_its_prompt_was_read(shipped, prompt, reading):
    assert sample(shipped, prompt).info["reading"] == reading


def test_objects_of_one_kind_stay_on_their_side(shipped):
    for drawn in sample_many(shipped, "two red circles below two blue squares", 4):
        found = sorted(read_scene(np.asarray(drawn.image)).objects, key=lambda o: o.box[0].start)
        assert [each.attributes["shape"] for each in found] == 2 * ["square"] + 2 * ["circle"]


def test_a_parse_names_its_objects_in_the_same_words(shipped):
    image = sample(shipped, "a big stripy violet hoop")
    assert [each.name for each in objects(shipped, image)] == ["large striped purple ring"]


def test_every_kind_of_wording_is_drawn(shipped):
    records, passed = prompt_set("dev")[::3], defaultdict(list)
    for record, (fault,) in zip(records, faults(shipped, records, 1, 0), strict=True):
        passed[record["kind"]].append(fault is None)
    assert len(passed) == 6 and min(map(np.mean, passed.values())) >= 0.85
    refused = [bool(refusal(shipped, record["prompt"])) for record in prompt_set("dev-undrawable")]
    assert np.mean(refused) >= 0.95


def test_a_refusal_has_each_cause_and_what_can_be_drawn(shipped):
    causes = {"a cat": "an object", "nine stars": "more than 5", "no circles": "an absence"}
    with pytest.raises(Undrawable, match=r"up to 5 objects\..* circle,.* red,") as raised:
        sample_many(shipped, ["a ring", *causes])
    assert raised.value.causes.keys() == causes.keys()
    assert all(raised.value.causes[prompt].startswith(cause) for prompt, cause in causes.items())


def test_only_drawing_is_refused(shipped):
    with pytest.warns(CaptionChanged, match="asks for an object"):
        image = sample(shipped, "a cat", anyway=True)
    assert score(shipped, image, "a cat") < 0.2


def test_an_edit_says_how_it_read_and_refuses(sprig, shipped):
    sample(shipped, "a red circle").save("one.png")
    added = sprig("edit", "one.png", "--add", "a golden hoop", model=None)
    assert 'Read "a golden hoop" as: 1 × yellow ring' in added.out
    files = set(Path().iterdir())
    for options in (["--add"], ["--to"], ["--replace", "a circle", "--to"]):
        refused = sprig("edit", "one.png", *options, "a cat", model=None)
        assert refused.code == 1 and "asks for an object" in refused.err
        assert "--anyway" in refused.err and set(Path().iterdir()) == files
    anyway = sprig("edit", "one.png", "--add", "a brown square", "--anyway", "--json", model=None)
    assert "asks for a colour" in anyway.err and "square" in anyway.records[0]["reading"]
    with pytest.raises(SprigError, match='no object matches "a red car"'):
        remove(shipped, "one.png", "a red car")


def test_the_command(sprig):
    refused = sprig("sample", "a ring", "a cat", model=None)
    assert refused.code == 1 and '"a cat" asks for an object' in refused.err
    assert "--anyway" in refused.err and not list(Path().iterdir())
    assert "asks for an object" in sprig("sample", "a cat", "--anyway", model=None).err
    assert 'Read "2 rings" as: 2 × ring' in sprig("sample", "2 rings", model=None).out
    assert sprig("sample", "2 rings", "--json", model=None).records[0]["reading"] == "2 × ring"


def test_a_fine_tune_refuses_nothing_and_reads_a_dataset_of_another_encoder():
    dataset = DATA / "datasets" / "format-1"
    overrides = ["+experiment=finetune", "init_from=shipped", f"data.path={dataset}"]
    model = starting_model(load_settings(overrides))
    assert read(model, "a cat").refusal is None
    words = {"encoder": model.config.encoder, "emb_dim": model.config.emb_dim}
    canvas = Dataset(dataset).format.canvas
    data = SprigDataModule({"path": dataset, "batch_size": 2}, canvas=canvas, **words)
    batch = data.val_batches()[0]
    assert batch["emb"].equal(model.encode(batch["caption"])[0])
    assert data.batch(0)["emb"].shape[2] == model.config.emb_dim
