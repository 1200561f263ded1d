import numpy as np
import pytest

from sprig.data.scenes.vocab import COLORS
from sprig.eval.scenes import first_scenes
from sprig.eval.scenes.published.baseline import baseline_bpd
from sprig.eval.scenes.published.classifier import load_classifier
from sprig.eval.scenes.published.control import Blob, control_scores, find_blobs
from sprig.eval.scenes.strict import judge_categories, real_scenes, shuffled_scenes
from tests.eval.conftest import CLASSIFIER_STEPS

CANVAS = (64, 64)


def published(paint, n):
    return control_scores(paint, load_classifier(CLASSIFIER_STEPS), n, 0, CANVAS)


def eight_squares(examples, seed):
    image = np.full((*CANVAS, 3), 245, np.uint8)
    for i, rgb in enumerate(COLORS.values()):
        x, y = 3 + 16 * (i % 4), 10 + 32 * (i // 4)
        image[y : y + 11, x : x + 11] = rgb
    return np.stack([image] * len(examples))


def test_blobs_need_twelve_connected_pixels_that_stand_out():
    image = np.full((*CANVAS, 3), 128, np.uint8)
    image[2:5, 10:14] = COLORS["red"]
    image[5:7, 14:19] = COLORS["blue"]  # too small, and touches the first by a corner only
    image[30:40, 30:40] += 40
    assert find_blobs(image) == [Blob("red", 12, 11.5, 3.0)]


def test_real_scenes_score_as_under_the_original_checks():
    real, shuffled = published(real_scenes, 48), published(shuffled_scenes, 16)
    assert real["relation_accuracy"].value == pytest.approx(0.87, abs=0.06)
    assert real["attribute_control"].value > 0.85
    assert real["size_attribute"].value == 1
    assert real["held_out_combinations"].value > 0.6
    assert shuffled["relation_accuracy"].value < 0.3
    assert shuffled["held_out_combinations"].value < 0.3


def test_eight_squares_fool_the_colour_pairs_and_not_the_strict_judge():
    pairs = published(eight_squares, 2)["attribute_control"].details
    assert list(pairs.values())[:4] == [1] * 4
    assert {r.score for r in judge_categories(eight_squares, 4, 0, CANVAS).values()} == {0}


def test_the_baseline_learns_but_cannot_know_the_background():
    images = [scene.image for scene in first_scenes("test", 32, (16, 16))]
    start, fitted = (baseline_bpd(images, steps).mean() for steps in (1, 150))
    # A background's jitter alone is log2(17) bits a subpixel.
    assert np.log2(17) < fitted < min(start - 1, 7.5)
