"""The picture model sums to one, and its sampler follows it."""

import itertools
import math

import pytest
import torch

from sprig.grammar.base import Nodes
from sprig.kernels import use_backend
from sprig.kernels.sprites import stamp_gains
from sprig.model.build import build_model
from sprig.model.pictures.context import GREY, planes_of
from sprig.model.pictures.ground import COPIES
from sprig.model.pictures.residuals import FIRST_HEAD, PREDICTORS, Planes
from sprig.model.pictures.sprites import Sprite, SpriteBank, stamps_of, t_weights
from sprig.model.seam import PartialImage
from tests import DEVICE
from tests.grammar.frequencies import assert_drawn_from

SMALL = {"kind": "pictures", "width": 8, "depth": 2, "components": 2, "kinds": 3, "slots": 2}
RED = 200


def sprite(share, predictor, mean, sharpness):
    peak, one = 1 / t_weights(mean, sharpness).sum(-1), torch.ones_like(mean[:1])
    return Sprite(share, predictor, mean, sharpness, peak, 0 * mean, one, one)


def random_sprite(*size):
    share, mean, sharpness = torch.rand(3, 3, *size)
    predictor = torch.randint(len(PREDICTORS), share.shape).float()
    return sprite(0.9 * share * (share > 0.2), predictor, 20 * mean - 10, 0.02 + 0.2 * sharpness)


def shaken(**settings):
    torch.manual_seed(0)
    model = build_model(SMALL | settings).requires_grad_(False)
    for name, parameter in model.named_parameters():
        parameter += (0.03 if name.startswith("ground") else 0.7) * torch.randn_like(parameter)
    return model


def noise(*size):
    return (GREY + 6 * torch.randn(*size, 3)).to(torch.uint8)


def whole_leaves(model, count):
    tree = torch.arange(count)
    return Nodes(tree, tree, 0 * tree + model.lattice.root, 0 * tree + 1)


def test_it_takes_captions_in_half_precision_as_encoders_give_them():
    model = shaken(canvas=16, encoder="synthetic", emb_dim=4)
    emb, emb_len = model.encode(["two things"])
    half, full = (model.condition(e, emb_len)[0].start for e in (emb.half(), emb.half().float()))
    assert half.equal(full)


def test_every_picture_adds_up_to_one_and_is_drawn_that_often():
    """This model draws only grey and red: its ground copies, and its sprites are sharp."""
    canvas = [2, 6]
    model = shaken(canvas=canvas, grid=2, side=4, encoder="synthetic", emb_dim=4)
    model.ground.last.bias[2 : 2 + COPIES] += 20
    model.ground.usual[1, 0, [1, 2, 5]] = RED
    model.bare_logits += 3
    share = torch.tensor([0.8, 0.8, 0.999999])[:, None, None]  # after a new red, no copy fits
    model.sprites, sprites = SpriteBank(3, 4), {}
    for kind, is_red in ((0, [[1, 0, 0, 1]]), (2, [[0], [1]])):  # a leaf may crop the first
        mean = torch.tensor([0, RED - GREY, 0.0])[:, None, None] * torch.tensor(is_red)
        sprites[kind] = sprite(share.expand_as(mean), 0 * mean, mean, 0 * mean + 30)
    model.sprites.store(sprites)
    patterns = list(itertools.product([GREY, RED], repeat=math.prod(canvas)))
    images = torch.full((len(patterns), *canvas, 3), GREY, dtype=torch.uint8)
    images[..., 0] = torch.tensor(patterns).view(-1, *canvas)
    caption = model.encode(["two things"])
    chances = model.log_marginal(images, *caption).double().exp()
    leak = 1e-5 * images[0].numel()  # the uniform share of each subpixel
    assert 1 - 1.5 * leak < chances.sum() < 1
    drawn = model.sample(*caption, 0, 0, 1500, noisy=True)[0]
    drawn = drawn[((drawn == GREY) | (drawn == RED)).flatten(1).all(1)]
    assert len(drawn) > 1495
    draws = list(map(tuple, drawn[..., 0].flatten(1).tolist()))
    assert_drawn_from(draws, dict(zip(patterns, chances.tolist(), strict=True)))


@pytest.mark.parametrize("texel", [0, 1])
@pytest.mark.parametrize("place", [(0, 0), (0, 2), (2, 0), (2, 1), (3, 3)])
def test_each_subpixel_sums_to_one_given_those_before_it(texel, place):
    """With the chain rule, this is normalisation over all 8-bit pictures, at any weights."""
    model = shaken(canvas=4, grid=1, side=4)
    model.sprites.store({0: random_sprite(4, 4)})
    image, (y, x), leaves = noise(1, 4, 4), place, whole_leaves(model, 256)
    image[0, 1, 1] = torch.tensor([0, 255, 0])
    texels = model.condition(torch.zeros(256, 1, 1), torch.ones(256))[1]
    for order, channel in enumerate([1, 0, 2]):
        images = image.repeat(256, 1, 1, 1)
        images[:, y, x, channel] = torch.arange(256)
        log_p = model.ground.log_prob(images)
        if texel:  # by the definition, and then the evidence is held to it
            own, maps = model.sprites.sprites()[0], Planes.of(images, log_p).maps
            planes = (3 * own.predictor.long() + torch.arange(3)[:, None, None]).expand_as(log_p)
            t = own.peak / (1 + ((maps.gather(1, planes) - own.mean) * own.sharpness) ** 2) ** 2
            log_p = ((1 - own.share) * log_p.exp() + own.share * t).log()
        by_order = log_p.permute(0, 2, 3, 1).flatten(1).double()
        nth = 3 * (4 * y + x) + order
        assert by_order[:, nth].exp().sum() == pytest.approx(1, abs=1e-4)
        torch.testing.assert_close(by_order[:, :nth], by_order[:1, :nth].expand(256, -1))
    scored = (texels.observe(images, None).joint(leaves) - texels.prior(leaves))[:, texel]
    likely = by_order.sum(1) > model.ground.log_prob(images).sum((1, 2, 3)) - 25
    assert likely.sum() > 128
    torch.testing.assert_close(scored[likely], by_order.sum(1)[likely], atol=1e-3, rtol=0)


@pytest.mark.parametrize("place", [(0, 0), (1, 0), (1, 2), (3, 3)])
def test_each_head_sums_to_one_whether_or_not_its_hue_has_begun(place):
    model, (y, x), hues = shaken(canvas=4, grid=1, side=4), place, torch.tensor([0.0, 0.0, 2.0])
    image = noise(1, 4, 4)
    image[0, 1, 1] = torch.tensor([RED, 60, 60])
    for order, channel in enumerate([1, 0, 2]):
        images = image.repeat(256, 1, 1, 1)
        images[:, y, x, channel] = torch.arange(256)
        chances = model.ground.log_prob(images, hues=hues)[:, 3 + order :: 3, y, x].exp()
        torch.testing.assert_close(chances.sum(0), torch.ones(3), atol=1e-4, rtol=0)
        assert (chances.std(0) > 1e-6).tolist() == [False, place > (1, 1), False]


@pytest.mark.parametrize("texel", [0, 1, 2])
def test_the_last_pixel_is_drawn_as_it_is_scored(texel):
    """This reaches the logistics, their coupling, a sprite's predictors, and a blob's head."""
    model, count = shaken(canvas=2, grid=1, side=4), 2744
    model.ground.last.bias[2 + COPIES + 6 : 2 + COPIES + 12] -= 1.5  # the scales
    share, predictor = torch.full((3, 2, 2), 0.6), torch.tensor([4.0, 2, 3]).view(3, 1, 1)
    rigid, zero = sprite(share, predictor + 0 * share, 0 * share + 1, 0 * share + 2), 0 * share
    blob = rigid._replace(predictor=zero + FIRST_HEAD, sharpness=zero, peak=zero + 1)
    model.sprites.store({0: rigid, 1: blob})
    if texel == 2:  # a grey thing has begun, and its head is not the ground's
        model.ground.usual[:, 0, 0] = 40
        model.ground.heads[0, 2 + COPIES : 2 + COPIES + 6] += 0.3
    image = torch.tensor([[[127, 128, 130], [129, 129, 128]], [[126, 129, 129], [0, 0, 0]]]).byte()
    known = torch.tensor([[True, True], [True, False]]).expand(count, -1, -1)
    texels = model.condition(torch.zeros(count, 1, 1), torch.ones(count))[1]
    canvas, generator = PartialImage(image.repeat(count, 1, 1, 1), known), torch.Generator()
    leaves = whole_leaves(model, count)
    drawn = texels.paint(leaves, 0 * leaves.tree + texel, canvas, generator.manual_seed(0), True)
    assert torch.equal(drawn[known], canvas.image[known])

    colours = list(itertools.product(range(122, 136), repeat=3))
    images = image.repeat(len(colours), 1, 1, 1)
    images[:, 1, 1] = torch.tensor(colours)
    joint = texels.observe(images, None).joint(whole_leaves(model, len(colours)))
    chances = dict(zip(colours, joint[:, texel].softmax(0).tolist(), strict=True))
    draws = [colour for colour in map(tuple, drawn[:, 1, 1].tolist()) if colour in chances]
    assert len(draws) > 0.9 * count
    assert_drawn_from(draws, chances)


def test_leaving_out_hopeless_places_changes_nothing(monkeypatch):
    model, image = shaken(canvas=[8, 12], grid=4), noise(3, 8, 12)
    found = {0: random_sprite(5, 8), 1: random_sprite(8, 4)}
    model.sprites.store(
        {k: sprite(0.99 * (s.share > 0), *s[1:3], 2 * s[3]) for k, s in found.items()}
    )
    texels = model.condition(torch.zeros(3, 1, 1), torch.ones(3))[1]
    planes = Planes.of(image, model.ground.log_prob(image), margin=2)

    def places():
        return sum(len(part.y) for part in texels.placing.hopeful(planes))

    pruned, few = texels.observe(image, None), places()
    monkeypatch.setattr("sprig.model.pictures.placing.HOPELESS", -1e9)
    whole = texels.observe(image, None)
    assert 0 < few < places()
    torch.testing.assert_close(pruned.by_symbol(), whole.by_symbol(), atol=1e-7, rtol=0)


@pytest.mark.parametrize("grid", [0, 4])
def test_the_fused_kernel_matches_the_reference(grid):
    model, image = shaken(canvas=[12, 20], grid=4), noise(2, 12, 20)
    model.sprites.store({0: random_sprite(9, 12), 1: random_sprite(1, 1), 2: random_sprite(12, 5)})
    visible = torch.rand(2, 12, 20) > 0.1
    flat, size = Planes.of(image, model.ground.log_prob(image), visible, 2)
    stamps = stamps_of(Sprite.unpack(model.sprites.packed), model.sprites.sizes, size, grid)
    with use_backend("reference"):
        exact = stamp_gains(flat.double(), stamps, size)
    torch.testing.assert_close(stamp_gains(flat, stamps, size).double(), exact, atol=1e-3, rtol=0)


@pytest.mark.parametrize(("width", "margin"), [(20, 2), (12, 0)])
def test_the_kernel_gives_up_only_what_is_hopeless(width, margin):
    model, image = shaken(canvas=[12, width], grid=4), noise(5, 12, width)
    image[1:, :, 9:], sizes = GREY, [(9, 12), (1, 1), (12, 5), (6, 6)]
    model.sprites = SpriteBank(4, 12)
    found = dict(enumerate(random_sprite(*size) for size in sizes))
    model.sprites.store({k: sprite(s.share**0.02, *s[1:3], 9 * s[3]) for k, s in found.items()})
    visible = torch.rand(5, 12, width) > 0.02
    flat, size = Planes.of(image, model.ground.log_prob(image), visible, margin)
    stamps = stamps_of(Sprite.unpack(model.sprites.packed), model.sprites.sizes, size, 4)
    with use_backend("reference"):
        exact = stamp_gains(flat.double(), stamps, size)
    dropped = 0
    for hopeless in exact[exact.isfinite()].quantile(torch.linspace(0, 1, 41).double()).tolist():
        gains = stamp_gains(flat, stamps, size, hopeless=hopeless).double()
        is_kept = gains.isfinite()
        assert (exact[~is_kept] < hopeless).all()
        torch.testing.assert_close(gains[is_kept], exact[is_kept], atol=2e-3, rtol=0)
        dropped += (exact.isfinite() & ~is_kept).sum()
    assert dropped > 500


def test_it_gives_the_same_on_the_other_backend_and_hides_what_is_hidden():
    model, image = shaken(canvas=8, grid=4), noise(2, 8, 8)
    model.sprites.store({1: random_sprite(4, 5)})
    model.prepare(image)
    assert torch.equal(model.ground.usual[:, 0], planes_of(image).amin(1))
    caption, visible = model.encode([""]), torch.ones(2, 8, 8, dtype=torch.bool)
    visible[:, 2:6, 3:] = False
    fused = model.log_marginal(image, *caption, visible=visible)
    with use_backend("reference" if DEVICE == "cpu" else "triton"):
        other = model.to(DEVICE).log_marginal(image * visible[..., None], *caption, visible=visible)
        assert model.sample_posterior(image, *caption, visible=visible)[0].shape == image.shape
    torch.testing.assert_close(other.cpu(), fused)
