"""Takes every measurement of one model on generated scenes."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from sprig.data.scenes import Scene
from sprig.eval.batches import Canvas, parse_images, unzip
from sprig.eval.health import health_scores
from sprig.eval.likelihood import captioned_bpd, codec_bpd
from sprig.eval.progress import announce
from sprig.eval.protocol import Sizes
from sprig.eval.ranking import Contest, wins
from sprig.eval.scenes import first_scenes
from sprig.eval.scenes.parses import parse_scores
from sprig.eval.scenes.published.baseline import baseline_bpd
from sprig.eval.scenes.published.classifier import load_classifier
from sprig.eval.scenes.published.control import control_scores
from sprig.eval.scenes.ranking import near_miss_contests, other_scene_contests
from sprig.eval.scenes.strict import CategoryResult, Painter, judge_categories, model_painter
from sprig.eval.score import Floats, Scores, mean, share
from sprig.grammar.tree import ParseNode

if TYPE_CHECKING:
    from sprig.model.sprig import SprigModel

BASELINE_MARGIN = 0.15


@dataclass(frozen=True)
class Measurement:
    """The scores, and the cases behind them."""

    scores: Scores
    samples: dict[str, CategoryResult]
    scored: list[Scene]
    bpd: Floats
    parsed: list[tuple[Scene, ParseNode]]
    contests: list[Contest]


def measure_model(model: "SprigModel", sizes: Sizes, seed: int) -> Measurement:
    canvas = model.config.canvas
    announce("  samples")
    scores, samples = measure_painter(model_painter(model), sizes, seed, canvas)

    announce("  likelihoods")
    scored = first_scenes("test", sizes.scored, canvas)
    bpd = captioned_bpd(model, *unzip(scored))
    blind = captioned_bpd(model, [s.image for s in scored], [""] * len(scored), "with no caption")
    scores["caption_gain"] = mean(blind - bpd)
    scores["bpd_all_tiers"] = mean(bpd)
    scores |= _bpd_scores(scored, bpd, sizes.baseline_steps)

    announce("  caption ranks")
    contests = near_miss_contests(model, sizes.near_miss, seed)
    scores["near_miss_first"] = wins(contests)
    scores["right_caption_among_8"] = wins(other_scene_contests(model, sizes.among_8))

    announce("  parses and grammar health")
    parsed = first_scenes("parse_eval", sizes.parsed, canvas)
    trees = parse_images(model, *unzip(parsed))
    scores |= parse_scores(parsed, trees)
    scores |= health_scores(model, *unzip(first_scenes("test", sizes.usage, canvas)))
    return Measurement(
        scores,
        samples,
        scored,
        bpd,
        list(zip(parsed, trees, strict=True)),
        contests,
    )


def measure_painter(
    paint: Painter, sizes: Sizes, seed: int, canvas: Canvas
) -> tuple[Scores, dict[str, CategoryResult]]:
    """Every metric that looks only at pictures drawn for prompts."""
    results = judge_categories(paint, sizes.prompts, seed, canvas)
    scores = {name: share([not t.fault for t in result.trials]) for name, result in results.items()}
    classifier = load_classifier(sizes.classifier_steps)
    return scores | control_scores(paint, classifier, sizes.pair_samples, seed, canvas), results


def _bpd_scores(scenes: list[Scene], bpd: Floats, baseline_steps: int) -> Scores:
    kept = np.flatnonzero([scene.tier >= 1 for scene in scenes])
    if not len(kept):
        return {}
    score, images = mean(bpd[kept], (0, np.inf)), [scenes[at].image for at in kept]
    baseline = float(baseline_bpd(images, baseline_steps).mean())
    webp, png = (float(codec_bpd(images, codec).mean()) for codec in ("webp", "png"))
    return {
        "bpd": score,
        "bpd_against_webp": replace(score, threshold=webp, details={"WebP": webp, "PNG": png}),
        "bpd_against_baseline": replace(
            score,
            threshold=baseline - BASELINE_MARGIN,
            details={"baseline": baseline, "published baseline": 6.28},
        ),
    }
