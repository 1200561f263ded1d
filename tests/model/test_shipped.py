"""The weights in the package draw what they are told."""

import pytest

from sprig import load_sprig
from sprig.eval.scenes.prompts import CATEGORIES
from sprig.eval.scorecard import scorecard
from sprig.model.load import SHIPPED


@pytest.fixture(scope="module")
def scores():
    return scorecard(load_sprig(), prompts=40, scenes=24, seed=1)


@pytest.mark.parametrize("name", CATEGORIES)
def test_samples_show_their_prompts(scores, name):
    assert scores[name] >= CATEGORIES[name].threshold - 0.05  # room for so few prompts


def test_likelihoods_and_parses(scores):
    assert scores["bpd"] < 0.09
    assert scores["near_miss_first"] >= 0.9
    assert scores["object_cell_recall_tier2"] >= 0.95


def test_the_weights_are_small():
    assert sum(file.stat().st_size for file in SHIPPED.iterdir()) < 10e6
