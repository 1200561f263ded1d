"""Does `sprig outliers` put spoiled pictures first? One picture in twenty is spoiled."""

import argparse
from collections.abc import Callable, Sequence
from itertools import islice
from pathlib import Path
from random import Random

import numpy as np
from PIL import Image, ImageDraw
from sklearn.metrics import roc_auc_score

from benchmarks.markdown import table
from sprig import load_sprig
from sprig.data.emoji import emoji
from sprig.data.images import list_images, load_image
from sprig.eval.scenes import first_scenes
from sprig.tasks.outliers import find_outliers

EVERY = 20


def _corner(image: Image.Image, width: int, height: int, rng: Random) -> tuple[int, int]:
    return rng.randrange(image.width - width + 1), rng.randrange(image.height - height + 1)


def scribble(image: Image.Image, rng: Random) -> None:
    """Three to six strokes of any colour, 1 or 2 px wide, within 24 px, hard or anti-aliased."""
    fine = rng.choice((1, 4))
    ink = Image.new("L", (24 * fine,) * 2)
    points = [rng.randrange(ink.width) for _ in range(2 * rng.randint(4, 7))]
    ImageDraw.Draw(ink).line(points, 255, fine * rng.randint(1, 2))
    image.paste(tuple(rng.randbytes(3)), _corner(image, 24, 24, rng), ink.reduce(fine))


def foreign_object(image: Image.Image, rng: Random) -> None:
    """An emoji that no model has met: on its side, and with its channels in another order."""
    red, green, blue, alpha = rng.choice(emoji()).rotate(rng.choice((90, 270))).split()
    thing = Image.merge("RGBA", (*rng.choice(((green, blue, red), (blue, red, green))), alpha))
    image.paste(thing, _corner(image, *thing.size, rng), thing)


def missing_patch(image: Image.Image, rng: Random) -> None:
    """8 to 20 px a side, filled with black, white, grey or the picture's mean colour."""
    width, height = rng.randint(8, 20), rng.randint(8, 20)
    x, y = _corner(image, width, height, rng)
    mean = image.reduce(image.size).getpixel((0, 0))
    image.paste(rng.choice(("black", "white", "grey", mean)), (x, y, x + width, y + height))


FAULTS: Sequence[Callable[[Image.Image, Random], None]] = scribble, foreign_object, missing_patch


def spoiled(clean: Sequence[np.ndarray], seed: int) -> tuple[list[np.ndarray], np.ndarray]:
    """The pictures, and each one's index in FAULTS, or −1."""
    rng, pictures, faults = Random(seed), list(clean), np.full(len(clean), -1)
    for nth, row in enumerate(rng.sample(range(len(clean)), len(clean) // EVERY)):
        faults[row], image = nth % len(FAULTS), Image.fromarray(clean[row])
        FAULTS[faults[row]](image, rng)
        pictures[row] = np.array(image)
    return pictures, faults


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help="default: the shipped one")
    parser.add_argument("--folder", type=Path, help="clean pictures; default: test scenes")
    parser.add_argument("--n", type=int, default=400)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    model = load_sprig(options.model)
    canvas = model.config.canvas
    if options.folder:
        files = islice(list_images([options.folder]), options.n)
        clean = [load_image(file, canvas).pixels for file in files]
    else:
        clean = [scene.image for scene in first_scenes("test", options.n, canvas)]
    pictures, faults = spoiled(clean, options.seed)
    found = sorted(find_outliers(model, pictures), key=lambda each: each.index)
    rows = []
    for name, own in [
        ("all", faults >= 0),
        *((f.__name__, faults == i) for i, f in enumerate(FAULTS)),
    ]:
        kept = [found[row] for row in np.flatnonzero(own | (faults < 0))]
        truth = [own[each.index] for each in kept]
        areas = (roc_auc_score(truth, [getattr(e, by) for e in kept]) for by in ("score", "bpd"))
        marked = sum(
            (pictures[row] != clean[row])[y0:y1, x0:x1].any()
            for row in np.flatnonzero(own)
            for x0, y0, x1, y1 in [found[row].region]
        )
        rows.append(
            [name.replace("_", " "), *(f"{a:.3f}" for a in areas), f"{marked} of {own.sum()}"]
        )
    print(table(["Fault", "AUROC", "AUROC of bpd", "Marked on the fault"], rows))


if __name__ == "__main__":
    main()
