import math

import numpy as np
import pytest
import torch
from scipy import stats

from sprig.eval.cache import cache_path, cached_scores, cached_tensors
from sprig.eval.gates import Gate, verdict
from sprig.eval.health import alive_share, effective_symbols
from sprig.eval.likelihood import codec_bpd, to_bpd
from sprig.eval.scenes import first_scenes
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
        return cached(cache_path("a", settings, []), lambda: made.append(settings) or content)

    assert fetch(1) == fetch(1) == content
    (file,) = (tmp_path / "eval").iterdir()
    file.write_bytes(file.read_bytes()[:-3])
    assert fetch(1) == fetch(2) == content
    assert made == [1, 1, 2]
