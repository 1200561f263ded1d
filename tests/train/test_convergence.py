"""mini64's whole schedule in under a minute, and the parts that make it converge."""

import pytest
import torch

from benchmarks.convergence import scenes_bpd
from sprig import SprigError, load_sprig
from sprig.model.checkpoint import read_newest, read_weights
from sprig.train.compose import load_settings
from sprig.train.settings import flatten

QUIET = "callbacks.validation=null", "callbacks.grids=null", "logger.mode=disabled"
SIZES = {"texels": 24, "rank": 16, "symbols": 32, "encoder": "synthetic-16", "emb_dim": 16}


def test_mini64_converges(new_run):
    run = new_run("mini64", *QUIET, *(f"model.{key}={size}" for key, size in SIZES.items()))
    run.train("trainer.max_steps=300", "checkpoint.every=300")
    model, last = load_sprig(run.dir), run.rows()[-1]
    assert scenes_bpd(model, 64) < 3.9  # 3.76; 4.01 with full steps in the colours, 4.31 unprimed
    assert model.eta == 0 and model.tau == 1
    assert max(row.get("schedule/eta", 0) for row in run.rows()) < 0.3
    assert last["health/alive_texels"] > 0.5
    assert not any(last[f"alarms/{name}"] for name in ("few_symbols", "shattered_parses"))
    # A table whose gradients are under Adam's ε stands still.
    [adam] = read_newest(run.dir)[1]["optimizer_states"]
    tables = adam["param_groups"][0]
    sizes = [adam["state"][index]["exp_avg_sq"].mean().sqrt() for index in tables["params"]]
    assert min(sizes) > 100 * tables["eps"]


def test_every_schedule_follows_the_number_of_steps():
    def schedules(steps):
        run = load_settings(["+experiment=mini64", f"trainer.max_steps={steps}"])
        starts = {f"phase {i}": p["start"] for i, p in enumerate(run.data["curriculum"][1:])}
        ends = ("steps", "every", "until", "anneal_from")
        values = flatten(run.model_dump(exclude={"trainer"}))
        return starts | {key: value for key, value in values.items() if key.endswith(ends)}

    short = schedules(10_000)
    assert len(short) == 14
    assert schedules(30_000) == {key: 3 * value for key, value in short.items()}
    with pytest.raises(SprigError, match=r"shares of trainer\.max_steps"):
        schedules(-1)


@pytest.mark.parametrize("experiment", ["main64", "mini64"])
def test_trained_weights_are_never_primed(experiment):
    priming = load_settings([f"+experiment={experiment}", "init_from=run"]).callbacks["priming"]
    assert not priming["texels"] and not priming["rules"]


def test_only_the_colours_take_shorter_steps(new_run, unbroken):
    """Adam's first step is the rate itself, wherever there is a gradient."""
    run = new_run("mini64_objects", f"init_from={unbroken.dir}", *QUIET)
    run.train("trainer.max_steps=1", "optim.lr_tables=0.2")
    grids = (read_weights(*of)[1]["atlas.bias_grid"] for of in ((run.dir, "raw"), (unbroken.dir,)))
    moved = torch.sub(*grids).abs().amax((0, 2, 3)).view(4, 10)
    expected = torch.full((4, 10), 0.1)
    expected[:, [1, 2, 3, 7, 8, 9]] *= torch.tensor([[0.02], [0.02], [0.2], [1]])
    torch.testing.assert_close(moved, expected, rtol=0.01, atol=0)
