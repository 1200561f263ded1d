"""What each metric of the scene suite must reach, and the verdict on a score."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sprig.eval.likelihood import UNIFORM_BPD
from sprig.eval.scenes.prompts import CATEGORIES
from sprig.eval.score import Score, Scores

ABOVE_CHANCE = 1 / 3
"""What the interval of `near_miss_first` must clear. With three rivals, the fewest, chance is ¼."""


@dataclass(frozen=True)
class Gate:
    """With no `threshold` here or in the score, the metric is reported and not judged.

    Texels that are merely fitted to the images compress scenes and find their edges, with no
    training step. So a gate on that `needs_captions`: the model must show that it reads them.
    """

    title: str
    threshold: float | None = None
    published: float | None = None
    at_most: bool = False
    needs_captions: bool = False


PUBLISHED_GATES = {
    "bpd_against_baseline": Gate(
        "bpd on tiers ≥ 1, 0.15 under the per-pixel mixture", published=2.66, at_most=True
    ),
    "caption_gain": Gate("caption gain Δc, in bpd", 0.05, 0.248),
    "right_caption_among_8": Gate("right caption wins among 8", published=0.25),
    "visible_cut_f1": Gate("visible-cut F1", 0.6, 0.765, needs_captions=True),
    "object_cell_recall_tier1": Gate("object-cell recall, tier 1", 0.70, 0.20),
    "object_cell_recall_tier2": Gate("object-cell recall, tier 2", 0.50, 0.22),
    "leaf_ari": Gate("leaf ARI", published=0.57),
    "attribute_control": Gate("attribute control", 0.80, 0.37),
    "size_attribute": Gate("the size pair alone", published=1.0),
    "relation_accuracy": Gate("relation accuracy", 0.70, 0.0),
    "held_out_combinations": Gate("held-out combinations, by the classifier", 0.60, 0.01),
    "effective_symbols": Gate("S_eff, a quarter of the symbols", published=968),
    "alive_texels": Gate("share of texels alive", 0.50, 0.43),
}

STRICT_GATES = {name: Gate(kind.title, kind.threshold) for name, kind in CATEGORIES.items()} | {
    "near_miss_first": Gate("right caption first among near misses", 0.95),
    "f1_with_visible_cut": Gate("F1 on scenes with a visible cut", 0.95, needs_captions=True),
    "bpd": Gate("bpd on tiers ≥ 1", 0.15, at_most=True, needs_captions=True),
    "bpd_against_webp": Gate(
        "bpd on tiers ≥ 1, under lossless WebP", at_most=True, needs_captions=True
    ),
}

PARTS = {"gates": PUBLISHED_GATES, "strict": STRICT_GATES}


def verdict(gate: Gate, score: Score | None, barred: str | None = None) -> dict[str, Any]:
    """One gate's entry in metrics.json. `barred` is why it must fail whatever the value."""
    threshold = gate.threshold if score is None or score.threshold is None else score.threshold
    entry: dict[str, Any] = {
        "title": gate.title,
        "value": None,
        "threshold": threshold,
        "direction": "at most" if gate.at_most else "at least",
        "interval": None,
        "n": 0,
    }
    if gate.published is not None:
        entry["published"] = gate.published
    if score is None:
        return entry | {"status": "SKIPPED", "reason": "no scene on this canvas can measure it"}
    entry |= score.entry()
    if entry["value"] is None:
        return entry | {"status": "FAIL"}
    if threshold is None:
        return entry | {"status": "SKIPPED", "reason": "no threshold was published"}
    passed = score.value <= threshold if gate.at_most else score.value >= threshold
    if passed and barred:
        return entry | {"status": "FAIL", "reason": barred}
    return entry | {"status": "PASS" if passed else "FAIL"}


def verdicts(scores: Scores, *, measured_only: bool = False) -> dict[str, Mapping[str, Any]]:
    """The `gates` and `strict` parts of metrics.json."""
    return {
        part: {
            name: verdict(gate, scores.get(name), _barred(gate, scores))
            for name, gate in gates.items()
            if name in scores or not measured_only
        }
        for part, gates in PARTS.items()
    }


def _barred(gate: Gate, scores: Scores) -> str | None:
    """Controls that have no likelihood are judged by their values alone."""
    for name in ("bpd_all_tiers", "bpd"):
        if name in scores and not scores[name].value <= UNIFORM_BPD:
            return f"the model is worse than uniform pixels: {scores[name].value:.2f} bpd"
    ranking = scores.get("near_miss_first")
    if gate.needs_captions and ranking and ranking.interval and ranking.interval[0] <= ABOVE_CHANCE:
        return "the model does not tell captions from near misses clearly above chance"
    return None
