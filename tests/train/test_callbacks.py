import pytest
import torch
from PIL import Image

from sprig import load_sprig
from sprig.callbacks.gates import mean_likelihood
from sprig.callbacks.health import find_alarms
from sprig.callbacks.tempering import EtaController, TauAnneal
from sprig.model.checkpoint import RAW, checkpoint_path
from sprig.train.assemble import build_data, starting_model
from sprig.train.compose import load_settings
from sprig.train.records import read_scalars

HEALTHY = {
    "symbol_usage": torch.full((100,), 0.01),
    "texel_usage": torch.full((20,), 0.05),
    "emit_mag": 2000.0,
    "rule_mag": 3.0,
    "node_entropy": 0.6,
    "mean_leaves": 20.0,
}


def only(count, size):
    return (torch.arange(size) < count) / count


@pytest.mark.parametrize(
    ("change", "alarms"),
    [
        ({}, []),
        ({"symbol_usage": only(16, 100), "texel_usage": only(5, 20)}, []),
        ({"symbol_usage": only(14, 100)}, ["few_symbols"]),
        ({"texel_usage": only(4, 20)}, ["dead_texels"]),
        ({"node_entropy": 0.05}, ["frozen_posterior"]),
        ({"node_entropy": 0.05, "emit_mag": 200.0}, []),
        ({"mean_leaves": 62.0}, ["shattered_parses"]),
    ],
)
def test_each_alarm_rings_for_its_own_cause(change, alarms):
    assert [name for name, cause in find_alarms(HEALTHY | change, 64).items() if cause] == alarms


@pytest.mark.parametrize(
    ("eta", "entropy", "expected"),
    [(0.2, 0.1, 0.29), (0.2, 1.0, 0.2), (0.2, 3.5, 0.15), (0.02, 3.5, 0.0), (1.48, 0.0, 1.5)],
)
def test_the_specified_controller(eta, entropy, expected):
    controller = EtaController(initial=eta)
    controller.control(entropy)
    assert controller.at(0) == pytest.approx(expected)


def test_the_specified_anneals():
    eta = EtaController(initial=1.0)
    assert [eta.at(step) for step in (180_000, 190_000, 200_000, 210_000)] == [1, 0.5, 0, 0]
    assert [TauAnneal().at(step) for step in (0, 25_000, 50_000, 90_000)] == [2, 1.5, 1, 1]


def test_validation_reports_the_untempered_bpd_of_the_weights_that_load(unbroken):
    model = load_sprig(unbroken.dir)
    assert model.eta > 0.1
    model.eta.zero_()
    batches = build_data(load_settings(["+experiment=tiny"]), model).val_batches()
    assert unbroken.rows()[-1]["val/bpd"] == pytest.approx(mean_likelihood(model, batches)[0])


def test_only_the_first_validation_is_cut_short(run):
    sizes = ["data.val_size=6", "data.val_batch_size=2"]
    run.train(*sizes, "callbacks.validation.first_batches=1", "trainer.max_steps=1")
    settings = load_settings(["+experiment=tiny", *sizes])
    untrained, trained = starting_model(settings), load_sprig(run.dir)
    untrained.tau.copy_(torch.tensor(settings.callbacks["tau"]["initial"]))
    batches = build_data(settings, trained).val_batches()
    expected = [mean_likelihood(untrained, batches[:1])[0], mean_likelihood(trained, batches)[0]]
    assert [row["val/bpd"] for row in run.rows()] == pytest.approx(expected, abs=1e-4)
    assert mean_likelihood(untrained, batches)[0] != pytest.approx(expected[0], abs=1e-3)


def test_a_run_folder_holds_pictures_and_speeds(unbroken):
    names = ("atlas", "layout_material", "parses", "prompts")
    expected = [f"{name}/step-{step:07d}.png" for name in names for step in (12, 24)]
    assert list(unbroken.files("pictures")) == expected
    for name in expected:
        assert len(Image.open(unbroken.dir / "pictures" / name).getcolors(2**24)) > 20
    row = read_scalars(unbroken.dir)[-1]
    assert row["speed/images_per_s"] == pytest.approx(4 * row["speed/steps_per_s"])
    assert 0 < row["speed/loader_wait_share"] < 1


def test_the_average_and_adam_follow_a_revived_texel(run):
    """With a rate of zero only resurrection moves weights, and the step after it is skipped."""
    still = ["optim.lr_tables=0", "optim.lr_networks=0", "checkpoint.every=5"]
    run.train(*still, run.fault("Poison", steps=[6]), "trainer.max_steps=6")
    before, after = (torch.load(checkpoint_path(run.dir, step)) for step in (5, 6))
    old, new = (saved[RAW]["model.atlas.bias_grid"] for saved in (before, after))
    revived = (old != new).flatten(1).any(1)
    assert 0 < revived.sum() == run.rows()[-1]["health/revived_texels"] < len(revived)
    assert torch.equal(after["state_dict"]["model.atlas.bias_grid"], new)
    states = after["optimizer_states"][0]["state"].values()
    [adam] = [state for state in states if state["exp_avg"].shape == new.shape]
    for moment in (adam["exp_avg"], adam["exp_avg_sq"]):
        assert torch.equal(moment.flatten(1).any(1), ~revived)


ONE_IMAGE = ["data.limit=1", "data.batch_size=1", "data.curriculum=null", "data.validate_on=train"]


def gate(kind, options):
    return f"+callbacks.gate={{_target_:sprig.callbacks.gates.{kind},{options}}}"


@pytest.mark.parametrize(
    ("overrides", "verdict"),
    [
        ([gate("OverfitOne", "max_bpd:12,stable_steps:1")], "G1 PASS"),
        ([gate("OverfitOne", "max_bpd:1,stable_steps:1")], "G1 FAIL"),
        ([gate("OverfitOne", "max_bpd:12,stable_steps:7")], "G1 FAIL"),
        ([gate("OverfitHundred", "min_gain:-1,min_alive:0")], "G2 PASS"),
        ([gate("OverfitHundred", "min_gain:1,min_alive:0")], "G2 FAIL"),
        ([gate("OverfitHundred", "min_gain:-1,min_alive:1")], "G2 FAIL"),
    ],
)
def test_a_gate_sets_the_exit_status(run, overrides, verdict):
    ended = run.attempt(*ONE_IMAGE, *overrides, "trainer.max_steps=7", "callbacks.grids=null")
    assert verdict in ended.output
    assert ended.status == ("FAIL" in verdict)
    assert checkpoint_path(run.dir, 7).exists() == ("PASS" in verdict)
