"""The scores of `make bench-real`, on cases whose answers are known."""

from collections import Counter

import pytest

from benchmarks.real.scores import Thing, emoji_in, object_scores
from sprig.data.emoji import collages


def test_matches_are_one_to_one_and_kinds_are_scored_both_ways():
    boxes = [(20 * i, 0, 20 * i + 10, 10) for i in range(4)]
    true = [Thing(kind, box) for kind, box in zip("aaab", boxes, strict=True)]
    found = [Thing(kind, box) for kind, box in zip([1, 1, 2], boxes, strict=False)]
    found += [Thing(1, (1, 0, 11, 10)), Thing(3, (65, 0, 75, 10))]  # a second one, and a third off
    wanted = {"precision": 3 / 5, "recall": 3 / 4, "F1": 2 / 3, "purity": 1, "completeness": 2 / 3}
    assert object_scores([true, []], [found, []]) == pytest.approx(wanted)


def test_the_judge_of_samples_reads_the_generator_s_pictures():
    for collage in collages("val", 4):
        assert emoji_in(collage.image) == Counter(kind for kind, _ in collage.objects)
