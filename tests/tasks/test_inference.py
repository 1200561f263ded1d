import math
import weakref

import numpy as np
import pytest
import torch
from PIL import Image

from sprig import SprigError
from sprig.data.images import load_image
from sprig.errors import InputChanged
from sprig.tasks import scoring
from sprig.tasks.inpainting import inpaint
from sprig.tasks.parsing import draw_parses, parse, posterior, posterior_maps
from sprig.tasks.scoring import bits_map, rank_captions, score, score_stream
from tests.tasks.helpers import blocks, hole


def nats(model, image, caption, **options):
    batch = torch.tensor(np.array(image))[None]
    return model.log_marginal(batch, *model.encode([caption]), **options).item()


def test_scores_are_the_models_likelihoods_in_bits_per_subpixel(model):
    captions = ["a ring", "", "two red squares"]
    expected = {caption: nats(model, blocks(), caption) for caption in captions}
    ranked = rank_captions(model, blocks(), captions)
    assert [each.caption for each in ranked] == sorted(expected, key=expected.get, reverse=True)
    assert [each.rank for each in ranked] == [1, 2, 3]
    assert sum(each.probability for each in ranked) == pytest.approx(1)
    for each in ranked:
        assert each.bpd == pytest.approx(-expected[each.caption] / math.log(2) / (32 * 48 * 3))
    assert score(model, blocks()) == pytest.approx(next(s.bpd for s in ranked if not s.caption))


def test_a_stream_keeps_each_score_with_its_job_across_batches(v01, monkeypatch):
    monkeypatch.setattr(scoring, "BATCH", 4)
    jobs = [(i, blocks(i), [f"caption {j}" for j in range(1 + 2 * (i % 4))]) for i in range(7)]
    for (key, ranked), (index, image, captions) in zip(score_stream(v01, jobs), jobs, strict=True):
        expected = {caption: nats(v01, image, caption) for caption in captions}
        assert key == index
        assert {s.caption: s.log_likelihood for s in ranked} == pytest.approx(expected)


def test_a_stream_holds_no_more_than_a_batch(v01, monkeypatch):
    monkeypatch.setattr(scoring, "BATCH", 4)
    made = []

    def jobs():
        for index in range(40):
            loaded = load_image(blocks(index), (32, 48))
            made.append(weakref.ref(loaded.pixels))
            yield index, loaded, [""]

    held = [sum(ref() is not None for ref in made) for _ in score_stream(v01, jobs())]
    assert len(held) == 40
    assert max(held) <= 4


def test_the_bits_add_up_to_the_score(model):
    assert bits_map(model, blocks(), "a ring").mean() == pytest.approx(
        score(model, blocks(), "a ring")
    )


def test_resizing_is_reported_and_an_enlargement_is_undone_exactly(v01):
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (32, 48, 3), np.uint8))
    with pytest.warns(InputChanged, match="resized from 144×96 to 48×32"):
        assert parse(v01, noise.resize((144, 96), Image.Resampling.NEAREST)).image == noise


def test_no_draw_beats_the_best_parse(model):
    best, drawn = parse(model, blocks(), "a ring"), draw_parses(model, blocks(), "a ring", n=20)
    assert all(each.image == best.image == blocks() for each in drawn)
    assert max(each.tree.score for each in drawn) <= best.tree.score + 0.05
    assert best.tree.score <= nats(model, blocks(), "a ring") + 0.05


def test_posterior_maps_are_averages_over_the_trees_own_cuts_and_leaves(v01):
    trees = v01.sample(*v01.encode([""]), n=40)[1]
    chances = torch.zeros(v01.lattice.n_leaves, dtype=torch.float64)
    sides, area = np.zeros((4, 32, 48)), np.zeros((32, 48))
    for node in (node for tree in trees for node in tree.walk()):
        x0, y0, x1, y1 = node.rect
        if node.is_leaf:
            chances[v01.lattice.region_of(node.rect)] += 1 / 40
            area[y0:y1, x0:x1] += (x1 - x0) * (y1 - y0) / 40
        elif node.axis == "V":
            sides[[0, 1], y0:y1, [node.cut_px - 1, node.cut_px]] += 1 / 40
        else:
            sides[[2, 3], [node.cut_px - 1, node.cut_px], x0:x1] += 1 / 40
    maps = posterior_maps(v01.lattice, chances)
    assert maps.cuts == pytest.approx(sides.max(0))
    assert maps.leaf_area == pytest.approx(area)
    corner = [chance for rect, chance in maps.leaves.items() if rect[:2] == (0, 0)]
    assert maps.leaf_certainty[0, 0] == max(corner)


def test_the_posteriors_leaves_cover_each_pixel_once(model):
    leaves = posterior(model, blocks()).leaves
    cover = sum(chance * hole(rect) for rect, chance in leaves.items())
    assert cover == pytest.approx(np.ones((32, 48)), abs=1e-3)


def test_inpainting_keeps_the_visible_and_never_sees_the_hidden(model):
    mask, given = hole((5, 3, 30, 20)), np.array(blocks())
    scribbled = Image.fromarray(np.where(mask[..., None], 255 - given, given))
    done, again = (inpaint(model, image, mask, "a ring", n=3) for image in (blocks(), scribbled))
    assert (done.completions, done.visible_bpd) == (again.completions, again.visible_bpd)
    assert all((np.array(each.image) == given)[~mask].all() for each in done.completions)
    assert len({each.image.tobytes() for each in done.completions}) > 1
    expected = nats(model, blocks(), "a ring", visible=torch.tensor(~mask))
    assert done.visible_bpd == pytest.approx(-expected / math.log(2) / (3 * (~mask).sum()))
    assert done.method.startswith("exact" if model.exact_masking else "approximate")


def test_noise_changes_the_hidden_pixels_and_not_the_tree(model):
    mask = hole((5, 3, 30, 20))
    plain, noisy = (inpaint(model, blocks(), mask, noisy=x).completions[0] for x in (False, True))
    changed = (np.array(plain.image) != noisy.image).any(2)
    assert plain.tree == noisy.tree
    assert changed[mask].any()
    assert not changed[~mask].any()


def test_resizing_does_not_smear_the_hidden_into_the_visible(v01):
    mask, given = hole((41, 30, 60, 45), (80, 120)), np.array(blocks(size=(80, 120)))
    scribbled = np.where(mask[..., None], 255 - given, given)
    with pytest.warns(InputChanged):
        done, again = (inpaint(v01, Image.fromarray(x), mask) for x in (given, scribbled))
    assert done.completions == again.completions


def test_a_wholly_hidden_picture_has_no_bpd(model):
    assert inpaint(model, blocks(), np.ones((32, 48), bool)).visible_bpd is None


@pytest.mark.parametrize(
    ("mask", "message"),
    [
        (np.zeros((32, 48), bool), "hides nothing"),
        (np.ones((48, 32), bool), "32×48, not the shape of its 48×32"),
        (np.full((32, 48), 2.0), "from 0 to 1"),
    ],
)
def test_bad_masks_are_refused(v01, mask, message):
    with pytest.raises(SprigError, match=message):
        inpaint(v01, blocks(), mask)
