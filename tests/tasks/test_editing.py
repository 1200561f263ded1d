"""Redrawing with a model that has no notion of objects."""

import copy
from collections import Counter

import numpy as np
import pytest

from sprig import ParseNode, SprigError
from sprig.tasks.editing import recaption, redraw
from sprig.tasks.edits.regions import read_region
from sprig.tasks.parsed_image import ParsedImage
from sprig.tasks.parsing import parse
from sprig.tasks.sampling import sample_many
from sprig.tasks.tree_files import load_parsed, save_tree
from tests.tasks.helpers import blocks, hole, layout, tiny_model


@pytest.fixture
def model(v01):
    return v01


@pytest.mark.parametrize("rect", [(0, 0, 24, 32), (3, 5, 41, 22), (9, 9, 12, 12), (0, 0, 48, 32)])
def test_a_redraw_changes_the_region_and_nothing_else(model, rect, tmp_path):
    original, region = parse(model, blocks(), "a ring"), hole(rect)
    before = copy.deepcopy(original)
    versions = redraw(model, original, rect, "a red star", n=6)
    assert original == before
    changed = np.any([np.array(each.image) != blocks() for each in versions], (0, 3))
    assert not changed[~region].any()
    assert changed[region].any()
    outside = [leaf for leaf in original.tree.leaves() if not region[hole(leaf.rect)].any()]
    for each in versions:
        assert each.caption == "a red star"
        assert all(leaf in each.tree.leaves() for leaf in outside)
        save_tree(model, each, tmp_path / "tree.json")
        assert load_parsed(model, each.image, tmp_path / "tree.json") == each


def test_a_point_names_its_leaf(model):
    original = parse(model, blocks())
    leaf = next(leaf for leaf in original.tree.leaves() if hole(leaf.rect)[20, 30])
    assert redraw(model, original, (30, 20)) == redraw(model, original, leaf.rect)


def test_a_new_caption_keeps_the_rectangles_and_symbols(model):
    original = sample_many(model, "a ring")[0]
    versions = recaption(model, original, "a red star", n=3, seed=1)
    assert all(layout(each.tree) == layout(original.tree) for each in versions)
    assert versions != recaption(model, original, "a ring", n=3, seed=1)
    assert len({each.image.tobytes() for each in versions}) > 1


def test_redrawing_everything_is_sampling_the_new_caption():
    model, n = tiny_model("v0.1", canvas=16, texels=2), 3000
    original = sample_many(model, "a ring")[0]

    def shares(drawn):
        return Counter((len(s.tree.leaves()), s.tree.leaves()[0].texel) for s in drawn)

    redrawn = redraw(model, original, None, "two red stars", n=n)
    counts, expected = shares(redrawn), shares(sample_many(model, "two red stars", n, seed=1))
    assert max(abs(counts[key] - expected[key]) for key in counts | expected) < 0.04 * n


def test_a_partly_covered_leaf_follows_the_pixels_that_stay(v01):
    original = sample_many(v01, "a ring")[0]
    x, y = original.tree.leaves()[0].rect[:2]
    best = parse(v01, original.image, "a ring")
    with pytest.raises(SprigError, match="changed nothing"):
        redraw(v01, best, (x, y, x + 1, y + 1), n=20)


@pytest.mark.parametrize(
    "text", ["0,0,49,32", "8,8,8,16", "1,2,3", "48,0", "-1,0", "a,b", "", "1.5,2"]
)
def test_bad_regions_are_refused(v01, text):
    with pytest.raises(SprigError, match="region"):
        redraw(v01, parse(v01, blocks()), read_region(text))


def test_a_tree_that_the_model_cannot_derive_is_refused(v01):
    def with_leaf(**changes):
        tree = parse(v01, blocks()).tree
        vars(tree.leaves()[0]).update(changes)
        return tree

    for tree, message in [
        (ParseNode((0, 0, 16, 16), 0, texel=0), "whole canvas"),
        (ParseNode((0, 0, 48, 32), 0, texel=0), "over 16 px"),
        (with_leaf(symbol=6), "no symbol 6"),
        (with_leaf(texel=5), "no texel 5"),
        (with_leaf(rect=(0, 0, 7, 8)), "8 px grid"),
    ]:
        with pytest.raises(SprigError, match=message):
            recaption(v01, ParsedImage(blocks(), tree, ""), "a ring")


def test_a_tree_file_of_other_weights_is_refused(v01, tmp_path):
    save_tree(v01, parse(v01, blocks()), tmp_path / "tree.json")
    with pytest.raises(SprigError, match="other weights"):
        load_parsed(tiny_model("v0.1", seed=1), blocks(), tmp_path / "tree.json")
