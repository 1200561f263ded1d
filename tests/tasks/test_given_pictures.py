"""Every form of a picture means the same picture."""

import numpy as np
import pytest
import torch

from sprig.errors import InputChanged, SprigError
from sprig.tasks.editing import redraw
from sprig.tasks.inpainting import inpaint
from sprig.tasks.parsing import parse
from sprig.tasks.scoring import score
from tests.tasks.helpers import blocks, hole


def forms(image, folder):
    image.save(folder / "a.png")
    array = np.array(image)
    first = torch.tensor(array).permute(2, 0, 1)
    yield from (folder / "a.png", str(folder / "a.png"), image, array, array[None])
    yield from (first, first[None], (first / 255).requires_grad_(), first.numpy() / 255)
    yield from ((first / 255).half(), first.long(), (257 * array.astype(int)).astype(">u2"))
    yield from (np.array(image.convert("RGBA")), array[..., ::-1].copy()[..., ::-1])


def test_tasks_and_methods_take_every_form(model, tmp_path):
    captions = model.encode(["a ring"])
    nats = model.log_marginal(torch.tensor(np.array(blocks()))[None], *captions)
    for form in forms(blocks(), tmp_path):
        assert parse(model, form).image == blocks()
        assert model.log_marginal(form, *captions) == nats


def test_grey_and_transparent_arrays_are_read_as_files_are(v01):
    grey = blocks().convert("L")
    for form in (np.array(grey), torch.tensor(np.array(grey))[None] / 255):
        assert parse(v01, form).image == grey.convert("RGB")
    assert np.min(parse(v01, torch.zeros(4, 32, 48)).image) == 255


def test_a_models_own_samples_are_scored(model):
    drawn = images, _ = model.sample(*model.encode(["a ring"]), 0, 0, 3)
    each = [score(model, image) for image in images]
    assert score(model, drawn) == score(model, images) == pytest.approx(each, rel=1e-5)
    assert score(model, images[:1]) == each[0] and score(model, [images[0]]) == each[:1]
    with pytest.raises(SprigError, match="one picture, and was given 3"):
        parse(model, images)


def test_edits_and_masks_take_tensors(v01):
    first, mask = torch.tensor(np.array(blocks())).permute(2, 0, 1), hole((8, 8, 24, 24))
    region = 0, 0, 24, 32
    assert redraw(v01, first, region) == redraw(v01, parse(v01, blocks()), region)
    for form in (torch.tensor(mask)[None].float(), 255 * mask.astype(np.uint8)):
        assert np.array_equal(inpaint(v01, first, form).hidden, mask)


def test_a_change_of_size_is_never_silent(v01):
    large = blocks(size=(64, 96))
    with pytest.warns(InputChanged, match="resized from 96×64"):
        score(v01, np.array(large))
    with pytest.warns(InputChanged, match="resized from 96×64"):
        assert len(v01.log_marginal([large, blocks()], *v01.encode([""]))) == 2


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (torch.full((3, 32, 48), 200.0), "from 0 to 1"),
        (torch.full((3, 32, 48), torch.nan), "from 0 to 1"),
        (np.full((32, 48, 3), 256), "from 0 to 255"),
        (np.zeros((5, 32, 48)), "1, 3 or 4 channels"),
        (np.array([["a"]]), "must be numbers"),
        ([], "an empty list"),
        (b"a.png", "not bytes"),
        (None, "not NoneType"),
    ],
)
def test_what_is_no_picture_is_refused(v01, given, cause):
    with pytest.raises(SprigError, match=cause):
        score(v01, given)


def test_the_gradient_in_the_caption_matches_a_finite_difference(model):
    emb, emb_len = model.encode(["a ring"])
    emb, image = emb.float().requires_grad_(), model.sample(emb, emb_len)[0]
    (slope,) = torch.autograd.grad(model.log_marginal(image, emb, emb_len).sum(), emb)
    step = 0.05 * slope / slope.square().sum()
    up, down = (model.log_marginal(image, emb.detach() + s, emb_len) for s in (step, -step))
    assert (up - down).item() == pytest.approx(0.1, rel=0.1)
