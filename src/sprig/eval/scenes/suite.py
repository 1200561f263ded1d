"""The suite for generated scenes: gates, their controls, and the report's pictures."""

from collections import Counter
from collections.abc import Callable
from dataclasses import asdict
from typing import TYPE_CHECKING

from sprig.data.scenes import Scene, possible_tiers
from sprig.errors import SprigError
from sprig.eval.batches import Canvas
from sprig.eval.cache import cached_scores
from sprig.eval.progress import announce
from sprig.eval.protocol import Findings, Sizes, quick_sizes, untrained
from sprig.eval.ranking import lost_contests
from sprig.eval.report import (
    SHOWN,
    Figure,
    Gallery,
    figure,
    least_likely,
    overlay,
    prompt_galleries,
)
from sprig.eval.scenes import first_scenes
from sprig.eval.scenes.gates import verdicts
from sprig.eval.scenes.measure import Measurement, measure_model, measure_painter
from sprig.eval.scenes.parses import cells_found, fixed_grid, parse_scores, scene_f1, true_tree
from sprig.eval.scenes.prompts import CATEGORIES, PROMPT_GROUPS
from sprig.eval.scenes.strict import Painter, model_painter, real_scenes, shuffled_scenes
from sprig.eval.score import Scores
from sprig.grammar.tree import ParseNode

if TYPE_CHECKING:
    from sprig.model.sprig import SprigModel

CONTROLS = {
    "real_scenes": "a real scene for each prompt, and the true tree for each parse",
    "untrained": "the same architecture with its initial weights",
    "prompt_ignored": "this model's samples for the empty caption",
    "shuffled_scenes": "real scenes of the right kind, drawn for other prompts",
    "fixed_grid": "the same grid of 16×16 cells as every scene's parse",
}
_PARSE_NOTE = "The model's parse, then the true tree."


class SceneSuite:
    """`note` is a sentence on why these may not be the model's own data."""

    def __init__(self, canvas: Canvas, note: str = "") -> None:
        self.note = note and f". {note}"
        try:
            possible_tiers(canvas)
        except SprigError as error:
            raise SprigError(f"{error}; measure this model on its own --dataset") from error

    def run(self, model: "SprigModel", sizes: Sizes, seed: int) -> Findings:
        announce("Measuring on generated scenes")
        measured = measure_model(model, sizes, seed)
        controls = {
            name: {"description": CONTROLS[name], **verdicts(scores, measured_only=True)}
            for name, scores in measure_controls(model, sizes, seed).items()
        }
        parses = [_parse_figure(*pair) for pair in measured.parsed[:12]]
        return Findings(
            {**verdicts(measured.scores), "controls": controls},
            prompt_galleries(model, PROMPT_GROUPS, seed),
            [Gallery("the first scenes", parses, _PARSE_NOTE)],
            _failure_galleries(measured),
            f"generated scenes of coloured shapes, from splits that no run trains on{self.note}",
        )


def measure_controls(model: "SprigModel", sizes: Sizes, seed: int) -> dict[str, Scores]:
    """The same metrics for things that are no trained model: each metric's ceiling and floors."""
    canvas = model.config.canvas
    # The two controls that run a model lie far below the thresholds, which few cases show.
    few = sizes.at_most(quick_sizes(model))

    def pictures(paint: Painter, sizes: Sizes = sizes) -> Scores:
        return measure_painter(paint, sizes, seed, canvas)[0]

    def parses(parse: Callable[[Scene], ParseNode]) -> Scores:
        scenes = first_scenes("parse_eval", sizes.parsed, canvas)
        return parse_scores(scenes, [parse(scene) for scene in scenes])

    makers: dict[str, Callable[[], Scores]] = {
        "real_scenes": lambda: pictures(real_scenes) | parses(true_tree),
        "untrained": lambda: measure_model(untrained(model), few, 0).scores,
        "prompt_ignored": lambda: pictures(model_painter(model, ignore_prompt=True), few),
        "shuffled_scenes": lambda: pictures(shuffled_scenes),
        "fixed_grid": lambda: parses(lambda _: fixed_grid((0, 0, canvas[1], canvas[0]))),
    }
    # All that makes a control, besides the package's code. One with no entry is never kept.
    settings: dict[str, object] = dict.fromkeys(
        ("real_scenes", "shuffled_scenes", "fixed_grid"), (canvas, asdict(sizes), seed)
    )
    if type(model).__module__.startswith("sprig."):
        # An encoder's weights can change under its name, so one of its embeddings stands for them.
        embedding = model.encode(["a red circle"])[0].tolist()
        settings["untrained"] = model.config.to_dict(), asdict(few), model.device.type, embedding
    controls = {}
    for name, make in makers.items():
        announce(f"Control: {CONTROLS[name]}")
        controls[name] = cached_scores(name, settings[name], make) if name in settings else make()
    return controls


def _failure_galleries(measured: Measurement) -> list[Gallery]:
    """Failed samples, the category furthest below its threshold first, then the worst scenes."""
    galleries, samples = [], measured.samples
    for name in sorted(samples, key=lambda name: samples[name].score - CATEGORIES[name].threshold):
        failures = samples[name].failures
        kinds = Counter(str(trial.fault).split(":")[0] for trial in failures)
        tally = ", ".join(f"{kind} ({count})" for kind, count in kinds.most_common())
        figures = [figure([t.image], t.caption, str(t.fault)) for t in failures[:SHOWN]]
        note = f"{len(failures)} of {len(samples[name].trials)} failed: {tally}."
        galleries.append(Gallery(CATEGORIES[name].title, figures, note))
    flawed = [pair for pair in measured.parsed if _parse_quality(*pair) < 2]
    flawed.sort(key=lambda pair: _parse_quality(*pair))
    return [
        *galleries,
        lost_contests("captions beaten by a near miss", measured.contests),
        Gallery("worst parses", [_parse_figure(*pair) for pair in flawed[:6]], _PARSE_NOTE),
        least_likely("least likely scenes", measured.scored, measured.bpd),
    ]


def _parse_quality(scene: Scene, tree: ParseNode) -> float:
    found = cells_found(scene, tree)
    return scene_f1(scene, tree) + sum(found) / len(found)


def _parse_figure(scene: Scene, tree: ParseNode) -> Figure:
    found = cells_found(scene, tree)
    note = f"F1 {scene_f1(scene, tree):.2f}, {sum(found)} of {len(found)} object cells"
    return figure([overlay(scene.image, t) for t in (tree, true_tree(scene))], scene.caption, note)
