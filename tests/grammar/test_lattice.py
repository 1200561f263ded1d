"""The lattice's tables against rectangles and cuts listed by plain loops."""

from itertools import combinations, pairwise, product

import pytest

from sprig import SprigError
from sprig.lattice import get_lattice


def splits(rect, grid):
    x0, y0, x1, y1 = rect
    for x in range(x0 + grid, x1, grid):
        yield (x0, y0, x, y1), (x, y0, x1, y1)
    for y in range(y0 + grid, y1, grid):
        yield (x0, y0, x1, y), (x0, y, x1, y1)


def test_the_published_counts():
    lattice = get_lattice((64, 64))
    assert (lattice.n_regions, lattice.n_leaves, lattice.n_cuts) == (1296, 225, 6048)


@pytest.mark.parametrize(
    ("canvas", "grid", "leaf"),
    [((8, 8), 8, 16), ((16, 16), 8, 16), ((24, 40), 8, 16), ((20, 4), 4, 12), ((5, 7), 1, 3)],
)
def test_every_rectangle_and_cut_is_there_once(canvas, grid, leaf):
    lattice = get_lattice(canvas, grid, leaf)
    rects = [tuple(rect) for rect in lattice.rects.tolist()]
    ys, xs = (combinations(range(0, side + 1, grid), 2) for side in canvas)
    assert sorted(rects) == sorted((x0, y0, x1, y1) for (x0, x1), (y0, y1) in product(xs, ys))
    assert rects[lattice.root] == (0, 0, canvas[1], canvas[0])
    for region, (first, last) in enumerate(pairwise(lattice.cut_start.tolist())):
        x0, y0, x1, y1 = rect = rects[region]
        assert lattice.region_of(rect) == region
        assert (region < lattice.n_leaves) == (max(x1 - x0, y1 - y0) <= leaf)
        pairs = list(zip(lattice.cut_lo[first:last], lattice.cut_hi[first:last], strict=True))
        assert [(rects[lo], rects[hi]) for lo, hi in pairs] == list(splits(rect, grid))
        assert all(max(pair) < region for pair in pairs)


def test_a_cut_has_the_type_of_the_nearest_eighth():
    lattice = get_lattice((16, 128))
    types = lattice.class_type[lattice.shapes[-1].classes].tolist()
    # Odd sixteenths are ties, and expand to the lower eighth.
    assert types == [0, 0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 6, 7 + 3]


@pytest.mark.parametrize("sizes", [((60, 64), 8, 16), ((64, 64), 8, 12), ((0, 64), 8, 16)])
def test_sizes_off_the_grid_are_refused(sizes):
    with pytest.raises(SprigError, match="multiples of the grid"):
        get_lattice(*sizes)
