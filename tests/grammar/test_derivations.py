"""`Derivations` against a list of every tree, with scores that are not normalised."""

import re
from functools import cache
from itertools import product
from pathlib import Path

import pytest
import torch

from sprig import Derivations, SprigError, get_lattice
from sprig.kernels import use_backend
from tests import DEVICE
from tests.grammar.frequencies import assert_drawn_from

BACKENDS = {"reference": "cpu", "cpu": "cpu", "triton": DEVICE}
SYMBOLS, RANK = 2, 3


def random_scores(lattice, spread, forbidden=0.0):
    sizes = [(2, lattice.n_leaves, SYMBOLS), (2, SYMBOLS, RANK), (RANK, SYMBOLS), (RANK, SYMBOLS)]
    generator, scores = torch.Generator().manual_seed(3), []
    for size in (*sizes, (2, lattice.n_classes, RANK)):
        table = spread * (0.5 + torch.randn(size, generator=generator))
        table[torch.rand(size, generator=generator) < forbidden] = -torch.inf
        scores.append(table)
    return scores


def listed(lattice, scores, row):
    """Each tree's score, summed over the rules of its splits and by the best of them."""
    leaves, rules, low, high, cuts = scores

    @cache
    def trees(rect, symbol):
        x0, y0, x1, y1 = rect
        region, found = lattice.region_of(rect), {}
        if max(x1 - x0, y1 - y0) <= lattice.leaf and leaves[row, region, symbol] > -torch.inf:
            found[rect, symbol] = (leaves[row, region, symbol],) * 2
        halves = [((x0, y0, x, y1), (x, y0, x1, y1)) for x in range(x0 + 1, x1)]
        halves += [((x0, y0, x1, y), (x0, y, x1, y1)) for y in range(y0 + 1, y1)]
        first_class = lattice.class_start[lattice.region_shape[region]]
        for (nth, (one, two)), a, b in product(enumerate(halves), *[range(SYMBOLS)] * 2):
            own = rules[row, symbol] + cuts[row, first_class + nth] + low[:, a] + high[:, b]
            if own.max() > -torch.inf:
                own = own.logsumexp(0), own.max()
                for (p, x), (q, y) in product(trees(one, a).items(), trees(two, b).items()):
                    found[rect, symbol, p, q] = own[0] + x[0] + y[0], own[1] + x[1] + y[1]
        return found

    return trees((0, 0, *lattice.canvas[::-1]), 0)


def as_key(node):
    return node.rect, node.symbol, *map(as_key, node.children)


def rects(key):
    return [key[0], *(rect for child in key[2:] for rect in rects(child))]


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    ("canvas", "leaf", "spread", "forbidden"),
    [((1, 4), 2, 1, 0), ((2, 2), 1, 60, 0), ((2, 2), 2, 1, 0.25), ((4, 1), 3, 5, 0.15)],
)
def test_log_z_gradients_marginals_and_the_best_tree(backend, canvas, leaf, spread, forbidden):
    lattice = get_lattice(canvas, 1, leaf)
    scores = random_scores(lattice, spread, forbidden)
    exact = [table.double().requires_grad_() for table in scores]
    given = [table.to(BACKENDS[backend]).requires_grad_() for table in scores]
    with use_backend(backend):
        derivations = Derivations(get_lattice(canvas, 1, leaf, BACKENDS[backend]), *given)
        log_z, marginals, best = derivations.log_z(), derivations.marginals(), derivations.best()
    log_z.sum().backward()
    for row in range(2):
        trees = listed(lattice, exact, row)
        totals, bests = (torch.stack(column) for column in zip(*trees.values(), strict=True))
        totals.logsumexp(0).backward()
        assert log_z[row].item() == pytest.approx(totals.logsumexp(0).item(), abs=1e-5 * spread)
        assert best[row].score == pytest.approx(bests.max().item(), abs=1e-5 * spread)
        assert trees[as_key(best[row])][1].item() == pytest.approx(best[row].score)
        regions = [0.0] * lattice.n_regions
        for key, chance in zip(trees, totals.softmax(0).tolist(), strict=True):
            for rect in rects(key):
                regions[lattice.region_of(rect)] += chance
        assert marginals.regions[row].tolist() == pytest.approx(regions, abs=1e-4)
    ours = [marginals.leaves, *(table.grad for table in given)]
    for found, table in zip(ours, [exact[0], *exact], strict=True):
        torch.testing.assert_close(found.cpu(), table.grad.float(), atol=2e-4, rtol=0)


@pytest.mark.parametrize("backend", BACKENDS)
def test_samples_follow_the_scores(backend):
    lattice, device = get_lattice((1, 3), 1, 2), BACKENDS[backend]
    scores = random_scores(lattice, 0.7)
    with use_backend(backend):
        there = get_lattice((1, 3), 1, 2, device), *(table.to(device) for table in scores)
        drawn = [as_key(tree) for tree in Derivations(*there).sample(3000)]
    for row, keys in enumerate([drawn[:3000], drawn[3000:]]):
        trees = listed(lattice, scores, row)
        assert_drawn_from(keys, {key: total.exp().item() for key, (total, _) in trees.items()})


def test_with_scores_of_zero_z_counts_the_trees():
    """A row of n cells has Catalan(n - 1) binary trees."""
    zero = torch.zeros(1, 1)
    derivations = Derivations(get_lattice((1, 11), 1, 1), torch.zeros(1, 11, 1), zero, zero, zero)
    assert derivations.log_z().exp().item() == pytest.approx(16796, rel=1e-5)


def test_wrong_shapes_and_impossible_grammars_are_named():
    lattice = get_lattice((2, 2), 1, 1)
    leaves, rules, *others = random_scores(lattice, 1)
    with pytest.raises(SprigError, match=r"rules must be floats \[2, 2, 3\], not .* \[2, 3, 2\]"):
        Derivations(lattice, leaves, rules.mT, *others)
    leaves[1, 2] = -torch.inf
    derivations = Derivations(lattice, leaves, rules, *others)
    assert derivations.log_z().isneginf().tolist() == [False, True]
    for question in (derivations.best, derivations.sample, derivations.marginals):
        with pytest.raises(SprigError, match="grammar 1 has no derivation"):
            question()


def test_the_manuals_example_learns_its_layout():
    page, names = (Path(__file__).parents[2] / "docs/derivations.md").read_text("utf-8"), {}
    exec(re.search(r"```python\n(.*?)```", page, re.S)[1], names)
    assert names["tree"].cut_px == 5
