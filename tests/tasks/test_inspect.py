from collections import Counter

import pytest
from PIL import Image

from sprig.tasks.inspecting import ABOVE, BESIDE, LEAF, START, Rule, grammar_use
from sprig.tasks.sampling import sample_many


def rules_of(tree):
    yield Rule(-1, START, tree.symbol, -1)
    for node in tree.walk():
        form = {"V": BESIDE, "H": ABOVE, None: LEAF}[node.axis]
        yield Rule(node.symbol, form, *([child.symbol for child in node.children] or [-1, -1]))


def test_the_counts_are_those_of_other_samples(model):
    use, n = grammar_use(model, "a ring"), 400
    trees = [each.tree for each in sample_many(model, "a ring", n, seed=7)]
    rules = Counter(rule for tree in trees for rule in rules_of(tree))
    texels = Counter(leaf.texel for tree in trees for leaf in tree.leaves())
    for uses, counts in ((use.rules, rules), (use.texels, texels)):
        for key, mean in uses.commonest(8):
            assert counts[key] / n == pytest.approx(mean, rel=0.2, abs=0.1)
    starts = [rule for rule in use.rules.means if rule.form == START]
    assert sum(map(use.probability, starts)) == pytest.approx(1)


def test_another_seed_is_no_change(model):
    first, second = (grammar_use(model, "a ring", seed) for seed in (0, 1))
    assert first.rules.means != second.rules.means
    assert not first.rules.changes(second.rules) and not first.texels.changes(second.texels)


def test_the_command_prints_what_its_json_holds(sprig, exported):
    (record,) = sprig("inspect", "--caption", "a ring", "--top", 3, "--json").records
    assert Image.open(record["out"]).width > 400 and len(record["rules"]) == 3
    text = sprig("inspect", "--caption", "a ring", "--top", 3).out
    assert all(row["rule"] in text for row in record["rules"]) and 'What "a ring" changes' in text
