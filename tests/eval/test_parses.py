from itertools import combinations

import numpy as np
import pytest

from sprig.eval.scenes import first_scenes
from sprig.eval.scenes.parses import (
    Cut,
    cells_found,
    cut_f1,
    fixed_grid,
    leaf_ari,
    parse_scores,
    true_tree,
    visible_cuts,
)
from sprig.grammar.tree import ParseNode

WHOLE = (0, 0, 64, 64)


@pytest.fixture(scope="module")
def scenes():
    return first_scenes("parse_eval", 400, (64, 64))


def values(scenes, parse):
    scores = parse_scores(scenes, [parse(scene) for scene in scenes])
    return {name: score.value for name, score in scores.items()}


@pytest.mark.parametrize("canvas", [(64, 64), (48, 96)])
def test_the_true_tree_scores_one_on_every_metric(canvas):
    scores = values(first_scenes("parse_eval", 80, canvas), true_tree)
    assert list(scores.values()) == [1.0] * 5


def test_blind_parses_score_what_they_do_under_the_original_metrics(scenes):
    grid = values(scenes, lambda _: fixed_grid(WHOLE))
    assert grid["visible_cut_f1"] == pytest.approx(0.72, abs=0.03)
    assert grid["object_cell_recall_tier1"] == pytest.approx(0.45, abs=0.1)
    assert grid["object_cell_recall_tier2"] == pytest.approx(0.52, abs=0.1)
    assert grid["f1_with_visible_cut"] < 0.5
    uncut = values(scenes, lambda _: ParseNode(WHOLE, 0))
    assert uncut["visible_cut_f1"] == pytest.approx(0.63, abs=0.03)
    assert uncut["f1_with_visible_cut"] == 0


@pytest.mark.parametrize("step, visible", [(20, False), (21, True)])
@pytest.mark.parametrize("axis", "VH")
def test_a_cut_is_visible_past_twenty_levels_in_one_channel(axis, step, visible):
    image = np.zeros((32, 32, 3), np.uint8)
    (image if axis == "H" else image.swapaxes(0, 1))[16:, :, 1] = step
    halves = [Cut("V", 16, 0, 32)] if axis == "V" else [Cut("H", 16, 0, 16), Cut("H", 16, 16, 32)]
    assert visible_cuts(image, fixed_grid((0, 0, 32, 32))) == (halves if visible else [])


@pytest.mark.parametrize(
    "found, f1",
    [
        ([Cut("V", 17, 0, 32)], 1),
        ([Cut("V", 18, 0, 32)], 0),
        ([Cut("H", 16, 0, 32)], 0),
        ([Cut("V", 16, 24, 40)], 1),
        ([Cut("V", 16, 25, 41)], 0),
        ([Cut("V", 16, 0, 16), Cut("V", 16, 16, 32)], 2 / 3),
        ([], 0),
    ],
)
def test_cuts_match_one_to_one(found, f1):
    assert cut_f1(found, [Cut("V", 16, 0, 32)]) == pytest.approx(f1)


def test_a_cell_needs_a_node_of_nearly_its_own_size(scenes):
    x0, y0, x1, y1 = scenes[0].objects[0]["cell"]
    found = [cells_found(scenes[0], ParseNode((x0, y0, x1 + more, y1), 0)) for more in (0, 4, 5)]
    assert found == [[True], [True], [False]]


def test_leaf_ari_agrees_with_counting_pairs(scenes):
    def labels(tree):
        cells = [(x, y) for x in range(0, 64, 8) for y in range(0, 64, 8)]
        rects = [leaf.rect for leaf in tree.leaves()]
        return [next(r for r in rects if r[0] <= x < r[2] and r[1] <= y < r[3]) for x, y in cells]

    def pairs_together(groups):
        return 64 * 64 * sum(a == b for a, b in combinations(groups, 2)) + 64 * (64 * 63 // 2)

    true, grid = labels(true_tree(scenes[1])), labels(fixed_grid(WHOLE))
    a, b, both = map(pairs_together, (true, grid, list(zip(true, grid, strict=True))))
    chance = a * b / (4096 * 4095 // 2)
    expected = (both - chance) / ((a + b) / 2 - chance)
    assert leaf_ari(scenes[1], fixed_grid(WHOLE)) == pytest.approx(expected)
