"""The binding model's texel families under other rules, and beside a family from elsewhere."""

import pytest
import torch

from examples.toy import Colours
from sprig import SprigError, SprigModel
from sprig.grammar.base import Nodes
from sprig.grammar.dense import DenseGrammar
from sprig.lattice import CUT_TYPES
from sprig.model.bind.texels import FigureFamily, FlatFamily, GroundedTexels, SmoothFamily
from sprig.model.families import FamilyTexels
from tests.model.few_colours import (
    CAPTION,
    all_images,
    assert_sampled_as_scored,
    few_colour_model,
)

SYMBOLS, RULES = 3, 2


class DenseRules(SprigModel):
    """A random low-rank PCFG, in which each nonterminal has its own priors on the families."""

    def __init__(self, canvas, order):
        parts = few_colour_model(canvas)
        super().__init__(parts.config)
        self.parts, self.order = parts, order
        self.n_symbols = SYMBOLS
        self.n_texels = sum(self.condition(*CAPTION)[1].sizes)

    def condition(self, emb, emb_len, bf16=False):
        generator, parts, batch = torch.Generator().manual_seed(1), self.parts, len(emb)

        def logits(*size):
            return torch.randn(1, *size, generator=generator).expand(batch, *size)

        grammar = DenseGrammar.from_scores(
            self.lattice,
            logits(self.lattice.n_leaves, SYMBOLS) + 2,
            logits(RULES, CUT_TYPES),
            logits(SYMBOLS, RULES).log_softmax(2),
            logits(2 * RULES, SYMBOLS)[0].log_softmax(1),
        )
        families = {
            "flat": FlatFamily(torch.zeros(1)),
            "smooth": SmoothFamily(torch.zeros(1), parts.smooth),
            "figure": FigureFamily(logits(SYMBOLS, 4).log_softmax(2), parts.figures),
        }
        return grammar, GroundedTexels(
            grammar,
            [families[name] for name in self.order],
            logits(1, SYMBOLS, len(self.order)),
            ground=parts.ground,
            states=torch.arange(SYMBOLS),
            palettes=parts.ground.weights(logits(*parts.ground.logits.shape)),
        )


@pytest.mark.parametrize("order", [("flat", "smooth", "figure"), ("figure", "smooth")])
def test_they_sum_to_one_under_a_dense_grammar_and_are_sampled_that_often(order):
    model, images = DenseRules((3, 3), order), all_images(3, 3)
    chances = model.log_marginal(images, *CAPTION).double().exp()
    assert chances.sum().item() == pytest.approx(1, abs=2e-4)
    assert_sampled_as_scored(model, images, chances)


def test_an_inked_pixel_is_parsed_and_counted_as_a_figure():
    model = DenseRules((3, 3), ("figure", "flat"))
    image = torch.zeros(1, 3, 3, 3, dtype=torch.uint8)
    image[0, 1, 1] = 200
    (tree,) = model.map_parse(image, *CAPTION)
    assert tree.is_leaf and tree.texel in (1, 3)  # either stencil, in the second ink
    usage = model.posterior_usage(image, *CAPTION)["texel_usage"]
    assert usage[[1, 3]].sum().item() == pytest.approx(1, abs=1e-3)


def test_a_family_s_share_goes_to_the_others_where_it_does_not_fit():
    class Cells(Colours):
        def fits(self, size):
            return size == (1, 1)

    grammar = DenseRules((3, 3), ("flat",)).condition(*CAPTION)[0]
    colours = torch.tensor([0.25, 0.75]).log(), torch.zeros(2, 3), torch.zeros(2, 3)
    texels = FamilyTexels(grammar, [Cells(*colours), Colours(*colours)])
    zero = torch.zeros(2, dtype=torch.long)
    leaves = Nodes(zero, zero, torch.tensor([0, grammar.lattice.root]), zero)
    expected = torch.tensor([[1, 3, 1, 3], [0, 0, 2, 6]]) / 8
    torch.testing.assert_close(texels.prior(leaves).exp(), expected)
    with pytest.raises(SprigError, match="every shape of leaf"):
        FamilyTexels(grammar, [Cells(*colours)])
