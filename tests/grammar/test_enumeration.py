"""The v0.1 model on a 16×16 canvas against a list of all its derivations, in float64."""

from itertools import product

import pytest
import torch
import torch.nn.functional as F

from sprig.kernels import use_backend
from sprig.kernels.emission.reference import pixel_log_probs
from sprig.model.build import build_model
from tests.grammar.frequencies import assert_drawn_from

SIZES = {"symbols": 2, "rank": 3, "texels": 2, "width": 12, "atlas_width": 8, "emb_dim": 4}
ROOT = (0, 0, 16, 16)
MIDDLE_CUT = {"V": 3, "H": 10}


@pytest.fixture(scope="module")
def case():
    torch.manual_seed(0)
    model = build_model({"canvas": 16, **SIZES}).requires_grad_(False)
    for table in model.rules.parameters(recurse=False):
        table.normal_(std=0.7)
    image = torch.randint(256, (1, 16, 16, 3), dtype=torch.uint8)
    return model, image, (torch.randn(1, 3, 4), torch.tensor([3]))


def mask(name):
    """Few visible pixels leave the posterior broad."""
    share = {"all": 1.0, "some": 0.5, "few": 0.03, "none": 0.0}[name]
    return torch.rand(1, 16, 16, generator=torch.Generator().manual_seed(1)) < share


def halves(rect):
    x0, y0, x1, y1 = rect
    if x1 - x0 == 16:
        yield "V", (x0, y0, 8, y1), (8, y0, x1, y1)
    if y1 - y0 == 16:
        yield "H", (x0, y0, x1, 8), (x0, 8, x1, y1)


def derivations(model, image, caption, visible):
    """Each labelled tree's log p(tree, visible pixels), summed over its rules and by the best."""
    network, lattice = model.rules, model.lattice
    read = network(caption[0], torch.ones(1, 3, dtype=torch.bool))
    stop_logits = network.stop_logits(read.stop_features, lattice)[0].double()
    rule, cut_logits = read.rules[0].double().softmax(1), read.cuts[0].double()
    low, high, texel_prior = (
        table.double().softmax(1)
        for table in (network.low_child, network.high_child, network.texel_prior)
    )
    texels = model.condition(*caption)[1]

    def emitted(rect):
        x0, y0, x1, y1 = rect
        atlas = F.interpolate(texels.render(slice(None))[0], 16) + model.atlas.bias_grid
        channels = F.adaptive_avg_pool2d(atlas, (y1 - y0, x1 - x0)).flatten(2).double()
        light = texels.light[0, lattice.region_of(rect)].double()
        by_pixel = pixel_log_probs(image[0, y0:y1, x0:x1].flatten(0, 1).T, channels, light)
        return by_pixel[:, visible[0, y0:y1, x0:x1].flatten()].sum(1)

    def expand(rect, symbol):
        cuts = list(halves(rect))
        stop = stop_logits[lattice.region_of(rect), symbol].sigmoid() if cuts else torch.tensor(1.0)
        as_leaf = (stop * rule[symbol] @ texel_prior).log() + emitted(rect)
        found = {(rect, symbol, t): (score, score) for t, score in enumerate(as_leaf.tolist())}
        for nth, (_, first, second) in enumerate(cuts):
            cut = cut_logits[:, [MIDDLE_CUT[axis] for axis, *_ in cuts]].softmax(1)[:, nth]
            for a, b in product(range(2), repeat=2):
                by_rule = (1 - stop) * rule[symbol] * cut * low[:, a] * high[:, b]
                own = by_rule.sum().log().item(), by_rule.max().log().item()
                below = product(expand(first, a).items(), expand(second, b).items())
                for (one, x), (two, y) in below:
                    found[rect, symbol, one, two] = tuple(map(sum, zip(own, x, y, strict=True)))
        return found

    return expand(ROOT, 0)


def as_key(node):
    return (node.rect, node.symbol, *([node.texel] if node.is_leaf else map(as_key, node.children)))


def leaves(key):
    return [key] if len(key) == 3 else leaves(key[2]) + leaves(key[3])


def posterior(listed):
    chances = torch.tensor([total for total, _ in listed.values()], dtype=torch.float64).softmax(0)
    return dict(zip(listed, chances.tolist(), strict=True))


@pytest.mark.parametrize("backend", ["cpu", "reference"])
@pytest.mark.parametrize("shown", ["all", "some", "few", "none"])
def test_likelihood_parse_and_marginals(case, shown, backend):
    model, image, caption = case
    visible = mask(shown)
    listed = derivations(model, image, caption, visible)
    assert len(listed) == 2 + 2 * (2 * (2 + 4 * 4)) ** 2
    with use_backend(backend):
        log_z = model.log_marginal(image, *caption, visible=visible).item()
        (parse,) = model.map_parse(image, *caption, visible)
        leaf_chances = model.posterior_marginals(image, *caption, visible)[0][0]
    totals, bests = torch.tensor(list(listed.values()), dtype=torch.float64).T
    assert log_z == pytest.approx(totals.logsumexp(0).item(), abs=5e-3)
    assert parse.score == pytest.approx(bests.max().item(), abs=5e-3)
    assert listed[as_key(parse)][1] == pytest.approx(parse.score, abs=5e-3)
    expected = torch.zeros_like(leaf_chances)
    for key, chance in posterior(listed).items():
        for rect, *_ in leaves(key):
            expected[model.lattice.region_of(rect)] += chance
    torch.testing.assert_close(leaf_chances, expected, atol=1e-3, rtol=0)


def test_samples_follow_the_prior(case):
    model, image, caption = case
    listed = derivations(model, image, caption, mask("none"))
    trees = model.sample(*caption, n=6000)[1]
    assert_drawn_from([as_key(tree) for tree in trees], posterior(listed))


def test_completions_follow_the_posterior(case):
    model, image, caption = case
    visible = mask("few")
    chances = posterior(derivations(model, image, caption, visible))
    prior = posterior(derivations(model, image, caption, mask("none")))
    pictures, trees = model.sample_posterior(image, *caption, n=6000, visible=visible)
    assert (pictures[:, visible[0]] == image[visible]).all()
    drawn = [as_key(tree) for tree in trees]
    assert_drawn_from(drawn, chances)
    with pytest.raises(AssertionError):
        assert_drawn_from(drawn, prior)
