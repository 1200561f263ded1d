import numpy as np
import pytest
import torch

from sprig import SprigError, sample
from sprig.errors import InputChanged
from sprig.tasks.sampling import sample_many
from sprig.tasks.scoring import score
from tests.tasks.helpers import layout


def test_a_seed_fixes_the_picture(model):
    first, again, other = (sample(model, "a red circle", seed) for seed in (3, 3, 4))
    assert (first.mode, first.size) == ("RGB", (48, 32))
    assert first == again != other


def test_a_prompts_samples_do_not_depend_on_the_other_prompts(model):
    together = sample_many(model, ["a much longer prompt than that", "a ring"], n=3)
    assert together[3:] == sample_many(model, "a ring", n=3)


def test_the_material_seed_leaves_the_layouts_alone(model):
    plain, recoloured = (sample_many(model, "a ring", 4, 1, material_seed=m) for m in (1, 2))
    assert [layout(s.tree) for s in plain] == [layout(s.tree) for s in recoloured]
    assert [s.image for s in plain] != [s.image for s in recoloured]
    moved = sample_many(model, "a ring", 4, 2, material_seed=1)
    assert [layout(s.tree) for s in plain] != [layout(s.tree) for s in moved]


def test_best_of_keeps_the_largest_caption_gain_of_each_group(model):
    candidates = sample_many(model, "a ring", n=12, seed=5)
    gains = [score(model, c.image) - score(model, c.image, "a ring") for c in candidates]
    best = np.reshape(gains, (3, 4)).argmax(1) + np.arange(0, 12, 4)
    assert sample_many(model, "a ring", 3, 5, best_of=4) == [candidates[i] for i in best]


def test_the_joint_ranking_is_the_models_own(model):
    expected = model.sample_bestof(*model.encode(["a ring"]), 4, 5)[0][0]
    best = sample_many(model, "a ring", 1, 5, best_of=4, ranking="joint")[0]
    assert torch.equal(torch.tensor(np.array(best.image)), expected)


def test_only_a_caption_that_loses_words_is_reported(v01, recwarn):
    sample(v01, "word " * 11)
    assert not recwarn
    with pytest.warns(InputChanged, match="cut at 12 tokens"):
        sample(v01, "word " * 12)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n": 0}, "n must be"),
        ({"n": 200, "best_of": 200}, "40,000 draws"),
        ({"seed": -1}, "seed must be"),
        ({"ranking": "size"}, "caption or joint"),
        ({"prompts": "caf\udce9"}, "is not (Unicode )?text"),
        ({"prompts": [None]}, "is not (Unicode )?text"),
    ],
)
def test_bad_requests_are_refused(v01, options, message):
    with pytest.raises(SprigError, match=message):
        sample_many(v01, **{"prompts": "a ring"} | options)
