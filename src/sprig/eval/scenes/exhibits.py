"""Chooses the report's pictures."""

from collections import Counter
from typing import TYPE_CHECKING

from sprig.data.scenes import Scene
from sprig.eval.report import SHOWN, Figure, Gallery, figure
from sprig.eval.scenes.measure import Measurement
from sprig.eval.scenes.parses import cells_found, scene_f1, true_tree
from sprig.eval.scenes.prompts import CATEGORIES
from sprig.grammar.tree import ParseNode
from sprig.viz.overlay import parse_overlay

if TYPE_CHECKING:
    pass


def parse_galleries(measured: Measurement) -> list[Gallery]:
    figures = [_parse_figure(*pair) for pair in measured.parsed[:12]]
    return [Gallery("the first scenes", figures, "The model's parse, then the true tree.")]


def failure_galleries(measured: Measurement) -> list[Gallery]:
    """Failed samples, the category furthest below its threshold first, then the worst scenes."""
    galleries, samples = [], measured.samples
    for name in sorted(samples, key=lambda name: samples[name].score - CATEGORIES[name].threshold):
        failures = samples[name].failures
        kinds = Counter(str(trial.fault).split(":")[0] for trial in failures)
        tally = ", ".join(f"{kind} ({count})" for kind, count in kinds.most_common())
        figures = [figure([t.image], t.caption, str(t.fault)) for t in failures[:SHOWN]]
        note = f"{len(failures)} of {len(samples[name].trials)} failed: {tally}."
        galleries.append(Gallery(CATEGORIES[name].title, figures, note))

    lost = sorted((c for c in measured.contests if c.rank > 1), key=lambda c: c.margin_bits)
    figures = [
        figure([c.scene.image], c.scene.caption, f"{-c.margin_bits:.1f} bits behind {c.best_rival}")
        for c in lost[:SHOWN]
    ]
    galleries.append(Gallery("captions beaten by a near miss", figures))

    flawed = [pair for pair in measured.parsed if _parse_quality(*pair) < 2]
    flawed.sort(key=lambda pair: _parse_quality(*pair))
    figures = [_parse_figure(*pair) for pair in flawed[:6]]
    galleries.append(Gallery("worst parses", figures, "The model's parse, then the true tree."))

    costly = sorted(measured.scored, key=lambda pair: -pair[1])[:SHOWN]
    figures = [figure([scene.image], scene.caption, f"{bpd:.3f} bpd") for scene, bpd in costly]
    galleries.append(Gallery("least likely scenes", figures))
    return [gallery for gallery in galleries if gallery.figures]


def _parse_quality(scene: Scene, tree: ParseNode) -> float:
    found = cells_found(scene, tree)
    return scene_f1(scene, tree) + sum(found) / len(found)


def _parse_figure(scene: Scene, tree: ParseNode) -> Figure:
    found = cells_found(scene, tree)
    overlays = [parse_overlay(scene.image, shown, 3) for shown in (tree, true_tree(scene))]
    note = f"F1 {scene_f1(scene, tree):.2f}, {sum(found)} of {len(found)} object cells"
    return Figure(overlays, scene.caption, note)
