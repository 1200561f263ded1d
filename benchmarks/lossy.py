"""Measures a binding model's lossy view: objects in copies of scenes, and bits of photographs."""

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path
from random import Random

import numpy as np
import torch
from PIL import Image

from benchmarks import markdown
from benchmarks.real.scores import Thing, closeness, codecs, object_scores
from sprig import SprigModel, load_sprig
from sprig.data.emoji import PHOTOGRAPHS, photograph
from sprig.data.images import list_images, load_image
from sprig.data.lossy_copies import compressed
from sprig.data.scenes import Scene, split_scene
from sprig.eval.batches import parse_images
from sprig.eval.likelihood import captioned_bpd
from sprig.model.objects import Pixels
from sprig.tasks.objects import Object, objects_of

PAGE = markdown.PAGE.with_name("binding.md")
Change = Callable[[Image.Image], Image.Image]
_FILTER = Image.Resampling
COPIES: dict[str, Change] = {
    "The scene itself": lambda x: x,
    "JPEG, quality 95": lambda x: compressed(x, "JPEG", 95),
    "JPEG, quality 75": lambda x: compressed(x, "JPEG", 75),
    "JPEG, quality 50": lambda x: compressed(x, "JPEG", 50),
    "256 px, bicubic": lambda x: x.resize((256, 256), _FILTER.BICUBIC),
    "100 px, nearest": lambda x: x.resize((100, 100), _FILTER.NEAREST),
    "48 px, bilinear": lambda x: x.resize((48, 48), _FILTER.BILINEAR),
    "200 px, then JPEG 75": lambda x: compressed(x.resize((200, 200), _FILTER.LANCZOS), "JPEG", 75),
}


def found_in(model: SprigModel, images: Sequence[Pixels]) -> list[list[Object]]:
    trees = parse_images(model, images, [""] * len(images))
    return [objects_of(model, torch.tensor(x), t) for x, t in zip(images, trees, strict=True)]


def on_copies(model: SprigModel, scenes: Sequence[Scene], change: Change) -> list[str]:
    canvas = model.config.canvas
    images = [load_image(change(Image.fromarray(scene.image)), canvas).pixels for scene in scenes]
    found = found_in(model, images)
    scores = object_scores(
        [[Thing(0, each["bbox"]) for each in scene.objects] for scene in scenes],
        [[Thing(0, each.box) for each in own] for own in found],
    )
    named = [
        [true[key] in each.name.split() for key in ("color", "shape")]
        for scene, own in zip(scenes, found, strict=True)
        for true in scene.objects
        for each in own
        if closeness(true["bbox"], each.box) >= 0
    ]
    shares = [
        *(scores[key] for key in ("precision", "recall", "F1")),
        *np.reshape(named, (-1, 2)).mean(0),
    ]
    return [f"{share:.3f}" for share in shares]


def on_photographs(model: SprigModel, images: Sequence[Pixels]) -> list[object]:
    bpd = captioned_bpd(model, images, [""] * len(images))
    theirs = np.array([codecs([image])["JPEG XL"] for image in images])
    return [
        len(images),
        f"{theirs.mean():.3f}",
        f"**{bpd.mean():.3f}**",
        f"{1 - bpd.mean() / theirs.mean():.1%}",
        int((np.asarray(bpd) >= theirs).sum()),
        sum(map(len, found_in(model, images))),
    ]


def crops(model: SprigModel, sources: Sequence[Image.Image], zoom: int, count: int) -> list[Pixels]:
    rng, (height, width), found = Random(zoom), model.config.canvas, []
    for source in rng.choices(sources, k=count):
        x, y = (
            rng.randrange(source.width - zoom * width),
            rng.randrange(source.height - zoom * height),
        )
        crop = source.crop((x, y, x + zoom * width, y + zoom * height))
        found.append(load_image(crop, (height, width)).pixels)
    return found


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path, help="more photographs, each scored whole")
    parser.add_argument("--model", type=Path)
    parser.add_argument("--n", type=int, default=200, help="pictures for each row")
    parser.add_argument("--docs", action="store_true", help=f"also refresh docs/{PAGE.name}")
    options = parser.parse_args()
    model, sources = load_sprig(options.model), list(map(photograph, PHOTOGRAPHS["val"]))
    scenes = [
        split_scene(0, "test", position, model.config.canvas) for position in range(options.n)
    ]
    grey = [source.convert("L") for source in sources]
    sets = {
        "Crops at their own scale": crops(model, sources, 1, options.n),
        "Crops made 4 times smaller": crops(model, sources, 4, options.n),
        "Grey crops, 2 times smaller": crops(model, grey, 2, options.n),
    }
    for folder in options.folders:
        files = list(list_images([folder]))[: options.n]
        sets[f"`{folder.name}`, whole"] = [
            load_image(file, model.config.canvas).pixels for file in files
        ]
    tables = {
        "copies": markdown.table(
            ["Copy", "Precision", "Recall", "F1", "Colour right", "Shape right"],
            [[name, *on_copies(model, scenes, change)] for name, change in COPIES.items()],
        ),
        "photographs": markdown.table(
            ["Photographs", "Count", "JPEG XL", "SPRIG", "Below", "Not below", "Objects found"],
            [[name, *on_photographs(model, images)] for name, images in sets.items()],
        ),
    }
    print(*tables.values(), sep="\n\n")
    if options.docs:
        markdown.fill(PAGE, tables)


if __name__ == "__main__":
    main()
