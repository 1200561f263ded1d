"""The quick ways to sum a dense grammar's leaves and to draw from a table, against the plain."""

import pytest
import torch

from sprig.grammar.choices import Urns, choose
from tests.kernels.cases import assert_leaves_mix


@pytest.mark.parametrize(
    ("canvas", "leaf", "symbols", "rank"),
    [((32, 40), 8, 6, 3), ((32, 40), 16, 6, 3), ((32, 40), 24, 6, 3), ((72, 72), 16, 70, 17)],
)
@pytest.mark.parametrize(("spread", "is_mixed"), [(1, True), (8, True), (25, None), (300, False)])
def test_mixed_leaves_give_the_reference_or_step_aside(
    spread, is_mixed, canvas, leaf, symbols, rank
):
    was_mixed = assert_leaves_mix("cpu", canvas, leaf, symbols, rank, spread)
    assert is_mixed in (None, was_mixed)


def test_urns_draw_what_choose_draws():
    torch.manual_seed(0)
    scores = 4 * torch.randn(300, 9)
    scores[::2, 0], scores[::3, -1], scores[5, :-1] = -torch.inf, -torch.inf, -torch.inf
    row = torch.randint(len(scores), (20_000,))
    drawn = Urns(scores.softmax(1)).draw(row, torch.Generator().manual_seed(1))
    assert drawn.equal(choose(scores[row], torch.Generator().manual_seed(1)))
    assert scores[row, drawn].isfinite().all()
