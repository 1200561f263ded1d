"""What each metric of the scene suite must reach."""

from collections.abc import Mapping
from typing import Any

from sprig.eval.gates import Gate, verdict
from sprig.eval.scenes.prompts import CATEGORIES
from sprig.eval.score import Scores

PUBLISHED_GATES = {
    "bpd_against_baseline": Gate(
        "bpd on tiers ≥ 1, 0.15 under the per-pixel mixture", published=2.66, at_most=True
    ),
    "caption_gain": Gate("caption gain Δc, in bpd", 0.05, 0.248),
    "right_caption_among_8": Gate("right caption wins among 8", published=0.25),
    "visible_cut_f1": Gate("visible-cut F1", 0.6, 0.765),
    "object_cell_recall_tier1": Gate("object-cell recall, tier 1", 0.70, 0.20),
    "object_cell_recall_tier2": Gate("object-cell recall, tier 2", 0.50, 0.22),
    "leaf_ari": Gate("leaf ARI", published=0.57),
    "attribute_control": Gate("attribute control", 0.80, 0.37),
    "size_attribute": Gate("the size pair alone", published=1.0),
    "relation_accuracy": Gate("relation accuracy", 0.70, 0.0),
    "held_out_combinations": Gate("held-out combinations, by the probe", 0.60, 0.01),
    "effective_symbols": Gate("S_eff, a quarter of the symbols", published=968),
    "alive_texels": Gate("share of texels alive", 0.50, 0.43),
}

STRICT_GATES = {name: Gate(kind.title, kind.threshold) for name, kind in CATEGORIES.items()} | {
    "near_miss_first": Gate("right caption first among near misses", 0.95),
    "f1_with_visible_cut": Gate("F1 on scenes with a visible cut", 0.70),
    "bpd": Gate("bpd on tiers ≥ 1", 0.15, at_most=True),
    "bpd_against_webp": Gate("bpd on tiers ≥ 1, under lossless WebP", at_most=True),
}

PARTS = {"gates": PUBLISHED_GATES, "strict": STRICT_GATES}


def verdicts(scores: Scores, *, measured_only: bool = False) -> dict[str, Mapping[str, Any]]:
    """The `gates` and `strict` parts of metrics.json."""
    return {
        part: {
            name: verdict(gate, scores.get(name))
            for name, gate in gates.items()
            if name in scores or not measured_only
        }
        for part, gates in PARTS.items()
    }
