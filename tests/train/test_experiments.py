"""The experiments themselves, for a few steps each."""

import re
import subprocess
from pathlib import Path

import pytest
from PIL import Image
from typer.testing import CliRunner

from sprig import load_sprig, sample
from sprig.cli import build_app
from sprig.model.checkpoint import read_weights
from tests import DATA

CLEVR = DATA.parents[2] / "shared" / "reference" / "clevr-sample"
FEW = ["trainer.max_steps=2", "data.val_size=2", "logger.mode=disabled"]
# The tiny experiment's sizes, to stand in for those of a large one.
NARROW = "symbols=8 rank=4 texels=8 width=16 heads=2 encoder=synthetic-16 emb_dim=16"


def sprig(*words):
    result = CliRunner().invoke(build_app(), list(map(str, words)))
    assert result.exit_code == 0, result.output


def moved_from(run, source):
    ours, theirs = read_weights(run.dir, "raw")[1], read_weights(source.dir)[1]
    return max((ours[name] - theirs[name]).abs().max() for name in ours.keys() - {"tau", "eta"})


def test_smoke_learns_from_t5_captions_and_its_folder_samples(new_run):
    run = new_run("smoke")
    run.train(*FEW, "trainer.max_steps=20", "data.batch_size=2", "callbacks.grids=null")
    first, *_, last = run.rows()
    assert 8.5 < first["val/bpd"] < 9.5
    assert last["val/bpd"] < first["val/bpd"] - 0.3
    assert last["strict/relation"] == 0
    model = load_sprig(run.dir)
    assert model.config.encoder == "google-t5/t5-small"
    assert sample(model, "a red circle", seed=0).size == (64, 64)


def test_main128_trains_on_its_canvas(new_run):
    run = new_run("main128")
    narrow = [f"model.{setting}" for setting in NARROW.split()]
    run.train(
        *FEW, *narrow, "data.batch_size=4", "callbacks.grids=null", "callbacks.validation=null"
    )
    assert run.rows()[-1]["train/mean_leaves"] >= 64
    assert load_sprig(run.dir).config.canvas == (128, 128)


def test_the_second_stage_starts_from_the_first(new_run, unbroken):
    run = new_run("main64_objects")
    run.train(*FEW, f"init_from={unbroken.dir}", "data.batch_size=4", "callbacks.grids=null")
    assert 0 < moved_from(run, unbroken) < 1e-5
    assert run.rows()[1]["schedule/lr_tables"] == pytest.approx(0.5 * 3e-4 / 2000)


def test_training_and_fine_tuning_on_a_folder(new_run, unbroken, tmp_path):
    (tmp_path / "photos").mkdir()
    for index in range(12):
        Image.new("RGB", (50, 40), (20 * index, 90, 200)).save(tmp_path / f"photos/{index}.png")
        (tmp_path / f"photos/{index}.txt").write_text(f"shade {index}")
    dataset = tmp_path / "my data"
    sprig("data", "import", tmp_path / "photos", "--out", dataset, "--model", unbroken.dir)
    common = [*FEW, f"data.path={dataset}", "data.batch_size=4", "trainer.max_steps=15"]
    scratch, tuned = new_run("folder"), new_run("finetune")
    assert "t5-small" in scratch.refusal(*common, "model.canvas=32")
    narrow = [f"model.{setting}" for setting in NARROW.split()]
    scratch.train(*common, *narrow, "model.canvas=32", "callbacks.grids=null")
    tuned.train(*common, f"init_from={unbroken.dir}")
    for run in (scratch, tuned):
        assert run.rows()[-1]["val/bpd"] < run.rows()[0]["val/bpd"]
    assert 0 < moved_from(tuned, unbroken) < 0.02


@pytest.mark.skipif(not CLEVR.exists(), reason="needs the CLEVR sample")
def test_the_clevr_fine_tune(new_run, unbroken, tmp_path):
    sprig("data", "clevr", CLEVR, "--out", tmp_path / "clevr", "--model", unbroken.dir)
    run = new_run("clevr_ft")
    given = [f"data.path={tmp_path / 'clevr'}", f"init_from={unbroken.dir}", "data.batch_size=10"]
    run.train(*FEW, *given, run.spy(), "callbacks.grids=null")
    for batch in run.spied()["batches"]:
        assert (batch["tier"] >= 0).sum() == 2
    assert run.rows()[1]["schedule/lr_tables"] == pytest.approx(0.3 * 3e-4 / 500)
    assert 0 < moved_from(run, unbroken) < 1e-4


@pytest.mark.parametrize("target", ["smoke", "g1", "g2"])
def test_make_trains_beside_earlier_runs_and_deletes_nothing(tmp_path, target):
    for name in (target, f"{target}-2"):
        (tmp_path / "runs" / name).mkdir(parents=True)
    makefile = Path(__file__).parents[2] / "Makefile"
    plan = ["make", "--dry-run", "--old-file=setup", f"--file={makefile}", target]
    commands = subprocess.run(plan, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert set(re.findall(r"runs/[\w-]+", commands)) == {f"runs/{target}-3"}
    assert not re.search(r"\brm\b", commands)
