"""The quick ways to sum a dense grammar's leaves and to draw from a table, against the plain."""

import pytest
import torch

from sprig.grammar.choices import Urns, choose
from sprig.grammar.dense import DenseGrammar
from sprig.grammar.usage import zero_offsets
from sprig.kernels import use_backend
from sprig.lattice import CUT_TYPES, get_lattice
from sprig.model.v01.texels import AtlasEvidence, TexelPrior


@pytest.mark.parametrize(
    ("canvas", "leaf", "symbols", "rank"),
    [((32, 40), 8, 6, 3), ((32, 40), 16, 6, 3), ((32, 40), 24, 6, 3), ((72, 72), 16, 70, 17)],
)
@pytest.mark.parametrize(("spread", "is_mixed"), [(1, True), (8, True), (25, None), (300, False)])
def test_mixed_leaves_give_the_reference_or_step_aside(
    spread, is_mixed, canvas, leaf, symbols, rank, monkeypatch
):
    torch.manual_seed(0)
    lattice, texels = get_lattice(canvas, 8, leaf), 4
    sizes = (lattice.n_leaves, symbols), (rank, CUT_TYPES), (symbols, rank), (2 * rank, symbols)
    logits = [spread * torch.randn(2, *size) for size in (*sizes, (rank, texels))]
    logits.append(10 * spread * torch.randn(2, lattice.n_leaves, texels) - 3000)
    plain_calls, plain = [], DenseGrammar.log_z
    monkeypatch.setattr(DenseGrammar, "log_z", lambda *a: plain_calls.append(1) or plain(*a))

    def run(dtype):
        inputs = [table.to(dtype).requires_grad_() for table in logits]
        stop, cuts, rules, children, by_rule, scores = inputs
        rules, children, by_rule = (t.log_softmax(-1) for t in (rules, children[0], by_rule[0]))
        grammar = DenseGrammar.from_scores(lattice, stop, cuts, rules, children)
        evidence = AtlasEvidence(TexelPrior(rules, by_rule), scores, None)
        offsets = zero_offsets(grammar, texels)
        offsets.symbol[0], offsets.texel[1], offsets.leaf[0, 2], offsets.cut[1, 3] = (
            0.3,
            -0.2,
            0.5,
            0.4,
        )
        wanted = [*inputs, *(part.requires_grad_() for part in offsets)]
        log_z = evidence.log_z(grammar)(offsets)
        return log_z.detach(), torch.autograd.grad(log_z.sum(), wanted)

    log_z, grads = run(torch.float32)
    assert is_mixed in (None, not plain_calls)
    with use_backend("reference"):
        exact, exact_grads = run(torch.float64)
    torch.testing.assert_close(log_z, exact, atol=1e-4 * spread, rtol=0)
    for grad, expected in zip(grads, exact_grads, strict=True):
        assert (grad - expected).norm() <= 1e-4 * spread * (1 + expected.norm())


def test_urns_draw_what_choose_draws():
    torch.manual_seed(0)
    scores = 4 * torch.randn(300, 9)
    scores[::2, 0], scores[::3, -1], scores[5, :-1] = -torch.inf, -torch.inf, -torch.inf
    row = torch.randint(len(scores), (20_000,))
    drawn = Urns(scores.softmax(1)).draw(row, torch.Generator().manual_seed(1))
    assert drawn.equal(choose(scores[row], torch.Generator().manual_seed(1)))
    assert scores[row, drawn].isfinite().all()
