"""A quick look at a model of scenes from Python: no classifier, baseline, controls or cache."""

from pathlib import Path
from typing import TYPE_CHECKING

from sprig.eval.batches import parse_images, unzip
from sprig.eval.likelihood import captioned_bpd
from sprig.eval.ranking import wins
from sprig.eval.scenes import first_scenes
from sprig.eval.scenes.parses import parse_scores
from sprig.eval.scenes.ranking import near_miss_contests
from sprig.eval.scenes.strict import failure_sheet, run_strict

if TYPE_CHECKING:
    from sprig.model.sprig import SprigModel


def scorecard(
    model: "SprigModel",
    prompts: int = 32,
    scenes: int = 24,
    seed: int = 0,
    failures: str | Path | None = None,
) -> dict[str, float]:
    """Every strict score and parse metric, from `prompts` samples per category.

    Each of `scenes` costs about ten likelihoods; with 0, only samples are judged. Failed samples,
    if there are any, are drawn to the file `failures`.
    """
    results = run_strict(model, n=prompts, seed=seed)
    values = {name: result.score for name, result in results.items()}
    if failures and (sheet := failure_sheet(results)):
        sheet.save(failures)
    if scenes:
        parsed = first_scenes("parse_eval", scenes, model.config.canvas)
        scores = parse_scores(parsed, parse_images(model, *unzip(parsed)))
        scores["near_miss_first"] = wins(near_miss_contests(model, scenes, seed))
        values |= {name: score.value for name, score in scores.items()}
        if busy := [s for s in first_scenes("test", scenes, model.config.canvas) if s.tier >= 1]:
            values["bpd"] = float(captioned_bpd(model, *unzip(busy)).mean())
    return values
