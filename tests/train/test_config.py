from importlib.resources import files
from pathlib import Path

import pytest
import torch
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from sprig import SprigError
from sprig.train import assemble
from sprig.train.compose import experiment_names, load_settings
from sprig.train.settings import RunSettings, flatten
from tests.train.damage import damaged, memory_cap

TINY = (files("sprig.conf") / "experiment" / "tiny.yaml").read_bytes()
KEYS = sorted(flatten(load_settings(["+experiment=tiny"]).model_dump()))
ODD_VALUES = "null -1 0 0.5 1e30 1000000000000 inf true x [] [[1]] {a:1} ??? ${seed} ${no} ' é"
ON_DATASETS = ("folder", "pictures", "finetune", "clevr_ft", "mini64_clevr", "lossy64")
SEEDED = settings(max_examples=40, derandomize=True, deadline=None, database=None)


def test_main64_is_as_specified():
    run = load_settings(["+experiment=main64"])
    sizes = [run.model[key] for key in ("symbols", "rank", "texels", "width")]
    assert sizes == [1024, 64, 256, 384]
    assert (run.data["batch_size"], run.data["empty_share"]) == (256, 0.1)
    assert (run.optim.lr_tables, run.optim.lr_networks) == (3e-4, 1e-4)
    assert (run.optim.warmup_steps, run.optim.decay_steps) == (2000, 250_000)
    assert run.trainer.max_steps == 200_000
    assert run.callbacks["eta"]["anneal_from"] == 180_000


@pytest.mark.parametrize("name", experiment_names())
def test_every_experiment_composes_under_its_own_name(name):
    extra = ["data.path=pictures"] if name in ON_DATASETS else []
    assert load_settings([f"+experiment={name}", *extra]).run_dir.name == name


@pytest.mark.parametrize("name", ON_DATASETS)
def test_a_missing_dataset_does_not_mean_generated_scenes(name):
    with pytest.raises(SprigError, match=r"give data\.path"):
        load_settings([f"+experiment={name}"])


def test_an_experiment_of_the_users_own(tmp_path):
    (tmp_path / "experiment").mkdir()
    text = "# @package _global_\ndefaults: [smoke, _self_]\nname: mine\nmodel:\n  texels: 64\n"
    (tmp_path / "experiment" / "mine.yaml").write_text(text)
    model = load_settings(["+experiment=mine"], tmp_path).model
    assert (model["texels"], model["symbols"]) == (64, 128)
    with pytest.raises(SprigError, match="no such folder"):
        load_settings(["+experiment=smoke"], tmp_path / "typo")


def test_the_saved_config_is_the_resolved_one(unbroken):
    saved = RunSettings(**yaml.safe_load((unbroken.dir / "config.yaml").read_text()))
    assert saved.run_dir == unbroken.dir and saved.model["symbols"] == 8


@pytest.mark.parametrize("path", ["a b/café, cat's/epoch=0-step=4.ckpt", "007", "x[1]"])
def test_paths_are_taken_as_typed(path):
    run = load_settings([f"run_dir={path}", f"init_from={path}", f"data.path={path}"])
    assert str(run.run_dir) == str(run.init_from) == path
    assert run.data["path"] == str(Path.cwd() / path)


@pytest.mark.parametrize(
    ("override", "value"),
    [
        ("name=café", "café"),
        ("name=猫, the cat's (2)", "猫, the cat's (2)"),
        ("name=é-${seed}", "é-0"),
        ("logger.project=größe", "größe"),
        ("model.encoder=/modèles/t5", "/modèles/t5"),
        (
            "callbacks.grids.prompts=[un café, 'a, b', a cat, l'été]",
            ["un café", "a, b", "a cat", "l'été"],
        ),
        ("+logger.config={who:Zoë, n:2, tags:[é,x]}", {"who": "Zoë", "n": 2, "tags": ["é", "x"]}),
    ],
)
def test_any_text_in_any_override(override, value):
    found = load_settings([override]).model_dump()
    for part in override.partition("=")[0].lstrip("+").split("."):
        found = found[part]
    assert found == value


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        (
            "trainer.max_step=5",
            "unknown config key trainer.max_step; did you mean trainer.max_steps",
        ),
        ("+trainer.fast=1", "unknown config key trainer.fast"),
        ("+model.colour=1", "colour"),
        ("+data.shuffle=1", "data.shuffle"),
        ("+callbacks.ema.rate=1", "unknown config key callbacks.ema.rate"),
        ("+callbacks.mine.every=1", "unknown config key callbacks.mine"),
        ("callbacks.eta.band=[3,1]", "must be [low, high]"),
        ("model=huge", "choose from"),
        ("seed=1,2", "seed=1,2"),
        ("optim.lr_tables=nan", "optim.lr_tables"),
        ("data.batch_size=0", "data.batch_size"),
        ("trainer.accumulate_grad_batches=3", "does not divide"),
        ("trainer.devices=3", "does not divide"),
        ("model.canvas=30", "30"),
        ("model.heads=3", "heads"),
        ("model.emb_dim=17", "17"),
        ("model.canvas=128 model.symbols=1024 data.batch_size=65536", "GiB"),
        ("data.path=/no/such/dataset", "/no/such/dataset"),
        ("run_dir=", "run_dir"),
        ("trainer.max_time=ten", "DD:HH:MM:SS"),
        ("+trainer.precision=16-true", "32-true or bf16-mixed"),
        ("+objective.hinge=1", "unknown config key objective.hinge"),
        ("objective.texel_hinge=-1", "objective.texel_hinge"),
        ("logger.mode=loud", "logger.mode"),
        ("hydra.run.dir=elsewhere", "use run_dir"),
        ("+data._target_=pathlib.Path", "not a LightningDataModule"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_no_folder(run, overrides, cause):
    assert cause in run.refusal(*overrides.split())
    assert not run.dir.exists()


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine with no GPU")
def test_a_gpu_config_without_a_gpu(run):
    assert "no CUDA GPU" in run.refusal("trainer.accelerator=gpu")


def test_a_second_stage_needs_weights(new_run):
    assert "init_from=PATH" in new_run("main64_objects").refusal()


def read_or_refuse(overrides, config_dir=None):
    """Anything but a usable run or a one-line SprigError fails the test."""
    try:
        with memory_cap():
            given = load_settings(overrides, config_dir)
            model = assemble.starting_model(given)
            for build in (assemble.build_data, assemble.build_callbacks):
                build(given, model)
            assemble.build_loggers(given)
    except SprigError as error:
        assert 0 < len(str(error)) < 2000 and "\n" not in str(error)


@SEEDED
@given(text=damaged(TINY).filter(lambda text: b"blocks: 1" in text))
def test_a_damaged_experiment_file(tmp_path_factory, text):
    folder = tmp_path_factory.getbasetemp() / "configs"
    (folder / "experiment").mkdir(parents=True, exist_ok=True)
    (folder / "experiment" / "mine.yaml").write_bytes(text)
    read_or_refuse(["+experiment=mine"], folder)


@SEEDED
@given(
    key=st.sampled_from(KEYS + sorted({key.rpartition(".")[0] for key in KEYS})),
    value=st.sampled_from(["", *ODD_VALUES.split()]),
)
def test_a_damaged_override(key, value):
    read_or_refuse(["+experiment=tiny", f"{key}={value}"])
