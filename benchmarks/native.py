"""`sprig parse --native` on a 512×512 mosaic of scenes, beside the same scenes one by one."""

import argparse
import json
import resource
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from einops import rearrange
from PIL import Image

from benchmarks.markdown import table
from benchmarks.real.scores import Thing, object_scores
from sprig.data.emoji import collages
from sprig.eval.scenes import first_scenes

ACROSS, SIDE = 8, 64


def run(*arguments: object) -> tuple[list[list[Thing]], float, float]:
    """Each picture's objects, and the command's seconds on the clock and of CPU."""
    script = "from sprig.cli import main; main()"
    began, before = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN)
    lines = subprocess.check_output([sys.executable, "-c", script, *map(str, arguments), "--json"])
    seconds, after = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
    records = map(json.loads, lines.splitlines())
    found = [[Thing(each["kind"], each["box"]) for each in record["objects"]] for record in records]
    return found, seconds, sum(after[:2]) - sum(before[:2])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help="default: the shipped one")
    parser.add_argument("--emoji", action="store_true", help="emoji on photographs, not scenes")
    options = parser.parse_args()
    if options.emoji:
        parts = [(np.array(c.image), [b for _, b in c.objects]) for c in collages("val", ACROSS**2)]
    else:
        scenes = first_scenes("test", ACROSS**2, (SIDE, SIDE))
        parts = [(scene.image, [each["bbox"] for each in scene.objects]) for scene in scenes]
    small = [[Thing(0, box) for box in boxes] for _, boxes in parts]
    corners = [SIDE * np.array(divmod(nth, ACROSS)[::-1] * 2) for nth in range(len(parts))]
    pairs = zip(small, corners, strict=True)
    large = [[Thing(0, (corner + each.box).tolist()) for own, corner in pairs for each in own]]
    model, rows = ["--model", options.model] if options.model else [], []
    with TemporaryDirectory() as folder:
        (tiles := Path(folder, "tiles")).mkdir()
        for nth, (image, _) in enumerate(parts):
            Image.fromarray(image).save(tiles / f"{nth:02d}.png")
        mosaic = rearrange([image for image, _ in parts], "(y x) h w c -> (y h) (x w) c", y=ACROSS)
        Image.fromarray(mosaic).save(path := Path(folder, "mosaic.png"))
        for name, truth, given in (
            ("64×64", small, [tiles]),
            ("512×512", large, [path, "--native"]),
        ):
            found, *times = run("parse", *given, *model)
            peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**10
            f1, count = object_scores(truth, found)["F1"], sum(map(len, truth))
            rows.append([name, count, f"{f1:.3f}", *(f"{t:.1f}" for t in times), f"{peak:,.0f}"])
    print(table(["Size", "Objects", "F1", "Seconds", "Of CPU", "Peak MiB so far"], rows))


if __name__ == "__main__":
    main()
