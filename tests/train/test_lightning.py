"""What a Lightning and Hydra user expects to be able to do."""

import csv
import json
import re
import shutil
from pathlib import Path

import pytest
import torch
import yaml
from lightning.pytorch import LightningDataModule, Trainer
from lightning.pytorch.callbacks import ModelCheckpoint
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch.utils.data import DataLoader

import sprig
from benchmarks.runs import unequal
from sprig import SprigError, SprigModule, load_sprig
from sprig.callbacks.ema import Ema
from sprig.cli import main
from sprig.model.checkpoint import checkpoints_by_step, read_checkpoint
from sprig.train.compose import load_settings
from sprig.train.inputs import as_batch

ROOT = Path(__file__).parents[2]
STOCK = "lightning.pytorch.callbacks"
COLOURS = {"red": (200, 30, 30), "blue": (30, 30, 200)}
TINY = load_settings(["+experiment=tiny"]).model
QUIET = {"enable_progress_bar": False, "enable_model_summary": False, "accelerator": "cpu"}


def added(name, kind, **options):
    keys = {"_target_": f"{STOCK}.{kind}", **options}
    return [f"+callbacks.{name}.{key}={value}" for key, value in keys.items()]


def validations(run):
    return {row["step"]: row["val/bpd"] for row in run.rows() if "val/bpd" in row}


@pytest.fixture(scope="module")
def stopped_early(new_run):
    """The tiny run's bpd falls, and then rises as η does."""
    run = new_run(
        "tiny",
        "trainer.max_steps=60",
        "trainer.log_every_n_steps=5",
        "callbacks.validation.every=3",
        "callbacks.grids.every=100",
        "logger=csv",
        *added("stop", "EarlyStopping", monitor="val/bpd", patience=2),
        *added("rates", "LearningRateMonitor"),
        *added("top", "ModelCheckpoint", monitor="val/bpd", save_top_k=2),
    )
    run.output = run.train()
    return run


def test_early_stopping_ends_the_run_whole(stopped_early):
    scores = validations(stopped_early)
    last = min(scores, key=scores.get) + 2 * 3
    assert max(scores) == last < 60
    assert f"Finished at step {last} (early stopping on val/bpd)" in stopped_early.output
    assert max(checkpoints_by_step(stopped_early.dir)) == last
    assert f"parses/step-{last:07d}.png" in stopped_early.files("pictures")
    assert "has finished" in stopped_early.train()
    assert validations(stopped_early) == scores


def test_the_best_checkpoints_are_kept_and_load(stopped_early, tmp_path):
    scores = validations(stopped_early)
    best = sorted(scores, key=scores.get)[:2]
    theirs = {read_checkpoint(x)["global_step"]: x for x in stopped_early.dir.rglob("epoch=*.ckpt")}
    assert set(theirs) == set(best)
    assert read_checkpoint(stopped_early.dir / "best.ckpt")["global_step"] == best[0]
    with pytest.raises(SystemExit, match="0"):
        main(["export", "--model", str(stopped_early.dir), "--weights=best", f"--out={tmp_path}"])
    exported, newest = (load_sprig(path).state_dict() for path in (tmp_path, stopped_early.dir))
    assert unequal(exported, load_sprig(theirs[best[0]]).state_dict()) == []
    assert unequal(exported, newest) != []


def test_the_csv_logger_and_the_rate_monitor_agree_with_the_log(stopped_early):
    with (stopped_early.dir / "csv/version_0/metrics.csv").open() as file:
        rows = list(csv.DictReader(file))

    def column(name):
        return {int(row["step"]): float(row[name]) for row in rows if row[name]}

    assert column("val/bpd") == pytest.approx(validations(stopped_early))
    # The monitor reads the rate before a step, when one fewer is done.
    monitored = {step + 1: rate for step, rate in column("lr/tables").items()}
    assert len(monitored) >= 2
    assert monitored == pytest.approx({s: column("schedule/lr_tables")[s] for s in monitored})


def test_tensorboard_goes_on_across_a_resume_and_a_move(run):
    run.train("logger=tensorboard", "trainer.max_steps=3")
    moved = run.dir.rename(run.folder / "moved")
    run.base = [f"run_dir={moved}"]
    assert "Resuming at step 3" in run.train("trainer.max_steps=5")
    assert not run.dir.exists()
    events = EventAccumulator(str(moved / "tensorboard")).Reload()
    assert {event.step for event in events.Scalars("train/loss")} == {1, 2, 3, 4, 5}
    assert "pictures/parses" in events.Tags()["images"]
    first, second = map(json.loads, (moved / "history.jsonl").read_text().splitlines())
    assert (first["step"], second["step"]) == (0, 3)
    assert second["changes"]["trainer.max_steps"] == {"from": 3, "to": 5}
    assert first["code"]["sprig"] == sprig.__version__ and first["code"] == second["code"]


def test_max_time_ends_the_run_whole(run):
    limited = ["trainer.max_time=00:00:00:01", "trainer.max_steps=-1"]
    assert "max_time is used up" in run.train(*limited, "trainer.log_every_n_steps=100000")
    last = run.rows()[-1]
    assert last.keys() >= {"train/loss", "val/bpd"}
    assert max(checkpoints_by_step(run.dir)) == last["step"] > 0
    assert "has finished" in run.train(*limited, "trainer.log_every_n_steps=100000")


def test_other_trainer_arguments_are_passed_on(run):
    run.train("+trainer.max_epochs=2", "+trainer.limit_train_batches=3")
    assert max(checkpoints_by_step(run.dir)) == 6


def test_a_multirun_and_its_comparison(run, unbroken, capsys):
    brief = ["trainer.max_steps=12", "callbacks.grids=null", "logger=csv"]
    run.train("--multirun", "seed=0,1", *brief)
    assert sorted(path.name for path in run.dir.glob("*/")) == ["seed-0", "seed-1"]
    capsys.readouterr()
    with pytest.raises(SystemExit, match="0"):
        main(["compare", str(run.dir), str(unbroken.dir), f"--out={run.folder}/c.png", "--json"])
    swept, longer = map(json.loads, capsys.readouterr().out.splitlines())
    a, b = swept["values"]
    assert (swept["seeds"], swept["step"], longer["step"]) == ([0, 1], 12, 24)
    assert a == validations(unbroken)[12] != b
    assert (swept["mean"], swept["sd"]) == pytest.approx(((a + b) / 2, abs(a - b) / 2**0.5))
    assert longer["label"] == "trainer.max_steps=24"
    assert len(Image.open(run.folder / "c.png").getcolors(2**24)) > 20


def test_a_typo_in_a_multirun_gets_one_line_and_no_folder(run):
    assert "did you mean seed" in run.refusal("-m", "seeds=0,1")
    assert not run.dir.exists()


class Swatches(LightningDataModule):
    """A user's own data, as torchvision would give it: float [3, H, W], with a caption."""

    def __init__(self, canvas, batch_size, copies):
        super().__init__()
        swatch = {name: torch.tensor(rgb).view(3, 1, 1) / 255 for name, rgb in COLOURS.items()}
        self.pairs = [(rgb.expand(3, *canvas), name) for name, rgb in swatch.items()] * copies
        self.batch_size = batch_size

    def train_dataloader(self):
        return DataLoader(self.pairs, self.batch_size)

    def val_dataloader(self):
        return DataLoader(self.pairs[:3], 2)


def test_a_datamodule_of_the_users_own_trains_and_resumes(run):
    own = [f"+data._target_={__name__}.Swatches", "+data.copies=10", "trainer.log_every_n_steps=2"]
    run.train(*own, "trainer.max_steps=13", "callbacks.grids.prompts=null")
    run.train(*own)
    scores = validations(run)
    assert list(scores) == [0, 12, 13, 24] and scores[24] < scores[0] - 1
    logged = [row["step"] for row in run.rows() if "train/loss" in row]
    assert logged == sorted([1, 13, *range(2, 25, 2)])
    assert sum(row.get("health/revived_texels", 0) for row in run.rows()) > 0


def test_the_manuals_ten_lines(tmp_path, monkeypatch):
    manual = (ROOT / "docs/training.md").read_text()
    [script] = [
        code for code in re.findall(r"```python\n(.*?)```", manual, re.S) if ".fit(" in code
    ]
    assert len([line for line in script.splitlines() if line]) <= 10
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)
    exec(script, names := {})
    model = load_sprig(next(tmp_path.rglob("*.ckpt")))
    images, captions = next(iter(names["loader"]))
    images = as_batch((images, captions))["image"]
    with torch.no_grad():
        nats = model.log_marginal(images, *model.encode(captions))
    assert -nats.mean() / images[0].numel() < 4 * 0.693


def test_a_plain_trainer_averages_saves_and_validates(tmp_path):
    data, module = Swatches((32, 32), 4, 10), SprigModule(TINY, seed=0, lr_tables=0.03)
    best = ModelCheckpoint(tmp_path, "best", monitor="val/bpd")
    trainer = Trainer(max_epochs=3, callbacks=[Ema(), best], logger=False, **QUIET)
    trainer.fit(module, data)
    again = SprigModule.load_from_checkpoint(best.best_model_path)
    assert again.optim.lr_tables == 0.03
    [scores] = Trainer(logger=False, **QUIET).validate(again, data, verbose=False)
    batch = as_batch(next(iter(DataLoader(data.pairs[:3], 3))))
    model = load_sprig(best.best_model_path)
    nats = model.log_marginal(batch["image"], *model.encode(batch["caption"])).mean()
    bpd = -float(nats) / (32 * 32 * 3) / 0.6931472
    assert scores["val/bpd"] == pytest.approx(bpd, rel=1e-5)
    assert float(best.best_model_score) == pytest.approx(bpd, rel=1e-5)


@pytest.mark.parametrize(
    ("batch", "cause"),
    [
        ((torch.zeros(2, 3, 8, 8), torch.tensor([0, 1])), "class numbers"),
        (torch.full((2, 3, 8, 8), -1.0), "do not normalise"),
        ({"image": torch.zeros(2, 3, 8, 8), "text": ["a", "b"]}, "`caption`"),
        ({"pixels": torch.zeros(2, 3, 8, 8)}, "a batch must be"),
    ],
)
def test_a_batch_that_would_be_misread_is_refused(batch, cause):
    with pytest.raises(SprigError, match=cause):
        as_batch(batch)


def test_a_run_continues_from_its_folder_alone(run, unbroken):
    shutil.copytree(unbroken.dir, run.dir)
    for step in (20, 24):
        checkpoints_by_step(run.dir)[step].unlink()
    run.base = [f"run_dir={run.dir}"]
    assert "Resuming at step 16" in run.train()
    run.assert_same_as(unbroken)
    assert "seed: 0 -> 1" in run.refusal("seed=1")
    run.train("trainer.max_steps=25", "logger=csv", "optim.lr_scale=0.5")
    before, after = (row["schedule/lr_tables"] for row in run.rows()[-2:])
    assert after == pytest.approx(before / 2, rel=1e-3)
    assert yaml.safe_load((run.dir / "config.yaml").read_text())["logger"]["name"] == "csv"
