"""The suite for any dataset: likelihood beside codecs, use of captions, health and pictures."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from sprig.data.example import Example, captions_of
from sprig.data.settings import held_out_count
from sprig.data.store.reader import Dataset, Split
from sprig.errors import SprigError
from sprig.eval.batches import Canvas, parse_images, sample_rows, unzip
from sprig.eval.health import health_scores
from sprig.eval.likelihood import CODECS, UNIFORM_BPD, captioned_bpd, codec_bpd
from sprig.eval.origin import TrainingData
from sprig.eval.progress import announce
from sprig.eval.protocol import FULL, Findings, Sizes, quick_sizes, untrained
from sprig.eval.ranking import RIVALS, Contest, lost_contests, rank_captions, wins
from sprig.eval.report import SAMPLES_PER_PROMPT, SHOWN, Gallery, figure, least_likely, overlay
from sprig.eval.score import Floats, Score, Scores, mean
from sprig.grammar.tree import ParseNode

if TYPE_CHECKING:
    from sprig.model.sprig import SprigModel

TITLES = {
    "bpd": "bpd",
    "caption_gain": "caption gain Δc, in bpd",
    "right_caption_first": "right caption first among other images' captions",
    "effective_symbols": "effective number of nonterminals, S_eff",
    "alive_texels": "share of texels alive",
    "leaves": "leaves in a parse",
}
CONTROLS = {
    "untrained": "the same architecture with its initial weights, on the cases of a quick run",
    "wrong_captions": "this model, with another image's caption for each image",
    "chance": "uniform pixels, and a caption picked at random",
}
NO_RIVALS = (
    "skipped, as the captions are all empty",
    "skipped, as the captions are all alike",
    "skipped, as none of these images has a caption that sets it apart",
)
"""By the number of different captions."""
PICTURED = 12


@dataclass(frozen=True)
class Part:
    """Images of a split. `held_out` is None where it is not known what the model has seen."""

    split: Split
    positions: range
    held_out: bool | None
    about: str

    def spread(self, most: int) -> list[int]:
        return _spread(self.positions, most)

    def examples(self, most: int) -> list[Example]:
        return [self.split.example(position) for position in self.spread(most)]


@dataclass(frozen=True)
class Measurement:
    scores: Scores
    contests: list[Contest]
    parsed: list[tuple[Example, ParseNode]]


class DatasetSuite:
    """Captions go through the model's own encoder, so the dataset's may be another."""

    def __init__(self, folder: str | Path, canvas: Canvas, trained_on: TrainingData | None) -> None:
        self.folder, self.dataset = folder, Dataset(folder)
        if self.dataset.format.canvas != tuple(canvas):
            has, needs = ("{}×{}".format(*sides) for sides in (self.dataset.format.canvas, canvas))
            raise SprigError(f"{folder} has {has} images, but the model's canvas is {needs}")
        self.parts = _parts(self.dataset, trained_on)
        # The largest part that training did not see; among large ones, val comes before test.
        self.main = max(
            self.parts,
            key=lambda name: (
                self.parts[name].held_out is not False,
                min(len(self.parts[name].positions), FULL.scored),
                name == "val",
            ),
        )
        first = self.parts[self.main].examples(1)[0]
        self.holds_scenes = first.tier >= 0 and "tree" in first.record

    def run(self, model: "SprigModel", sizes: Sizes, seed: int) -> Findings:
        """On generated scenes it gives only likelihoods, as the scene suite has the rest."""
        announce("Measuring on the dataset")
        scored = {name: part.examples(sizes.scored) for name, part in self.parts.items()}
        bpd = {name: captioned_bpd(model, *unzip(examples)) for name, examples in scored.items()}
        rows = {
            name + suffix: row | {"held_out": part.held_out, "about": part.about}
            for name, part in self.parts.items()
            for suffix, row in _likelihood_rows(scored[name], bpd[name]).items()
        }
        metrics: dict[str, Any] = {"path": str(self.folder), "bpd": rows}
        worst = [least_likely(f"least likely images of {n}", scored[n], bpd[n]) for n in scored]
        about = f"{self.folder}: {self.parts[self.main].about}"
        if self.holds_scenes:
            return Findings({"dataset": metrics}, [], [], worst, about)

        examples, own = scored[self.main], bpd[self.main]
        pool = self._caption_pool(examples, sizes.scored)
        rng = Random(f"rivals {seed}")
        rivals = [_rivals(example, pool, rng) for example in examples]
        announce("  captions, parses and grammar health")
        measured = _measure(model, examples, own, rivals, sizes)
        controls = _controls(model, examples, own, rivals, sizes, measured.scores)
        reason = NO_RIVALS[min(len(pool), 2)]
        metrics |= {
            "split": self.main,
            "metrics": {
                name: {"title": title} | _entry(measured.scores.get(name), reason)
                for name, title in TITLES.items()
            },
            "controls": {
                name: {"description": CONTROLS[name]}
                | {"metrics": {key: score.entry() for key, score in scores.items()}}
                for name, scores in controls.items()
            },
        }
        worst.append(lost_contests("captions beaten by another image's", measured.contests))
        parses = [
            figure(
                [overlay(e.image, tree, model.find_objects(torch.tensor(e.image), tree))],
                e.caption,
                f"{len(tree.leaves())} leaves",
            )
            for e, tree in _spread(measured.parsed, PICTURED)
        ]
        return Findings(
            {"dataset": metrics},
            [_sample_gallery(model, examples, seed)],
            [Gallery(f"Viterbi parses of {self.main}", parses)],
            worst,
            about,
        )

    def _caption_pool(self, examples: Sequence[Example], most: int) -> list[str]:
        """The different captions of `examples`, and of every split if that gives too few."""
        pool = {_gist(example.caption): example.caption for example in examples}
        if len(pool) <= RIVALS + 1:
            for split in self.dataset.splits.values():
                for position in _spread(range(len(split)), most):
                    caption = captions_of(split.record(position, whole=False))[0]
                    pool.setdefault(_gist(caption), caption)
        return [caption for gist, caption in pool.items() if gist]


def _parts(dataset: Dataset, trained_on: TrainingData | None) -> dict[str, Part]:
    """Every split but the one for training, which is used only if there is no other."""
    own = trained_on if trained_on and trained_on.is_in(dataset) else None
    if len(dataset.splits) > 1:
        seen = "held out from training" if own else "which only a run on this dataset holds out"
        return {
            name: Part(split, range(len(split)), True if own else None, f"the {name} split, {seen}")
            for name, split in dataset.splits.items()
            if name != "train"
        }
    ((name, split),) = dataset.splits.items()
    every = range(len(split))
    if own is None:
        about = f"{name}, its only split: NOT held out if the model was trained on this dataset"
        return {name: Part(split, every, None, about)}
    about = f"the training images of {name}, NOT held out"
    if not own.validated:
        return {name: Part(split, every, False, about)}
    last = held_out_count(len(split))
    tail = Part(split, every[-last:], True, f"the last {last} of {name}, held out from training")
    parts = {name: Part(split, every[:-last], False, about), f"{name}_held_out": tail}
    return {name: part for name, part in parts.items() if part.positions}


def _spread[T](items: Sequence[T], most: int) -> list[T]:
    """Up to `most`, evenly spaced, since a dataset is often sorted by its subject."""
    places = np.linspace(0, len(items) - 1, min(most, len(items))).round().astype(int)
    return [items[place] for place in places.tolist()]


def _likelihood_rows(examples: Sequence[Example], bpd: Floats) -> dict[str, dict[str, Any]]:
    """By the suffix of their names: all the images, and those that are busy scenes."""
    codecs = {codec: codec_bpd(unzip(examples)[0], codec) for codec in CODECS}
    busy = np.flatnonzero([example.tier >= 1 for example in examples])
    return {
        suffix: mean(bpd[kept], (0, np.inf)).entry()
        | {codec: float(cost[kept].mean()) for codec, cost in codecs.items()}
        | {"uniform": UNIFORM_BPD}
        for suffix, kept in (("", np.arange(len(bpd))), ("_tiers_1_up", busy))
        if len(kept)
    }


def _gist(caption: str) -> str:
    """Captions that differ only in case, spacing or a full stop say the same."""
    return " ".join(caption.casefold().split()).rstrip(". ")


def _rivals(example: Example, pool: Sequence[str], rng: Random) -> list[str]:
    """Captions that are none of the image's own. An image with no caption has no rivals."""
    if not _gist(example.caption):
        return []
    own = set(map(_gist, captions_of(example.record)))
    drawn = rng.sample(pool, min(len(pool), RIVALS + len(own)))
    return [caption for caption in drawn if _gist(caption) not in own][:RIVALS]


def _ranked(rivals: Sequence[Sequence[str]]) -> list[int]:
    return [at for at, others in enumerate(rivals) if others]


def _measure(
    model: "SprigModel",
    examples: Sequence[Example],
    bpd: Floats,
    rivals: Sequence[Sequence[str]],
    sizes: Sizes,
) -> Measurement:
    scores, contests = {"bpd": mean(bpd, (0, np.inf))}, []
    if ranked := _ranked(rivals):
        images = [examples[at].image for at in ranked]
        blind = captioned_bpd(model, images, [""] * len(images), "with no caption")
        scores["caption_gain"] = mean(blind - bpd[ranked])
        few = _spread(ranked, sizes.near_miss)
        contests = rank_captions(model, [examples[at] for at in few], [rivals[at] for at in few])
        scores["right_caption_first"] = wins(contests)
    used = _spread(examples, sizes.usage)
    scores |= health_scores(model, *unzip(used))
    trees = parse_images(model, *unzip(used))
    scores["leaves"] = mean([len(tree.leaves()) for tree in trees], (1, np.inf))
    return Measurement(scores, contests, list(zip(used, trees, strict=True)))


def _controls(
    model: "SprigModel",
    examples: Sequence[Example],
    bpd: Floats,
    rivals: Sequence[Sequence[str]],
    sizes: Sizes,
    scores: Scores,
) -> dict[str, Scores]:
    announce("  controls")
    blank, few = untrained(model), sizes.at_most(quick_sizes(model))
    some, their_rivals = _spread(examples, few.scored), _spread(rivals, few.scored)
    blank_bpd = captioned_bpd(blank, *unzip(some))
    controls = {"untrained": _measure(blank, some, blank_bpd, their_rivals, few).scores}
    chance = {"bpd": Score(UNIFORM_BPD, None, len(examples))}
    if ranked := _ranked(rivals):
        images = [examples[at].image for at in ranked]
        wrong = captioned_bpd(model, images, [rivals[at][0] for at in ranked], "wrong captions")
        # blind − wrong = (blind − right) − (wrong − right), over the same images
        gain = scores["caption_gain"].value - float((wrong - bpd[ranked]).mean())
        controls["wrong_captions"] = {"caption_gain": Score(gain, None, len(ranked))}
        odds = [1 / (1 + len(rivals[at])) for at in _spread(ranked, sizes.near_miss)]
        chance["right_caption_first"] = replace(mean(odds), interval=None)
    return controls | {"chance": chance}


def _entry(score: Score | None, reason: str) -> dict[str, Any]:
    return score.entry() if score else {"value": None, "interval": None, "n": 0, "reason": reason}


def _sample_gallery(model: "SprigModel", examples: Sequence[Example], seed: int) -> Gallery:
    different = list({_gist(example.caption): example for example in examples}.values())
    shown = _spread(different, PICTURED) if len(different) > 1 else _spread(examples, SHOWN)
    rows = sample_rows(model, unzip(shown)[1], SAMPLES_PER_PROMPT, seed)
    figures = [figure([e.image, *row], e.caption) for e, row in zip(shown, rows, strict=True)]
    note = f"A real image, then {SAMPLES_PER_PROMPT} samples for its caption."
    return Gallery("the dataset's captions", figures, note)
