import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import torch

from benchmarks import all as bench
from benchmarks import gpu_check, gpu_steps, markdown, report, timing
from benchmarks.sections.kernels import Stages
from benchmarks.timing import Row
from benchmarks.workloads import MODELS, new_model, scene_batch
from sprig.model.build import model_outline
from sprig.train.compose import load_settings

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("name", MODELS)
def test_the_timed_models_are_the_experiments(name):
    settings, timed = load_settings([f"+experiment={name}"]), new_model(name, "cpu")
    config = model_outline(settings.model).config
    assert replace(timed.config, encoder=config.encoder) == config
    own = vars(timed.objective)
    assert all(own[key] == settings.objective[key] for key in own.keys() & settings.objective)


@pytest.mark.parametrize("path", sorted(ROOT.glob("docs/performance/*.json")), ids=lambda p: p.stem)
def test_the_page_shows_its_results_file(path):
    document = json.loads(path.read_bytes())
    results = {name: [Row(**row) for row in rows] for name, rows in document["sections"].items()}
    assert all(report.tables(results).values())
    block = bench.headline(results, document["machine"])
    assert f"<!-- {path.stem} -->\n{block}\n<!-- end -->" in markdown.PAGE.read_text("utf-8")


def test_a_section_joins_the_earlier_ones_and_a_miss_is_shown(tmp_path, monkeypatch, capsys):
    tasks = [("main64", "sweep, forward and back"), ("main64", "step"), ("smoke", "step")]
    starts = {"import torch": (1, 1), "sprig sample": (9, 1.5), "sprig score": (6, 3)}
    made = {
        "kernels": [
            Row(*task, 2, [seconds] * 2, path)
            for task in tasks
            for path, seconds in [("ours", 1), ("baseline", 11)]
        ],
        "commands": [
            Row(name, start, 1, [seconds])
            for name, both in starts.items()
            for start, seconds in zip(("cold", "warm"), both, strict=True)
        ],
    }
    monkeypatch.setattr(bench, "run_section", made.get)
    monkeypatch.setattr(bench, "DEVICE", torch.device("cpu"))
    for section in made:
        bench.main([section, "--out", str(tmp_path)])
    lines = [line.split("|") for line in capsys.readouterr().out.splitlines()]
    met = [(cells[2].strip(), cells[5].strip()) for cells in lines if len(cells) == 7]
    assert [row for row in met if row[1] in ("yes", "no")] == [
        ("11× the baseline", "no"),
        ("1.5× `import torch`", "yes"),
        ("2× a later one", "no"),
    ]
    assert list(json.loads((tmp_path / "cpu.json").read_bytes())["sections"]) == list(made)


def test_the_baseline_takes_turns_with_ours_and_its_cold_start_does_not_set_the_median(monkeypatch):
    calls, plain = [], iter([9.0, 5.0, 4.0])
    monkeypatch.setattr(timing, "DEVICE", torch.device("cpu"))
    monkeypatch.setattr(timing, "seconds_of", lambda work: calls.append(work) or work())
    rows = timing.compare("model", "task", 1, lambda: 0.25, plain.__next__)
    assert [(row.path, row.each) for row in rows] == [("ours", 0.25), ("baseline", 5.0)]
    assert [work == plain.__next__ for work in calls] == [False, False, False, True] * 3


def test_gpu_check_without_a_gpu_says_so(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(SystemExit, match=r"^gpu-check needs a CUDA GPU[^\n]*$"):
        gpu_check.main()


@pytest.mark.parametrize(
    ("code", "seconds", "verdict"),
    [("pass", 60, "PASS"), ("1 / 0", 60, "FAIL"), ("while True: pass", 0.1, "OUT OF TIME")],
)
def test_a_stage_gets_its_verdict(code, seconds, verdict):
    assert gpu_check.run_stage(("-c", code), seconds) == verdict


def test_the_training_stage_learns():
    assert gpu_steps.learns("smoke", size=1, steps=3)


def test_gpu_check_imports_without_the_trainers_packages():
    absent = ("hydra", "omegaconf", "wandb", "pydantic", "transformers", "lightning", "typer")
    modules = [
        *("benchmarks.gpu_check", "benchmarks.gpu_steps", "benchmarks.all"),
        *(f"benchmarks.sections.{name}" for name in gpu_check.SECTIONS),
        *("tests.conftest", "tests.kernels.cases", "tests.model.test_reference"),
    ]
    code = f"import sys; sys.modules.update(dict.fromkeys({absent})); import {', '.join(modules)}"
    subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=True)


def test_the_timed_stages_reach_the_scores_and_the_rules():
    model, image = new_model("smoke", canvas=[24, 24]), torch.zeros(1, 24, 24, 3, dtype=torch.uint8)
    stages = Stages(model, scene_batch(new_model("smoke"), 1) | {"image": image})
    stages.emission(True)()
    assert all(grad.any() for grad in (*stages.sweep(), stages.texels.light.grad))
