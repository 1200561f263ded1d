"""How close a parse is to a scene's true tree."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import adjusted_rand_score

from sprig.data.scenes import Scene
from sprig.data.scenes.layout import halves
from sprig.data.scenes.vocab import CELL, Record
from sprig.eval.batches import Images
from sprig.eval.score import UNIT, Scores, mean, share
from sprig.grammar.tree import ParseNode, Rect

BAND = 2
CONTRAST = 20
MAX_OFFSET = 1.5
MIN_IOU = 0.8


class Cut(NamedTuple):
    """A line at `at` on `axis`, from `start` to `stop` on the other axis."""

    axis: str
    at: int
    start: int
    stop: int


def true_tree(scene: Scene) -> ParseNode:
    def convert(node: Record) -> ParseNode:
        children = [convert(child) for child in node.get("children", ())]
        return ParseNode(tuple(node["rect"]), 0, node.get("axis"), node.get("cut"), None, children)

    return convert(scene.record["tree"])


def fixed_grid(rect: Rect) -> ParseNode:
    """Halves the longer side until 16×16 cells are left, whatever the picture shows."""
    x0, y0, x1, y1 = rect
    side = max(x1 - x0, y1 - y0)
    if side <= CELL:
        return ParseNode(rect, 0)
    axis, start = ("V", x0) if x1 - x0 == side else ("H", y0)
    cut = start + CELL * max(side // (2 * CELL), 1)
    children = [fixed_grid((a, b, c, d)) for a, b, c, d in halves(list(rect), axis, cut)]
    return ParseNode(rect, 0, axis, cut, None, children)


def visible_cuts(image: Images, tree: ParseNode) -> list[Cut]:
    """The cuts across which the mean colour of `image` [H, W, 3] changes."""
    cuts = []
    for node in tree.walk():
        if node.axis is None or node.cut_px is None:
            continue
        x0, y0, x1, y1 = node.rect
        at = node.cut_px
        lines, start, stop = (image.swapaxes(0, 1), y0, y1) if node.axis == "V" else (image, x0, x1)
        before, after = lines[max(at - BAND, 0) : at, start:stop], lines[at : at + BAND, start:stop]
        if np.abs(before.mean((0, 1)) - after.mean((0, 1))).max() > CONTRAST:
            cuts.append(Cut(node.axis, at, start, stop))
    return cuts


def cut_f1(found: Sequence[Cut], true: Sequence[Cut]) -> float:
    """F1 under the largest one-to-one matching; 1 when neither side has a cut."""
    if not found or not true:
        return float(len(found) == len(true))
    matches = np.array([[_same_cut(a, b) for b in true] for a in found])
    matched = matches[linear_sum_assignment(matches, maximize=True)].sum()
    return float(2 * matched / (len(found) + len(true)))


def _same_cut(a: Cut, b: Cut) -> bool:
    overlap = min(a.stop, b.stop) - max(a.start, b.start)
    shorter = min(a.stop - a.start, b.stop - b.start)
    return a.axis == b.axis and abs(a.at - b.at) <= MAX_OFFSET and 2 * overlap >= shorter


def scene_f1(scene: Scene, tree: ParseNode) -> float:
    return cut_f1(visible_cuts(scene.image, tree), visible_cuts(scene.image, true_tree(scene)))


def has_visible_cut(scene: Scene) -> bool:
    return bool(visible_cuts(scene.image, true_tree(scene)))


def cells_found(scene: Scene, tree: ParseNode) -> list[bool]:
    """For each object, whether some node of `tree` is nearly its cell."""
    rects = np.array([node.rect for node in tree.walk()])
    areas = (rects[:, 2:] - rects[:, :2]).prod(1)
    found = []
    for cell in (np.array(obj["cell"]) for obj in scene.objects):
        sides = np.minimum(rects[:, 2:], cell[2:]) - np.maximum(rects[:, :2], cell[:2])
        common = sides.clip(min=0).prod(1)
        union = areas + (cell[2:] - cell[:2]).prod() - common
        found.append(bool((common / union).max() >= MIN_IOU))
    return found


def leaf_ari(scene: Scene, tree: ParseNode) -> float:
    return float(adjusted_rand_score(_leaf_map(true_tree(scene)), _leaf_map(tree)))


def _leaf_map(tree: ParseNode) -> NDArray[np.int32]:
    labels = np.empty((tree.rect[3], tree.rect[2]), np.int32)
    for label, leaf in enumerate(tree.leaves()):
        x0, y0, x1, y1 = leaf.rect
        labels[y0:y1, x0:x1] = label
    return labels.ravel()


def parse_scores(scenes: Sequence[Scene], trees: Sequence[ParseNode]) -> Scores:
    """Every parse metric that these scenes can give."""
    pairs = list(zip(scenes, trees, strict=True))
    f1 = np.array([scene_f1(*pair) for pair in pairs])
    scores = {
        "visible_cut_f1": mean(f1, UNIT),
        "leaf_ari": mean([leaf_ari(*pair) for pair in pairs], (-1, 1)),
    }
    if any(has_cut := [has_visible_cut(scene) for scene in scenes]):
        scores["f1_with_visible_cut"] = mean(f1[has_cut], UNIT)
    for tier in (1, 2):
        if found := [cells_found(scene, tree) for scene, tree in pairs if scene.tier == tier]:
            # One cut decides several cells, so only scenes count as independent.
            scores[f"object_cell_recall_tier{tier}"] = share(np.concatenate(found), len(found))
    return scores
