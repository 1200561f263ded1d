"""Captions in many wordings, and the word vectors that they are read with."""

import re
from random import Random

import numpy as np
import pytest

from benchmarks.wording import frame_digests
from sprig.data.scenes import make_scene, vocab
from sprig.data.scenes.paraphrase import captions
from sprig.data.scenes.paraphrase.frames import digest, digests_of, frame_of, held_out_digests
from sprig.data.scenes.paraphrase.meanings import meaning_of, varied
from sprig.data.settings import Paraphrases
from sprig.data.sources import Paraphrased
from sprig.encoder import get_encoder
from sprig.eval.scenes.judge.verdict import find_fault
from sprig.eval.scenes.prompts import Request
from sprig.model.reading import Cause
from sprig.words import split_words


@pytest.fixture(scope="module")
def scenes():
    return [varied(make_scene(0, index), Random(index)) for index in range(300)]


def test_what_a_caption_means_is_true_of_its_picture(scenes):
    rng, faults = Random(0), []
    for scene in scenes[:60]:
        meaning = meaning_of(scene, rng)
        objects = [
            {key: value for key, value in vars(group).items() if key != "count"}
            | {"shape": None if group.shape == "shape" else group.shape}
            for group in meaning.groups
            for _ in range(group.count)
        ]
        relation = meaning.relation if len(objects) == 2 else None
        request = Request("", objects, meaning.background, relation, meaning.frame)
        faults.append(find_fault(scene.image, request))
    assert faults.count(None) >= 59, faults


def test_held_out_pairs_are_in_no_picture_and_no_caption(scenes):
    pairs = {(obj["color"], obj["shape"]) for scene in scenes for obj in scene.objects}
    assert len(pairs) == 60 and not pairs & set(vocab.HELD_OUT)
    writer, rng = captions.Paraphraser(), Random(0)
    texts = [writer.caption(scene, rng, 0.3)[0].lower() for scene in 10 * scenes]
    named = re.compile("|".join(rf"\b{color}\W?{shape}" for color, shape in vocab.HELD_OUT))
    assert list(filter(named.search, texts)) == []


def test_a_frame_keeps_a_sentence_but_not_its_objects():
    assert frame_of("Draw me 2 crimson dots, OK?") == "draw me NUMBER COLOR SHAPE , ok"
    assert frame_of("an orange hoop") == frame_of("A blue STAR.")
    assert digests_of(["an orange hoop", "a ring, ta"]) == [digest("a SHAPE , ta")]


def test_the_frames_of_every_prompt_set_are_held_out():
    assert held_out_digests() == set(frame_digests()), "run benchmarks.wording --hold-out"


def test_a_held_out_frame_is_never_written(scenes, monkeypatch):
    def frames():
        writer = captions.Paraphraser()
        return [frame_of(writer.caption(scene, Random(0))[0]) for scene in scenes[:20]]

    usual = frozenset(frames())
    monkeypatch.setattr(captions, "held_out_digests", lambda: set(map(digest, usual)))
    assert not usual & set(frames())


def test_a_draw_depends_on_its_place_alone():
    def source():
        return Paraphrased(Paraphrases(scenes=12, undrawable=0.5), 0, (64, 64), ["zither"])

    first, places = source(), [(slot % 4, slot // 4, slot) for slot in range(200)]
    drawn = [first.draw(*place) for place in places]
    assert {example.refusal for example in drawn} >= set(Cause) - {Cause.NESTING}
    assert len({example.caption for example in drawn}) > 190
    again = source().draw(*places[-1])
    assert again.caption == drawn[-1].caption and np.array_equal(again.image, drawn[-1].image)


def test_words_and_signs():
    assert split_words("It’s 3x RED_dots!!!\nok") == [
        "it's",
        "3",
        "x",
        "red",
        "dots",
        "!",
        "\n",
        "ok",
    ]


def test_word_vectors_ignore_case_and_keep_synonyms_and_typos_near():
    encoder = get_encoder("words:sentence-transformers/all-MiniLM-L6-v2", 8)
    upper, lower, empty = encoder.arrays(["A RED Circle", "a red circle", ""])
    assert np.array_equal(upper, lower) and upper.shape == (4, 512) and empty.shape == (1, 512)
    known, given = encoder.arrays(["red triangle small blue", "crimson traingle tiny navy"])
    assert (given[:4].astype(float) @ known[:4].T).argmax(1).tolist() == [0, 1, 2, 3]
    assert encoder.truncated(["a " * 7, "a " * 8]) == [False, True]
