import math

import numpy as np
import pytest
import torch
from scipy import stats

from benchmarks import ablation
from sprig.eval import cache
from sprig.eval.cache import cached_scores, cached_tensors
from sprig.eval.health import alive_share, effective_symbols
from sprig.eval.likelihood import codec_bpd, to_bpd
from sprig.eval.scenes import first_scenes
from sprig.eval.scenes.gates import Gate, verdict, verdicts
from sprig.eval.score import UNBOUNDED, Score, jackknife, mean, share


def test_intervals():
    assert share([True] * 81 + [False] * 182).interval == pytest.approx((0.2553, 0.3662), abs=1e-4)
    values = np.random.default_rng(0).normal(size=9)
    student = tuple(stats.ttest_1samp(values, 0).confidence_interval())
    assert mean(values).interval == pytest.approx(student)
    rows = np.stack([values, np.ones(9)], 1)
    assert jackknife(lambda sums: sums[0] / sums[1], rows, UNBOUNDED).interval == pytest.approx(
        student
    )
    assert mean([1, 1, 0.5], (0, 1)).interval[1] == 1
    assert mean([0.5]).interval is None


@pytest.mark.parametrize(
    "gate, score, status",
    [
        (Gate("", 0.95), share([True] * 19 + [False]), "PASS"),
        (Gate("", 0.95), share([True] * 18 + [False]), "FAIL"),
        (Gate("", 0.15, at_most=True), mean([0.1, 0.12]), "PASS"),
        (Gate("", 0.15, at_most=True), mean([0.1, 0.22]), "FAIL"),
        (Gate("", at_most=True), Score(0.2, None, 1, threshold=0.19), "FAIL"),
        (Gate("", 0.05), mean([math.inf, 0]), "FAIL"),
        (Gate("", 0.15, at_most=True), mean([math.nan, 0]), "FAIL"),
        (Gate(""), share([True]), "SKIPPED"),
        (Gate("", 0.5), None, "SKIPPED"),
    ],
)
def test_verdicts(gate, score, status):
    entry = verdict(gate, score)
    assert entry["status"] == status
    assert status != "SKIPPED" or entry["reason"]


def test_uniform_pixels_take_eight_bits_and_codecs_what_is_known():
    log_p = torch.tensor(-16 * 24 * 3 * math.log(256))
    assert to_bpd(log_p, (16, 24)).item() == pytest.approx(8)
    images = [scene.image for scene in first_scenes("test", 60, (64, 64)) if scene.tier]
    assert codec_bpd(images, "webp").mean() == pytest.approx(0.19, abs=0.03)
    assert codec_bpd(images, "png").mean() == pytest.approx(0.35, abs=0.06)


def test_health():
    assert effective_symbols(torch.tensor([0.25] * 4 + [0] * 12)) == pytest.approx(4)
    assert alive_share(torch.tensor([0.95, 0.026, 0.024, 0])) == 0.5


@pytest.mark.parametrize(
    "cached, content",
    [(cached_scores, {"a": share([True, False])}), (cached_tensors, {"a": torch.tensor(2.0)})],
)
def test_a_cache_is_made_once_and_again_if_damaged(cached, content, tmp_path, monkeypatch):
    monkeypatch.setenv("SPRIG_CACHE", str(tmp_path))
    made = []

    def fetch(settings):
        return cached("a", settings, lambda: made.append(settings) or content)

    assert fetch(1) == fetch(1) == content
    (file,) = (tmp_path / "eval").iterdir()
    file.write_bytes(file.read_bytes()[:-3])
    assert fetch(1) == fetch(2) == content
    assert made == [1, 1, 2]


def test_a_cache_follows_the_code_and_is_never_needed(tmp_path, monkeypatch):
    (tmp_path / "linked").mkdir()
    (tmp_path / "package").mkdir()
    (tmp_path / "package/kernels").symlink_to(tmp_path / "linked")
    monkeypatch.setattr(cache, "PACKAGE", tmp_path / "package")
    monkeypatch.setenv("SPRIG_CACHE", str(tmp_path / "cache"))

    def fetch(value):
        return cached_scores("a", 0, lambda: {"a": mean([value])})["a"].value

    assert [fetch(1), fetch(2)] == [1, 1]
    (tmp_path / "linked/loops.py").write_text("changed = True")
    assert [fetch(3), fetch(4)] == [3, 3]
    monkeypatch.setenv("SPRIG_CACHE", str(tmp_path / "linked/loops.py/cache"))
    with pytest.warns(UserWarning, match="not cached"):
        assert fetch(5) == 5


def test_an_ablation_is_reused_only_under_the_same_recipe_and_code(tmp_path, monkeypatch):
    trained = []
    monkeypatch.setattr(ablation.runs, "train", lambda overrides, _: trained.append(overrides[-1]))
    monkeypatch.setattr(ablation, "load_sprig", lambda run: None)
    monkeypatch.setattr(ablation, "scorecard", lambda *_: {"bpd": len(trained)})
    changes = {
        "SHORT_RECIPE": (*ablation.SHORT_RECIPE, "data.batch_size=4"),
        "VARIANTS": {"nothing": "model.zones=false"},
        "PROMPTS": 7,
        "PACKAGE": tmp_path,
    }
    assert [ablation.scores(tmp_path, "nothing")["bpd"] for _ in range(2)] == [1, 1]
    for count, (name, value) in enumerate(changes.items(), 2):
        monkeypatch.setattr(ablation, name, value)
        assert ablation.scores(tmp_path, "nothing") == {"bpd": count}
    assert len(set(trained)) == 5


@pytest.mark.parametrize(
    "bpd, won, passed",
    [
        (0.1, 8, {"bpd", "f1_with_visible_cut", "near_miss_first", "object"}),
        (0.1, 5, {"object"}),
        (8.01, 8, set()),
        (math.nan, 8, set()),
    ],
)
def test_gates_need_a_model_that_beats_uniform_pixels_and_reads_captions(bpd, won, passed):
    scores = {"bpd": mean([bpd]), "near_miss_first": share(np.arange(8) < won)}
    scores |= {"f1_with_visible_cut": mean([1]), "object": share([True])}
    strict = verdicts(scores)["strict"]
    assert {name for name, gate in strict.items() if gate["status"] == "PASS"} == passed
