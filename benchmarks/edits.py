"""Do edits do what their words say? The judge reads each scene before and after."""

import argparse
import warnings
from collections import defaultdict
from collections.abc import Callable
from random import Random
from typing import NamedTuple

import numpy as np
from PIL import Image

from benchmarks.markdown import table
from sprig import SprigError, SprigModel, load_sprig
from sprig.data.scenes import captions, vocab
from sprig.errors import InputChanged
from sprig.eval.scenes import fresh_scene
from sprig.eval.scenes.judge.backdrop import Box, Unreadable
from sprig.eval.scenes.judge.verdict import Found, SceneDescription, read_scene
from sprig.eval.score import share
from sprig.tasks import editing
from sprig.tasks.captions import recall
from sprig.tasks.parsed_image import ParsedImage
from sprig.tasks.parsing import parse
from sprig.tasks.sampling import sample_many

LAYOUTS = ((0, 1), (1, 2), (2, 3), (2, 4), (2, 5), (3, 1))
"""Tiers, and how many objects."""
FAINT = 2
"""Pixels by which an object's soft edge may pass the judge's box."""


class Trial(NamedTuple):
    """An edit, the object that must go, and the words and the point of one that must come."""

    run: Callable[[], list[ParsedImage]]
    gone: Found | None = None
    new: dict[str, str] | None = None
    near: tuple[int, int] | None = None


def draw_scene(model: SprigModel, painter: SprigModel, rng: Random, index: int) -> ParsedImage:
    """Samples and the generator's own pictures in turn, of each layout, that the judge can read."""
    tier, count = LAYOUTS[index // 2 % len(LAYOUTS)]
    while True:
        scene = fresh_scene(rng, tier, model.config.canvas, held_out=True)
        if len(scene.objects) != count:
            continue
        if index % 2:
            drawn = parse(model, Image.fromarray(scene.image))
        else:
            drawn = sample_many(painter, scene.caption, seed=index)[0]
            drawn = drawn if painter is model else parse(model, drawn.image, drawn.caption)
        try:
            if len(read_scene(np.asarray(drawn.image)).objects) == count:
                return drawn
        except Unreadable:
            continue


def middle(box: Box) -> tuple[int, int]:
    return (box[1].start + box[1].stop) // 2, (box[0].start + box[0].stop) // 2


def free_point(picture: ParsedImage, seen: SceneDescription, rng: Random) -> tuple[int, int]:
    """Any pixel of any cell that is bare background."""
    image = np.asarray(picture.image)
    rows, columns = (range(0, side - vocab.CELL + 1, vocab.GRID) for side in image.shape[:2])
    wall = image[seen.frame.hole[0].start - 1, seen.frame.hole[1].start] if seen.frame else -1
    cells = {(x, y): image[y : y + vocab.CELL, x : x + vocab.CELL] for x in columns for y in rows}
    bare = [at for at, cell in cells.items() if (cell == cell[0, 0]).all() and (cell != wall).any()]
    x, y = rng.choice(bare)
    return x + rng.randrange(vocab.CELL), y + rng.randrange(vocab.CELL)


def trials(
    model: SprigModel, picture: ParsedImage, seen: SceneDescription, rng: Random
) -> dict[str, Trial]:
    old, spot, seed = rng.choice(seen.objects), free_point(picture, seen, rng), rng.randrange(999)
    new = {"color": rng.choice(list(vocab.COLORS)), "shape": rng.choice(vocab.SHAPES)}
    if rng.random() < 0.5:
        new |= {"size": rng.choice(list(vocab.SIZES)), "texture": rng.choice(list(vocab.TEXTURES))}
    words, point, given = captions.object_phrase(new), middle(old.box), (model, picture)
    rough = [max(0, side.start - rng.randint(-1, 5)) for side in old.box[::-1]]
    rough += [
        min(limit, side.stop + rng.randint(-1, 5))
        for side, limit in zip(old.box[::-1], picture.image.size, strict=True)
    ]
    name = {key: old.attributes[key] for key in ("color", "shape")}
    is_unique = sum(name.items() <= each.attributes.items() for each in seen.objects) == 1
    way = rng.choice([point, rough])
    ways = {
        "Replace": [
            lambda: editing.replace(*given, way, words, seed=seed),
            lambda: editing.redraw(*given, way, words, seed=seed),
        ],
        "Add": [
            lambda: editing.add(*given, words, spot, seed=seed),
            lambda: editing.redraw(*given, spot, words, seed=seed),
        ],
    }
    found = {
        "Replace": Trial(rng.choice(ways["Replace"]), old, new, point),
        "Add at a point": Trial(rng.choice(ways["Add"]), None, new, spot),
        "Add anywhere": Trial(lambda: editing.add(*given, words, seed=seed), None, new),
        "Remove": Trial(lambda: editing.remove(*given, way), old),
        "Move": Trial(
            lambda: editing.move(*given, way, spot, seed=seed), old, old.attributes, spot
        ),
    }
    if is_unique:
        named = captions.object_phrase(name)
        found["Remove by name"] = Trial(lambda: editing.remove(*given, named), old)
    return found


def fault(picture: ParsedImage, seen: SceneDescription, trial: Trial) -> str | None:
    try:
        image = np.asarray(trial.run()[0].image)
        after = read_scene(image)
    except (SprigError, Unreadable) as error:
        return str(error)
    kept = [each for each in seen.objects if each != trial.gone]
    come = [each for each in after.objects if each not in kept]
    if len(after.objects) - len(come) != len(kept) or len(come) != bool(trial.new):
        return f"shows {len(after.objects)} objects, of which {len(come)} are new"
    if come and not (trial.new or {}).items() <= come[0].attributes.items():
        return f"drew {come[0].attributes} for {trial.new}"
    if come and trial.near and np.abs(np.subtract(middle(come[0].box), trial.near)).max() > 12:
        return f"drew at {middle(come[0].box)} for {trial.near}"
    changed = (image != np.asarray(picture.image)).any(2)
    for each in filter(None, [trial.gone, *come]):
        changed[tuple(slice(max(0, s.start - FAINT), s.stop + FAINT) for s in each.box)] = False
    return "changed other pixels" if changed.any() else None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help="default: the shipped one")
    parser.add_argument("--painter", help="other weights, to draw the samples that are edited")
    parser.add_argument("--scenes", type=int, default=48)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    warnings.simplefilter("ignore", InputChanged)
    model, rng = load_sprig(options.model), Random(options.seed)
    painter = load_sprig(options.painter) if options.painter else model
    recall(model, [""])  # every edit embeds it
    passed = defaultdict(list)
    for index in range(options.scenes):
        picture = draw_scene(model, painter, rng, index)
        seen = read_scene(np.asarray(picture.image))
        for name, trial in trials(model, picture, seen, rng).items():
            if why := fault(picture, seen, trial):
                print(f"scene {index}, {name}: {why}")
            passed[name].append(why is None)
    rows = []
    for name, outcomes in passed.items():
        total = share(outcomes)
        interval = "{:.2f} to {:.2f}".format(*total.interval)
        rows.append([name, f"{sum(outcomes)} of {len(outcomes)}", f"{total.value:.3f}", interval])
    print(table(["Edit", "Passed", "Share", "95% interval"], rows))


if __name__ == "__main__":
    main()
