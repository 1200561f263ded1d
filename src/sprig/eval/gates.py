"""What each metric must reach, and the verdict on a score."""

import math
from dataclasses import dataclass
from typing import Any

from sprig.eval.score import Score


@dataclass(frozen=True)
class Gate:
    """With no `threshold` here or in the score, the metric is reported and not judged."""

    title: str
    threshold: float | None = None
    published: float | None = None
    at_most: bool = False


def verdict(gate: Gate, score: Score | None) -> dict[str, Any]:
    """One gate's entry in metrics.json. The status goes by the value, not by the interval."""
    threshold = gate.threshold if score is None or score.threshold is None else score.threshold
    entry: dict[str, Any] = {
        "title": gate.title,
        "value": None,
        "threshold": threshold,
        "direction": "at most" if gate.at_most else "at least",
        "interval": None,
        "n": score.n if score else 0,
    }
    if gate.published is not None:
        entry["published"] = gate.published
    if score is None:
        return entry | {"status": "SKIPPED", "reason": "no scene on this canvas can measure it"}
    if not math.isfinite(score.value):
        return entry | {"status": "FAIL", "reason": f"the model gave {score.value}"}
    entry |= {"value": score.value, "interval": score.interval and list(score.interval)}
    if score.details:
        entry["details"] = dict(score.details)
    if threshold is None:
        return entry | {"status": "SKIPPED", "reason": "the model card sets no threshold"}
    passed = score.value <= threshold if gate.at_most else score.value >= threshold
    return entry | {"status": "PASS" if passed else "FAIL"}
