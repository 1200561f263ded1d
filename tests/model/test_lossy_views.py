"""The binding model's views of lossy pictures sum to one, and the shipped ones do their job."""

import math
from random import Random

import numpy as np
import pytest
import torch
from PIL import Image

from benchmarks.lossy import COPIES, crops, found_in, on_copies
from sprig import SprigError, load_sprig
from sprig.data.emoji import PHOTOGRAPHS, photograph
from sprig.data.lossy_copies import lossy_copy
from sprig.data.scenes import make_scene
from sprig.eval.likelihood import captioned_bpd, codec_bpd
from sprig.grammar.base import Nodes
from sprig.kernels import use_backend
from sprig.model.bind import views
from sprig.model.bind.lossy import COVERS
from sprig.model.bind.model import BindObjective
from sprig.model.build import build_model
from sprig.model.pictures.context import less_green, planes_of
from sprig.tasks import editing, objects, parsing
from sprig.tasks.tree_files import model_id
from tests.model.few_colours import CAPTION, SMALL

CANVAS = 6, 8


def shaken():
    torch.manual_seed(0)
    sizes = {"canvas": CANVAS, "grid": 2, "leaf": 6, "patterns": 3, "inks": 23, "lossy": True}
    model = build_model(SMALL | sizes).requires_grad_(False)
    for name, parameter in model.named_parameters():
        parameter += (0.02 if name.startswith("lossy") else 0.5) * torch.randn_like(parameter)
    model.figures.stencils.places[:] = torch.rand_like(model.figures.stencils.places).round()
    model.figures.inks.colours *= 0.2
    return model


def noise(count):
    return (128 + 12 * torch.randn(count, *CANVAS, 3)).to(torch.uint8)


def read(model, images):
    """Every pixel of each image."""
    pixels, area = torch.arange(images[..., 0].numel()), math.prod(CANVAS)
    return model.lossy(planes_of(images), pixels // area, pixels % area)


@pytest.fixture(scope="module")
def shipped():
    return load_sprig()


@pytest.mark.parametrize("place", [1, 19, 47])
@pytest.mark.parametrize("channel", range(3))
def test_each_subpixel_sums_to_one_given_those_before_it(place, channel):
    """With the chain rule, this is normalisation over all 8-bit pictures, at any weights."""
    model, images = shaken(), noise(1).repeat(256, 1, 1, 1)
    images[:, 2, 2] = torch.tensor([0, 255, 3])  # so that the tails have mass next to it
    images.flatten(1, 2)[:, place, [1, 0, 2][channel]] = torch.arange(256).byte()
    pixels = read(model, images)
    covered = model.lossy.covered(pixels, flat := model.lossy.flat(pixels))
    fill = less_green(torch.tensor([250.0, 20.0, 90.0]))[:, None].expand(
        len(images[..., 0].flatten()), -1, -1
    )
    assert (covered.log_prob(fill)[..., 0] <= covered.ceiling() + 1e-5).all()
    chances = [pixels.smooth.exp()[:, None], flat.exp()[:, None], covered.chances(fill)[..., 0]]
    # [texels, levels, subpixels in the order of drawing]
    chances = torch.cat(chances, 1).unflatten(2, (256, -1)).permute(1, 2, 3, 0).flatten(2).double()
    nth = 3 * place + channel
    torch.testing.assert_close(
        chances[..., nth].sum(1), torch.ones(2 + COVERS).double(), atol=1e-4, rtol=0
    )
    torch.testing.assert_close(
        chances[..., :nth], chances[:, :1, :nth].expand(-1, 256, -1), atol=1e-6, rtol=1e-4
    )


@pytest.mark.parametrize("backend", ["cpu", "reference"])
def test_a_figure_is_the_sum_over_its_placements(backend, monkeypatch):
    """Against the definition in float64, pixel by pixel. 69 fills are more than one panel."""
    monkeypatch.setattr(views, "HOPELESS", -math.inf)
    model, image, visible = shaken(), noise(1) // 2, torch.rand(1, *CANVAS) > 0.1
    image[0, 2, 7, 0] += 100  # it strays, so the one below it is uniform
    visible[0, 0, 0] = visible[0, 2:4, 7] = True
    leaves = Nodes(*torch.tensor([[0, 0, model.lattice.region_of((2, 0, 8, 6)), 1]]).T)
    with use_backend(backend):
        _, _, texels, evidence = next(model.observe(image, *CAPTION, visible))
        found = evidence._weighed.evidence[views.COPY].joint(leaves) - texels.prior(leaves)

    pixels, figures = read(model.double(), evidence.observed.image), model.figures
    covered = model.lossy.covered(pixels, flat := model.lossy.flat(pixels))
    flat = flat.sum(0) * visible.flatten()
    y, x = torch.cartesian_prod(torch.arange(1, 5), torch.arange(3, 7)).T
    inner, placements = y * CANVAS[1] + x, figures.stencils.rough_placements
    rim = flat.view(CANVAS)[:, 2:].sum() - flat[inner].sum()
    rim += -24 * math.log(2) - flat.view(CANVAS)[3, 7]
    for stencil, pattern, ink in [(0, 0, 0), (1, 1, 7), (1, 2, 22)]:
        shade = figures.inks.shades[figures.patterns[pattern].long()].repeat(3, 4).flatten()
        red, green, blue = 127.5 * (figures.inks.colours[ink] + 1)
        fill = shade[:, None] * torch.stack([green, red - green, blue - green])
        by_cover = torch.cat(
            [flat[None], covered.log_prob(fill[..., None])[..., 0] * visible.flatten()]
        )
        own = placements.stencil == stencil
        cover = (placements.levels[own].long() // 2).clamp(min=0)  # levels 2 and 3 are the first
        scores = by_cover[cover, inner].sum(1) + placements.log_prior[own]
        assert own.sum() > 1 and placements.log_prior[own].exp().sum() == pytest.approx(1)
        texel = 2 + (stencil * 3 + pattern) * 23 + ink
        assert abs(found[0, texel] - rim - scores.logsumexp(0)) < 2e-3


@pytest.mark.parametrize("count", [1, 15, 600])
def test_the_fused_ground_matches_float64(count):
    model, images = shaken(), noise(3)
    images[0, :2], images[1, :, :3] = 255, 0
    model.lossy.ground.usual.random_(100, 156)
    where = planes_of(images), torch.randint(3, (count,)), torch.randint(48, (count,))
    with use_backend("cpu"):
        fused = model.lossy(*where)
    exact = model.double().lossy(*where)
    for ours, theirs in zip(
        (*fused.context, fused.smooth), (*exact.context, exact.smooth), strict=True
    ):
        torch.testing.assert_close(ours.double(), theirs, atol=2e-4, rtol=1e-4)


def pictures(shipped):
    """A scene, a copy of another, and a photograph."""
    copy = lossy_copy(make_scene(0, 1, tier=2).image, Random(0))
    (photo,) = crops(shipped, [photograph(PHOTOGRAPHS["val"][0])], 3, 1)
    return torch.tensor(np.stack([make_scene(0, 0, tier=1).image, copy, photo]))


def test_each_picture_takes_its_own_view_and_leaving_out_changes_nothing(shipped, monkeypatch):
    images, caption = pictures(shipped), shipped.encode(["a red circle"])
    together, trees = shipped.log_marginal(images, *caption), shipped.map_parse(images, *caption)
    evidence = next(shipped.observe(images, *caption))[3]
    assert evidence._weighed.likeliest.tolist() == [views.EXACT, views.COPY, views.PHOTOGRAPH]
    # So a scene costs no more time than it must.
    assert evidence._ceiling(together.double())[0] < together[0]
    for image, total, tree in zip(images, together, trees, strict=True):
        assert abs(shipped.log_marginal(image[None], *caption) - total) < 0.02
        assert total - 60 < tree.score <= total + 0.02
    assert {leaf.texel for leaf in trees[2].leaves()} == {1}

    ceiling = evidence._ceiling(torch.full((3,), -math.inf).double())
    monkeypatch.setattr(views, "HOPELESS", -math.inf)
    monkeypatch.setattr(views.ViewsEvidence, "_ceiling", lambda *_: torch.zeros(3))
    _, grammar, _, whole = next(shipped.observe(images, *caption))
    torch.testing.assert_close(whole.log_z(grammar)(None).float(), together)
    for view in whole._weighed.evidence[views.COPY :]:
        assert (view.log_z(grammar)(None) - views.LOG_SHARE < ceiling).all()
    swept = views.Evidence.log_z(whole, grammar)(None)
    torch.testing.assert_close(swept.float(), together, atol=0.02, rtol=0)


@pytest.mark.parametrize("copy", ["JPEG, quality 75", "200 px, then JPEG 75"])
def test_objects_are_found_in_copies_of_scenes(shipped, copy):
    scenes = [make_scene(3, index) for index in range(16)]
    _, _, f1, colour, _ = map(float, on_copies(shipped, scenes, COPIES[copy]))
    assert f1 >= 0.9 and colour >= 0.85


def test_photographs_are_cheap_and_hold_no_figures(shipped):
    images = crops(shipped, list(map(photograph, PHOTOGRAPHS["val"])), 2, 6)
    assert (captioned_bpd(shipped, images, [""] * 6) < 0.9 * codec_bpd(images, "webp")).all()
    assert not any(found_in(shipped, images))


def test_an_object_of_a_jpeg_can_be_replaced(shipped):
    scene = make_scene(3, 0, tier=1)
    before = parsing.parse(shipped, COPIES["JPEG, quality 95"](Image.fromarray(scene.image)))
    old, kept = objects.objects(shipped, before)
    (after,) = editing.replace(shipped, before, old.leaf, "a large purple ring")
    assert {each.name for each in objects.objects(shipped, after)} == {
        kept.name,
        "large purple ring",
    }


def test_tree_files_of_the_release_without_these_views_still_fit(shipped):
    assert model_id(shipped) == "bind:271aaa31"


def steps(model, batch, count, rate):
    optimizer, found = torch.optim.Adam(model.parameters(), rate), []
    for _ in range(count):
        optimizer.zero_grad()
        loss, metrics = model.loss(batch)
        loss.backward()
        optimizer.step()
        found.append(metrics)
    return found


def test_the_likelihood_adapts_the_network_to_a_photograph():
    model = load_sprig().requires_grad_()
    emb, emb_len = model.encode([""])
    first, *_, last = steps(
        model, {"image": pictures(model)[2:], "emb": emb, "emb_len": emb_len}, 4, 3e-4
    )
    assert last["nll"] < first["nll"] - 0.003


def test_the_views_learn_alone_from_photographs_and_scenes():
    model = load_sprig()
    torch.manual_seed(0)
    model.lossy, model.objective = views.Lossy((64, 64)), BindObjective(lossy=True)
    batch = {"image": pictures(load_sprig())[::2], "tier": torch.tensor([1, -1])}
    first, *_, last = steps(model, batch, 12, 2e-3)
    assert all(last[name] < first[name] for name in ("smooth", "flat", "figure"))
    with pytest.raises(SprigError, match="both photographs and scenes"):
        model.loss({"image": batch["image"]})
    with pytest.raises(SprigError, match="all else `frozen`"):
        model.requires_grad_().loss(batch)
