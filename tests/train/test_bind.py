"""The binding model under the same trainer. Part of it is fitted before the first step."""

import os
import signal

import pytest
import torch

from benchmarks.runs import unequal
from sprig import load_sprig
from sprig.model.checkpoint import read_weights
from sprig.train.assemble import starting_model
from sprig.train.compose import load_settings
from tests.train.nodes import start_nodes, train_nodes

SIZES = "encoder=synthetic-16 emb_dim=16 width=16 slots=2 stencils=3 patterns=2 inks=3 palette=4"
BRIEF = [
    "data.batch_size=4",
    "data.val_size=4",
    "trainer.max_steps=8",
    "trainer.log_every_n_steps=1",
    "optim.warmup_steps=2",
    "logger.mode=disabled",
    "callbacks.validation.strict_samples=0",
    "callbacks.grids.prompts=[a red circle]",
]
SMALL = ["bind64", *(f"model.{size}" for size in SIZES.split()), "data.pool=64", *BRIEF]


@pytest.fixture(scope="module")
def two_ranks(new_run):
    run = new_run(*SMALL)
    train_nodes(run, run.spy())
    return run


def test_every_rank_holds_what_the_first_fitted(two_ranks):
    first, second = two_ranks.spied(0), two_ranks.spied(1)
    assert unequal(first["model"], second["model"]) == []
    assert unequal(first["ema"], second["ema"]) == []
    unfitted = starting_model(load_settings(two_ranks.base)).state_dict()
    assert not torch.equal(second["model"]["ground.means"], unfitted["ground.means"])
    assert two_ranks.rows()[-1]["val/bpd"] < two_ranks.rows()[0]["val/bpd"]


def test_two_ranks_resume_exactly(new_run, two_ranks):
    run = new_run(*SMALL)
    nodes = start_nodes(run, run.hold(3))
    os.kill(run.held(1), signal.SIGTERM)
    run.release()
    assert [run.wait(node).status for node in nodes] == [143, 0]
    assert "Resuming at step 3" in train_nodes(run)[0].output
    run.assert_same_as(two_ranks)


def test_a_fine_tune_keeps_the_fit_and_learns(new_run, two_ranks):
    run = new_run("finetune", *BRIEF, "data.path=null", "data.pool=64")
    assert "callbacks.resurrection is left out" in run.train(f"init_from={two_ranks.dir}")
    assert run.rows()[-1]["val/bpd"] < run.rows()[0]["val/bpd"]
    tuned = read_weights(run.dir)[1]
    for name, fitted in load_sprig(two_ranks.dir).named_buffers():
        assert torch.equal(tuned[name], fitted), name


def test_the_second_stage_of_v01_is_refused_at_once(new_run, two_ranks):
    run = new_run("main64_objects")
    assert "data.object_weight" in run.refusal(f"init_from={two_ranks.dir}")
    assert not run.dir.exists()
