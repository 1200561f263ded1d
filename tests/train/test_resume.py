"""A run that is stopped, killed or starved continues as if nothing had happened."""

import os
import shutil
import signal

import pytest
import torch

from benchmarks.runs import unequal
from sprig.data.scene_sets import write_scenes
from sprig.data.store.manifest import Format
from sprig.model.checkpoint import checkpoint_path, checkpoints_by_step, read_weights


def test_the_unbroken_run_exercises_everything_that_must_resume(unbroken):
    rows = unbroken.rows()
    assert [row["step"] for row in rows] == list(range(25))
    assert len({row.get("schedule/eta") for row in rows}) > 4
    assert len({row.get("schedule/tau") for row in rows}) > 4
    assert sum(row.get("health/revived_texels", 0) for row in rows[10:]) > 0
    assert rows[-1]["val/bpd"] < rows[0]["val/bpd"] - 0.1
    assert sorted(checkpoints_by_step(unbroken.dir)) == [16, 20, 24]


def test_signals_save_and_any_number_of_workers_resumes_exactly(run, unbroken):
    for number, step, workers in [(signal.SIGTERM, 5, 2), (signal.SIGINT, 11, 1)]:
        process = run.start(run.hold(step), f"data.workers={workers}")
        # To the whole group, as a terminal and a scheduler do: the loader's workers get it too.
        os.killpg(run.held(), number)
        run.release()
        ended = run.wait(process)
        assert ended.status == 128 + number, ended.output
        assert f"stopped by {number.name} at step {step}" in ended.output
        assert "Traceback" not in ended.output
        assert max(checkpoints_by_step(run.dir)) == step
    assert "Resuming at step 11" in run.train()
    run.assert_same_as(unbroken)


def test_sigkill_with_a_torn_log_and_a_half_written_checkpoint(run, unbroken):
    process = run.start(run.hold(15), "data.workers=1")
    os.kill(run.held(), signal.SIGKILL)
    assert run.wait(process).status == -signal.SIGKILL
    with (run.dir / "scalars.jsonl").open("a") as file:
        file.write('{"step": 15, "train/lo')
    (run.dir / "checkpoints" / ".partial-0.ckpt").write_bytes(b"PK")
    assert "Resuming at step 12" in run.train()
    run.assert_same_as(unbroken)
    assert list(run.files("checkpoints")) == list(unbroken.files("checkpoints"))


def test_damaged_checkpoints_are_passed_over_and_named(run, unbroken):
    shutil.copytree(unbroken.dir, run.dir)
    cut, flipped = checkpoint_path(run.dir, 24), checkpoint_path(run.dir, 20)
    cut.write_bytes(cut.read_bytes()[:-100])
    data = bytearray(flipped.read_bytes())
    data[1000] ^= 1
    flipped.write_bytes(data)
    output = run.train()
    assert f"{cut} is truncated" in output and f"{flipped} is truncated" in output
    assert "Resuming at step 16" in output
    run.assert_same_as(unbroken)


def test_a_run_with_no_whole_checkpoint_is_not_restarted(run, unbroken):
    shutil.copytree(unbroken.dir, run.dir)
    for path in checkpoints_by_step(run.dir).values():
        path.write_bytes(b"")
    ended = run.attempt()
    assert ended.status == 1 and "every checkpoint is damaged" in ended.output
    assert run.rows() == unbroken.rows()


@pytest.mark.parametrize("size", [50_000, 3_000], ids=["checkpoint", "log"])
def test_a_full_disk_stops_the_run_and_harms_nothing(run, unbroken, size):
    ended = run.attempt(run.fault("FillDisk", step=10, size=size))
    assert ended.status == 1 and "Traceback" not in ended.output
    assert "File too large" in ended.output
    assert list(run.files("checkpoints")) == ["step-0000004.ckpt", "step-0000008.ckpt"]
    assert "Resuming at step 8" in run.train()
    run.assert_same_as(unbroken)


def test_a_finished_run_is_left_alone_and_can_be_extended(run, unbroken):
    run.train("trainer.max_steps=10")
    before = run.files("checkpoints")
    assert "already at step 10" in run.train("trainer.max_steps=10")
    assert run.files("checkpoints") == before
    assert "trainer.max_steps: 10 -> 24" in run.train()
    assert unequal(run.state(), unbroken.state()) == []


def test_changed_settings_are_refused_by_name(run, unbroken):
    shutil.copytree(unbroken.dir, run.dir)
    before = run.files(".")
    line = run.refusal("model.rank=2", "data.batch_size=8", "seed=3", "trainer.max_steps=30")
    for change in ("model.rank: 4 -> 2", "data.batch_size: 4 -> 8", "seed: 0 -> 3"):
        assert change in line
    assert "max_steps" not in line
    assert run.files(".") == before


def test_a_live_folder_is_refused(run, unbroken):
    first = run.start(run.hold(7))
    run.held()
    assert "in use by another" in run.refusal()
    run.release()
    assert run.wait(first).status == 0
    run.assert_same_as(unbroken)


def test_a_folder_of_other_files_is_refused(run):
    run.dir.mkdir()
    (run.dir / "scalars.jsonl").write_text("mine\n")
    assert "is not a run" in run.refusal()
    assert run.files(".") == {"scalars.jsonl": b"mine\n"}


def test_init_from_starts_a_new_run_from_the_averaged_weights(run, unbroken):
    still = [
        "optim.lr_tables=0",
        "optim.lr_networks=0",
        "callbacks.tau=null",
        "trainer.max_steps=1",
    ]
    assert "Starting at step 0" in run.train(f"init_from={unbroken.dir}", *still)
    source, started = read_weights(unbroken.dir)[1], read_weights(run.dir, "raw")[1]
    assert all(torch.equal(started[key], source[key]) for key in source.keys() - {"tau", "eta"})
    assert run.rows()[0]["val/bpd"] == pytest.approx(unbroken.rows()[-1]["val/bpd"])


def test_a_wrong_init_from_is_an_error_that_leaves_nothing(run, unbroken):
    assert "no such file" in run.refusal(f"init_from={run.folder}/café, 2=nowhere.ckpt")
    assert "no checkpoints" in run.refusal(f"init_from={unbroken.dir}/pictures")
    assert "model.rank: 4 -> 2" in run.refusal(f"init_from={unbroken.dir}", "model.rank=2")
    assert not run.dir.exists()


@pytest.mark.parametrize("part", ["loss", "gradient"])
def test_a_non_finite_step_changes_nothing_and_is_logged(run, unbroken, part):
    poison = run.fault("Poison", steps=[17], part=part)
    output = run.train(poison, "trainer.max_steps=17", "callbacks.ema=null")
    assert "Step 17 was skipped" in output
    assert run.rows()[-1]["train/skipped_steps"] == 1
    before, after = (torch.load(checkpoint_path(run.dir, step)) for step in (16, 17))
    for name, value in before["state_dict"].items():
        assert torch.equal(after["state_dict"][name], value), name
    moments = [checkpoint["optimizer_states"][0]["state"] for checkpoint in (before, after)]
    torch.testing.assert_close(*moments, rtol=0, atol=0)


def test_several_non_finite_steps_stop_the_run_with_its_checkpoint_intact(run, unbroken):
    ended = run.attempt(run.fault("Poison", steps=list(range(10, 20))))
    assert ended.status == 1
    assert "stopped at step 14 after 5 non-finite steps in a row" in ended.output
    assert sorted(checkpoints_by_step(run.dir)) == [4, 8]
    run.train()
    run.assert_same_as(unbroken)


def test_scattered_non_finite_steps_do_not_stop_the_run(run):
    run.train(run.fault("Poison", steps=[1, 2, 3, 4, 6, 7, 8, 9]), "trainer.max_steps=12")
    assert run.rows()[9]["train/skipped_steps"] == 8
    assert all(value.isfinite().all() for value in run.state().values() if torch.is_tensor(value))


def test_a_run_whose_checkpoints_were_moved_away_is_not_wiped(run, unbroken):
    shutil.copytree(unbroken.dir, run.dir)
    (run.dir / "checkpoints").rename(run.folder / "elsewhere")
    for _ in ("today's folder", "one from the first release"):
        before = run.files(".")
        assert "no checkpoints/ to go on from" in run.refusal()
        assert run.files(".") == before
        for name in (".checkpointed", "history.jsonl"):
            (run.dir / name).unlink(missing_ok=True)


def test_a_run_killed_before_its_first_checkpoint_starts_again_only_as_itself(run, unbroken):
    process = run.start(run.hold(3))
    os.kill(run.held(), signal.SIGKILL)
    run.wait(process)
    assert "seed: 0 -> 1" in run.refusal("seed=1")
    assert len(run.rows()) == 3
    run.train()
    run.assert_same_as(unbroken)


def test_a_dataset_is_known_by_its_contents(run):
    wanted = Format(canvas=(32, 32), encoder="synthetic-16", emb_dim=16)
    first, second = run.folder / "data", run.folder / "moved"
    write_scenes(first, {"train": 12, "val": 4}, wanted)
    brief = ["data.curriculum=null", "callbacks.grids=null"]
    run.train(*brief, f"data.path={first}", "trainer.max_steps=2")
    first.rename(second)
    write_scenes(first, {"train": 12, "val": 4}, wanted, seed=1)
    assert "trained on other data" in run.refusal(*brief, f"data.path={first}")
    spelled = f"data.path={first}/../moved/"
    assert "Resuming at step 2" in run.train(*brief, spelled, "trainer.max_steps=3")


def test_the_passes_of_a_step_may_change_and_the_schedules_hold(run):
    sparse = ["trainer.log_every_n_steps=3", "callbacks.validation.every=4", "callbacks.grids=null"]
    for steps, passes in [(4, 1), (7, 4), (13, 2)]:
        run.train(
            *sparse, f"trainer.max_steps={steps}", f"trainer.accumulate_grad_batches={passes}"
        )
    assert [row["step"] for row in run.rows() if "val/bpd" in row] == [0, 4, 7, 8, 12, 13]
    assert [row["step"] for row in run.rows() if "train/loss" in row] == [1, 3, 4, 6, 7, 9, 12, 13]


def test_without_the_average_a_run_goes_on_from_its_raw_weights(run, unbroken):
    shutil.copytree(unbroken.dir, run.dir)
    checkpoint_path(run.dir, 24).unlink()
    run.train("callbacks.ema=null")
    assert unequal(read_weights(run.dir)[1], read_weights(unbroken.dir, "raw")[1]) == []
