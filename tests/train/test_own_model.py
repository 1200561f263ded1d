"""A model from outside the package and a text encoder that is not T5, by config alone."""

import json
from pathlib import Path

import pytest
from PIL import Image

from sprig.cli import main
from tests.datasets.test_pretrained import save_tiny
from tests.eval.conftest import tiny_sizes_and_one_cache  # noqa: F401 - it applies itself

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_the_manuals_toy_goes_from_training_to_a_report(new_run, tmp_path, capsys):
    def sprig(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit, match="0"):
            main([str(argument) for argument in arguments])
        return capsys.readouterr().out

    save_tiny("bert", tmp_path / "bert")
    run = new_run("toy", f"model.encoder={tmp_path / 'bert'}", "model.emb_dim=16", "logger=csv")
    run.train(f"--config-dir={EXAMPLES}", "trainer.max_steps=30", "data.batch_size=4")
    first, last = (row["val/bpd"] for row in (run.rows()[0], run.rows()[-1]))
    assert last < first - 0.5

    export, picture = tmp_path / "export", tmp_path / "sample.png"
    sprig("export", "--model", run.dir, "--out", export)
    sprig("sample", "a red circle", "--model", export, "--out", picture)
    assert Image.open(picture).size == (32, 32)
    parsed = json.loads(sprig("parse", picture, "--model", export, "--json"))
    scored = json.loads(sprig("score", picture, "--model", run.dir, "--json"))
    assert parsed["score"] <= scored["log_likelihood"] and scored["bpd"] < 8
    sprig("eval", "--model", run.dir, "--quick", "--out", tmp_path / "report")
    assert "examples.toy.ToyModel" in (tmp_path / "report/metrics.json").read_text()
