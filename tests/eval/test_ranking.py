from random import Random
from types import SimpleNamespace

import pytest
import torch

from sprig.data.scenes.vocab import HELD_OUT
from sprig.eval.ranking import wins
from sprig.eval.scenes import first_scenes
from sprig.eval.scenes.ranking import near_miss_contests, near_misses, other_scene_contests

SCENES = first_scenes("test", 200, (64, 64))


class Scorer:
    """Stands in for a model whose log-likelihood is `score(caption is the image's own)`."""

    config, device = SimpleNamespace(canvas=(64, 64)), "cpu"

    def __init__(self, score):
        self.score = score
        self.own = {scene.image.tobytes(): scene.caption for scene in SCENES}

    def encode(self, captions):
        return captions, None

    def log_marginal(self, images, captions, _):
        own = [self.own[image.numpy().tobytes()] for image in images]
        return torch.tensor([self.score(a == b) for a, b in zip(own, captions, strict=True)])


def test_near_misses_change_one_word_and_stay_grammatical():
    for scene in (scene for scene in SCENES if not scene.record["partial"]):
        rivals = near_misses(scene.caption, Random(0))
        assert len(set(rivals)) == len(rivals) >= 3
        for rival in rivals:
            words = rival.split()
            changed = [b for a, b in zip(scene.caption.split(), words, strict=True) if a != b]
            assert len([word for word in changed if word not in ("a", "an")]) == 1
            assert " a orange" not in f" {rival}"
            assert all(words[i + 1][0] == "o" for i, word in enumerate(words) if word == "an")
            assert not any(" ".join(pair) in rival for pair in HELD_OUT)


def test_every_word_of_a_short_caption_is_changed():
    caption = "a small red circle above a large blue square"
    rivals = [rival.split() for rival in near_misses(caption, Random(0))]
    changed = {a for rival in rivals for a, b in zip(caption.split(), rival, strict=True) if a != b}
    assert changed == set(caption.split()) - {"a"}


@pytest.mark.parametrize("contests", [near_miss_contests, other_scene_contests])
@pytest.mark.parametrize(
    "score, won",
    [(float, 1), (lambda own: -float(own), 0), (lambda own: 0.0, 0), (lambda own: torch.nan, 0)],
    ids=["right", "wrong", "tied", "broken"],
)
def test_only_a_strictly_higher_likelihood_wins(contests, score, won):
    assert wins(contests(Scorer(score), 20)).value == won
