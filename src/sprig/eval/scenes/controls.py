"""The same metrics for things that are no trained model: each metric's ceiling and floors."""

from collections.abc import Callable
from dataclasses import asdict
from typing import TYPE_CHECKING

import torch

from sprig.data.scenes import Scene
from sprig.eval.cache import cache_path, cached_scores
from sprig.eval.progress import announce
from sprig.eval.scenes import first_scenes
from sprig.eval.scenes.measure import measure_model, measure_painter
from sprig.eval.scenes.parses import fixed_grid, parse_scores, true_tree
from sprig.eval.scenes.strict import Painter, model_painter, real_scenes, shuffled_scenes
from sprig.eval.score import Scores
from sprig.eval.sizes import QUICK, Sizes
from sprig.grammar.tree import ParseNode
from sprig.model.build import build_model

if TYPE_CHECKING:
    from sprig.model.sprig import SprigModel

CONTROLS = {
    "real_scenes": "a real scene for each prompt, and the true tree for each parse",
    "untrained": "the same architecture with its initial weights",
    "prompt_ignored": "this model's samples for the empty caption",
    "shuffled_scenes": "real scenes of the right kind, drawn for other prompts",
    "fixed_grid": "the same grid of 16×16 cells as every scene's parse",
}


def measure_controls(model: "SprigModel", sizes: Sizes, seed: int) -> dict[str, Scores]:
    canvas, config = model.config.canvas, model.config.to_dict()
    # The two controls that run a model lie far below the thresholds, which few cases show.
    few = sizes.at_most(QUICK[model.config.kind])

    def pictures(paint: Painter, sizes: Sizes = sizes) -> Scores:
        return measure_painter(paint, sizes, seed, canvas)[0]

    def parses(parse: Callable[[Scene], ParseNode]) -> Scores:
        scenes = first_scenes("parse_eval", sizes.parsed, canvas)
        return parse_scores(scenes, [parse(scene) for scene in scenes])

    def untrained() -> Scores:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            blank = build_model(config)
        return measure_model(blank.to(model.device).eval(), few, 0).scores

    makers: dict[str, Callable[[], Scores]] = {
        "real_scenes": lambda: pictures(real_scenes) | parses(true_tree),
        "untrained": untrained,
        "prompt_ignored": lambda: pictures(model_painter(model, ignore_prompt=True), few),
        "shuffled_scenes": lambda: pictures(shuffled_scenes),
        "fixed_grid": lambda: parses(lambda _: fixed_grid((0, 0, canvas[1], canvas[0]))),
    }
    controls = {}
    for name, make in makers.items():
        announce(f"Control: {CONTROLS[name]}")
        if name == "prompt_ignored":  # the only one that depends on the weights
            controls[name] = make()
            continue
        settings, sources = [canvas, asdict(sizes), seed], ["eval/**/*.py"]
        if name == "untrained":
            settings = [config, asdict(few)]
            sources += ["model/**/*.py", "grammar/*.py"]
        controls[name] = cached_scores(cache_path(name, settings, sources), make)
    return controls
