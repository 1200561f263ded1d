"""Two gloo ranks on loopback, started by `trainer.devices`, by torchrun and as SLURM would."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
import torch

from benchmarks.runs import unequal
from sprig.model.checkpoint import checkpoints_by_step, read_weights
from tests.train.conftest import PATIENCE, QUIET
from tests.train.nodes import free_port, start_nodes, train_nodes

BIN = Path(sys.executable).parent
# Adam turns rounding into drift, so one process is compared over few steps: past a resurrection.
SHORT = ["trainer.max_steps=7"]


@contextmanager
def command(*words):
    env = os.environ | QUIET | {"PYTHONPATH": str(Path(__file__).parents[2])}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(words, env=env, start_new_session=True, **pipes) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


@pytest.fixture(scope="module")
def two_ranks(new_run):
    run = new_run()
    train_nodes(run, run.spy())
    return run


def test_the_ranks_stay_identical(two_ranks):
    assert sum(row.get("health/revived_texels", 0) for row in two_ranks.rows()) > 0
    first, second = two_ranks.spied(0), two_ranks.spied(1)
    assert first["model"]["eta"] > 0
    assert unequal(first["model"], second["model"]) == []
    assert unequal(first["ema"], second["ema"]) == []


def test_two_ranks_match_one_process_on_the_same_global_batch(new_run):
    one, two = new_run(), new_run()
    one.train(one.spy(), *SHORT)
    _, second = train_nodes(two, two.spy(), *SHORT)
    assert "step" not in second.output
    halves = zip(two.spied(0)["batches"], two.spied(1)["batches"], strict=True)
    for whole, parts in zip(one.spied(0)["batches"], halves, strict=True):
        assert not set(parts[0]["idx"].tolist()) & set(parts[1]["idx"].tolist())
        assert torch.equal(whole["image"], torch.cat([part["image"] for part in parts]))
    assert max(row.get("train/texel_hinge", 0) for row in one.rows()) > 0
    for ours, theirs in zip(one.rows(), two.rows(), strict=True):
        # The caption gain is a small difference of two bpd near 8, and carries their rounding.
        slack = {key: 1e-4 if key == "val/caption_gain" else 1e-5 for key in ours}
        assert theirs == {key: pytest.approx(ours[key], rel=2e-3, abs=slack[key]) for key in ours}
    assert_close_weights(one, two)


def assert_close_weights(first, second):
    """Seven steps move a weight by up to 0.05."""
    ours, theirs = (read_weights(run.dir, "raw")[1] for run in (first, second))
    gaps = torch.cat([(ours[name] - theirs[name]).abs().flatten() for name in ours])
    assert gaps.mean() < 1e-5


def test_accumulation_on_two_ranks_matches_one_pass_without_hinges(new_run):
    plain = ["objective.texel_hinge=0", "objective.symbol_hinge=0", "trainer.max_steps=5"]
    plain.append("callbacks.eta=null")
    one, parts = new_run(), new_run()
    one.train(*plain)
    train_nodes(parts, *plain, "trainer.accumulate_grad_batches=2")
    for key in ("train/loss", "train/grad_norm"):
        ours, theirs = ([row[key] for row in run.rows()[1:]] for run in (one, parts))
        assert theirs == pytest.approx(ours, rel=1e-3)
    assert_close_weights(one, parts)


def test_the_installed_command_saves_on_a_signal_to_either_rank(run, two_ranks):
    for rank, step in [(1, 7), (0, 14)]:
        with command(BIN / "sprig-train", *run.base, "trainer.devices=2", run.hold(step)) as main:
            pids = [run.held(0, main), run.held(1, main)]
            os.kill(pids[rank], signal.SIGTERM)
            run.release()
            # The pipe closes only once both ranks have gone.
            output, _ = main.communicate(timeout=PATIENCE)
        assert main.returncode == 143, output
        assert output.count(f"stopped by SIGTERM at step {step}") == 1
        assert "Traceback" not in output and "arning" not in output, output
        assert max(checkpoints_by_step(run.dir)) == step
    launcher = ["--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={free_port()}"]
    words = [BIN / "torchrun", *launcher, "--no-python", BIN / "sprig-train", *run.base]
    with command(*words, "trainer.devices=2", "logger.mode=offline") as main:
        output, _ = main.communicate(timeout=PATIENCE)
    assert main.returncode == 0, output
    run.assert_same_as(two_ranks)
    assert len(list(run.dir.glob("wandb/offline-run-*"))) == 1


def test_slurm_requeues_once_after_saving(run, two_ranks):
    calls = run.folder / "scontrol-calls"
    scontrol = run.folder / "scontrol"
    scontrol.write_text(f'#!/bin/sh\necho "$@" $(ls {run.dir}/checkpoints) >> {calls}\n')
    scontrol.chmod(0o755)
    nodes = start_nodes(run, run.hold(3), env={"PATH": f"{run.folder}:{os.environ['PATH']}"})
    for rank in (0, 1):
        os.kill(run.held(rank), signal.SIGUSR1)
    run.release()
    assert [run.wait(node).status for node in nodes] == [128 + signal.SIGUSR1, 0]
    assert calls.read_text() == "requeue 4242 step-0000003.ckpt\n"
    train_nodes(run)
    run.assert_same_as(two_ranks)


def test_ranks_that_vote_seldom_still_stop_together(run):
    nodes = start_nodes(run, run.hold(3), run.fault("VoteAsOnGpus"))
    os.kill([run.held(rank) for rank in (0, 1)][1], signal.SIGTERM)
    run.release()
    assert [run.wait(node).status for node in nodes] == [128 + signal.SIGTERM, 0]
    assert max(checkpoints_by_step(run.dir)) == 8


def test_a_nan_on_one_rank_skips_the_step_on_both(run):
    spy = run.spy()
    first, _ = train_nodes(run, run.fault("Poison", steps=[2], rank=1), spy, "trainer.max_steps=3")
    assert "Step 2 was skipped" in first.output
    assert unequal(run.spied(0)["model"], run.spied(1)["model"]) == []
