"""Evaluation on data that is no generated scene, and on a canvas too small to hold one."""

import errno
import io
import json
import math
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from typer.testing import CliRunner

from sprig.cli import build_app
from sprig.data.store.manifest import Format
from sprig.data.store.reader import Dataset
from sprig.data.store.writer import Plan, write_dataset
from sprig.errors import SprigError
from sprig.eval import protocol, suite
from sprig.eval.origin import TrainingData, training_data
from sprig.eval.suite import evaluate
from sprig.model.build import build_model
from sprig.model.checkpoint import read_checkpoint
from sprig.model.load import load_sprig
from tests.eval.conftest import TINY
from tests.tasks.helpers import tiny_model

CANVAS = (8, 24)
CHECKPOINT = Path(__file__).parents[1] / "data/train/checkpoint-v1.ckpt"


def flag(index, canvas=CANVAS):
    """Its first value is its index."""
    image = np.zeros((*canvas, 3), np.uint8)
    image[:, : canvas[1] // 2], image[:, canvas[1] // 2 :] = (index, 0, 200), (255, 5 * index, 0)
    return image


def write_flags(folder, caption="flag number {}".format, canvas=CANVAS, **splits):
    def plan(indices):
        return Plan(
            len(indices), lambda i: (flag(indices[i], canvas), {"caption": caption(indices[i])})
        )

    splits = splits or {"train": range(20), "val": range(20, 26)}
    plans = {name: plan(indices) for name, indices in splits.items()}
    write_dataset(folder, plans, Format(canvas=canvas, encoder="synthetic-8", emb_dim=8), {})
    return folder


@pytest.fixture(scope="module")
def model():
    return tiny_model("v0.1", canvas=list(CANVAS), leaf=8)


@pytest.fixture(scope="module")
def flags(tmp_path_factory):
    return write_flags(tmp_path_factory.mktemp("flags") / "data")


def bpd(model, indices, caption="flag number {}".format):
    images = torch.from_numpy(np.stack([flag(index) for index in indices]))
    nats = model.log_marginal(images, *model.encode([caption(index) for index in indices]))
    return -nats.mean().item() / (8 * 24 * 3 * math.log(2))


def test_the_report_is_about_the_dataset_alone(model, flags, tmp_path):
    metrics = evaluate(model, tmp_path, quick=True, dataset=flags)
    assert metrics["gates"] == metrics["strict"] == metrics["controls"] == {}
    ((name, row),) = metrics["dataset"]["bpd"].items()
    held_out = range(20, 26)
    assert (name, row["n"], row["uniform"]) == ("val", 6, 8)
    assert row["value"] == pytest.approx(bpd(model, held_out))
    files = [io.BytesIO() for _ in held_out]
    for index, file in zip(held_out, files, strict=True):
        Image.fromarray(flag(index)).save(file, "png", optimize=True)
    assert row["png"] == pytest.approx(np.mean([8 * file.tell() / (8 * 24 * 3) for file in files]))
    gain = bpd(model, held_out, lambda _: "") - row["value"]
    assert metrics["dataset"]["metrics"]["caption_gain"]["value"] == pytest.approx(gain, abs=1e-5)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "flag number 25" in page
    assert "circle" not in page
    assert "scene" not in page


def test_a_model_that_knows_each_images_caption_ranks_it_first(model, flags, tmp_path, monkeypatch):
    def log_marginal(image, emb, emb_len):
        right = [model.encode([f"flag number {index}"])[0][0] for index in image[:, 0, 0, 0]]
        hits = [torch.equal(a[: len(b)], b) for a, b in zip(emb, right, strict=True)]
        return (torch.tensor(hits).double() - 3) * image[0].numel() * math.log(2)

    monkeypatch.setattr(model, "log_marginal", log_marginal)
    found = evaluate(model, tmp_path, quick=True, dataset=flags)["dataset"]
    assert found["metrics"]["right_caption_first"]["value"] == 1
    assert found["metrics"]["caption_gain"]["value"] == pytest.approx(1)
    controls = {name: control["metrics"] for name, control in found["controls"].items()}
    assert controls["wrong_captions"]["caption_gain"]["value"] == pytest.approx(0, abs=1e-6)
    assert controls["chance"]["right_caption_first"]["value"] == 1 / 8


@pytest.mark.parametrize(
    "caption, reason", [(lambda i: "", "empty"), (lambda i: ("A flag.", "a  flag")[i % 2], "alike")]
)
def test_captions_that_say_nothing_are_skipped_with_the_reason(model, tmp_path, caption, reason):
    data = write_flags(tmp_path / "data", caption)
    found = evaluate(model, tmp_path, quick=True, dataset=data)["dataset"]["metrics"]
    skipped = {name for name, entry in found.items() if entry["value"] is None}
    assert skipped == {"caption_gain", "right_caption_first"}
    assert all(reason in found[name]["reason"] for name in skipped)


def test_training_images_are_never_called_held_out(model, tmp_path):
    data = write_flags(tmp_path / "data", train=range(30))

    def run(trained_on):
        metrics = evaluate(model, tmp_path, quick=True, dataset=data, trained_on=trained_on)
        rows = metrics["dataset"]["bpd"]
        return metrics, rows, {name: row["held_out"] for name, row in rows.items()}

    metrics, rows, held_out = run(TrainingData(data))
    assert held_out == {"train": False, "train_held_out": True}
    assert metrics["dataset"]["split"] == "train_held_out"
    assert rows["train_held_out"]["value"] == pytest.approx(bpd(model, [27, 28, 29]))
    for trained_on, known in ((TrainingData(data, validated=False), False), (None, None)):
        metrics, _, held_out = run(trained_on)
        assert held_out == {"train": known}
        assert "NOT held out" in metrics["measured_on"][0]


def test_a_run_is_measured_on_its_own_data_wherever_it_is_started(tmp_path, monkeypatch):
    checkpoint, run = read_checkpoint(CHECKPOINT), tmp_path / "project/runs/flags"
    checkpoint["settings"]["data"] |= {"path": "flags", "validate_on": "val"}
    (run / "checkpoints").mkdir(parents=True)
    torch.save(checkpoint, run / "checkpoints/step-0000001.ckpt")
    monkeypatch.chdir(tmp_path)
    arguments = ["eval", "--quick", f"--model={run}", "--out=out"]
    with pytest.raises(SprigError, match="trained on flags, which is no longer there"):
        CliRunner().invoke(build_app(), arguments, catch_exceptions=False)
    assert not (tmp_path / "out").exists()
    write_flags(tmp_path / "project/flags", canvas=load_sprig(run).config.canvas)
    printed = CliRunner().invoke(build_app(), arguments, catch_exceptions=False).stdout
    assert "the val split, held out from training" in printed
    assert "list_5" not in printed
    write_flags(tmp_path / "flags")
    with pytest.raises(SprigError, match="could be"):
        training_data(run).folder()


def test_a_runs_data_is_known_by_its_contents(model, flags, tmp_path):
    other = write_flags(tmp_path / "data", train=range(6, 26), val=range(6))
    trained_on = TrainingData(other, identity=Dataset(flags).identity)
    with pytest.raises(SprigError, match="now holds other data"):
        evaluate(model, tmp_path, quick=True, trained_on=trained_on)
    for dataset, held_out in ((flags, True), (other, None)):
        metrics = evaluate(model, tmp_path, quick=True, dataset=dataset, trained_on=trained_on)
        assert metrics["dataset"]["bpd"]["val"]["held_out"] is held_out


def test_what_is_known_of_a_models_data():
    assert training_data(None) == TrainingData(None)
    assert training_data(CHECKPOINT.parents[1] / "tasks/export-v1-bind") is None


def test_scenes_are_refused_where_the_canvas_holds_none(model, flags, tmp_path):
    for options in ({}, {"dataset": flags, "scenes": True}):
        with pytest.raises(SprigError, match="scenes need sides"):
            evaluate(model, tmp_path / "out", quick=True, **options)
    assert not (tmp_path / "out").exists()


def test_only_its_own_files_are_replaced_and_both_or_neither(model, flags, tmp_path, monkeypatch):
    old = {
        "metrics.json": '{\n  "format": "sprig-eval",\n  "version": 1\n}',
        "report.html": '<!doctype html>\n<meta name="generator" content="sprig-eval">',
        "notes.txt": "mine",
    }
    for name, text in old.items():
        (tmp_path / name).write_text(text)
    write_text = Path.write_text

    def full_disk(path, *arguments, **options):
        if path.suffix == ".html":
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        write_text(path, *arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_text", full_disk)
        for out in (tmp_path, tmp_path / "new/folder"):
            with pytest.raises(OSError, match="No space") as error:
                evaluate(model, out, quick=True, dataset=flags)
            assert error.value.filename == str(out / "report.html")
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == old
    evaluate(model, tmp_path, quick=True, dataset=flags)
    assert json.loads((tmp_path / "metrics.json").read_text())["version"] == suite.VERSION
    assert {file.name for file in tmp_path.iterdir()} == old.keys()
    (tmp_path / "metrics.json").write_text('{"copied from": "sprig-eval"}')
    with pytest.raises(SprigError, match="not from"):
        evaluate(model, tmp_path, quick=True, dataset=flags)


def test_a_dataset_needs_no_scene_suite_and_nobody_to_read_the_progress(model, flags, tmp_path):
    script = f"""
import sys
from sprig.eval.progress import showing_progress
from sprig.eval.suite import evaluate
from sprig.model.build import build_model
with showing_progress():
    evaluate(build_model({model.config.to_dict()}), sys.argv[1], quick=True, dataset=sys.argv[2])
assert "sprig.eval.scenes" not in sys.modules
"""
    reader, writer = os.pipe()
    os.close(reader)
    subprocess.run([sys.executable, "-c", script, tmp_path, flags], stderr=writer, check=True)
    os.close(writer)
    assert (tmp_path / "report.html").exists()


def test_a_users_own_model_gets_both_suites(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "examples")
    settings = {"kind": "toy.ToyModel", "canvas": 16, "encoder": "synthetic-8", "emb_dim": 8}
    data = write_flags(tmp_path / "data", canvas=(16, 16))
    metrics = evaluate(build_model(settings), tmp_path, quick=True, dataset=data, scenes=True)
    assert all(entry["value"] is not None for entry in metrics["dataset"]["metrics"].values())
    assert metrics["strict"]["object"]["n"] == TINY.prompts


def test_a_quick_run_is_sized_by_cost_and_not_by_kind(model):
    with torch.device("meta"):
        main64 = build_model({"kind": "v0.1"})
    main64 = main64.to_empty(device="cpu")
    assert protocol.quick_sizes(main64) == protocol.QUICK_IF_COSTLY
    assert protocol.quick_sizes(model) == protocol.quick_sizes(load_sprig()) == protocol.QUICK
