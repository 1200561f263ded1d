"""Trains the picture model on each set as a user would, and measures it on held-out pictures."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

from benchmarks import markdown
from benchmarks.real.gallery import ROWS, draw_gallery
from benchmarks.real.scores import Thing, codecs, emoji_in, object_scores
from benchmarks.real.sets import CANVASES, SAME_PICTURES, SETS, Absent
from sprig import SprigModel, load_sprig
from sprig.data.emoji import collages
from sprig.data.example import Example
from sprig.data.images import Loaded
from sprig.data.store.reader import Dataset
from sprig.eval.batches import parse_images, sample_rows, unzip
from sprig.eval.likelihood import captioned_bpd
from sprig.files import atomic_file, atomic_folder
from sprig.viz.grid import image_grid
from sprig.viz.objects import object_sheet
from sprig.viz.overlay import parse_overlay

PAGE = markdown.PAGE.with_name("pictures.md")
CODECS = "PNG", "WebP", "JPEG XL", "JPEG XL sheet"
OBJECT_SCORES = "precision", "recall", "F1", "purity", "completeness"
PROMPTS = 200
VERSION = 1


def run(module: str, *arguments: object) -> float:
    """A command in a process of its own. Gives the CPU minutes that it took."""
    program, before = f"import sys; from {module} import main; sys.exit(main())", os.times()
    subprocess.run([sys.executable, "-c", program, *map(str, arguments)], check=True)
    return (sum(os.times()[2:4]) - sum(before[2:4])) / 60


def prepared(name: str, home: Path, data: Path) -> Path:
    """The set's dataset, with truth.json beside it."""
    if not (pictures := home / "source").exists():
        with atomic_folder(pictures) as partial:
            (partial / "truth.json").write_text(json.dumps(SETS[name](partial / "pictures", data)))
    if not (dataset := home / "dataset").exists():
        given = pictures / "pictures", "--out", dataset, "--canvas", CANVASES.get(name, 64)
        run("sprig.cli", "data", "import", *given)
    return dataset


def trained(folder: Path, dataset: Path, limit: str, *more: str) -> dict[str, float]:
    shutil.rmtree(folder, ignore_errors=True)  # an unfinished run, whose cost is not known
    given = f"data.path={dataset}", f"run_dir={folder}", limit, "logger.mode=disabled", *more
    return {"cpu_minutes": run("sprig.train.main", "+experiment=pictures", *given)}


@torch.no_grad()
def measured(name: str, home: Path, model: SprigModel, val: list[Example]) -> dict[str, Any]:
    images, captions = unzip(val)
    result: dict[str, Any] = {"bpd": float(captioned_bpd(model, images, captions).mean())}
    result |= codecs(images) | {"kinds": len(model.object_pictures()), "held_out": len(val)}
    # Without their captions, which would name the objects.
    trees = parse_images(model, images, [""] * len(val))
    found = [
        model.find_objects(torch.tensor(x), tree) for x, tree in zip(images, trees, strict=True)
    ]
    result["objects_per_picture"] = float(np.mean(list(map(len, found))))
    if truth := json.loads((home / "source/truth.json").read_text()):
        true = [[Thing(*each) for each in truth[Path(e.record["file"]).name]] for e in val]
        files = (Loaded(e.image, e.record["source_size"]) for e in val)
        ours = [
            [Thing(each.kind, file.source_box(each.ink)) for each in own]
            for file, own in zip(files, found, strict=True)
        ]
        result |= object_scores(true, ours)
    shown = [
        parse_overlay(images[i], trees[i], 3, found[i]) for i in range(0, len(val), len(val) // 12)
    ]
    image_grid(shown[:12], 6).save(home / "parses.png")
    if result["kinds"]:
        object_sheet(model.object_pictures(), 16).save(home / "objects.png")
    if any(captions):
        asked = list(collages("val", PROMPTS))
        drawn = sample_rows(model, [collage.caption for collage in asked], 1, seed=0)[:, 0]
        right = [
            emoji_in(Image.fromarray(sample)) == Counter(kind for kind, _ in collage.objects)
            for sample, collage in zip(drawn, asked, strict=True)
        ]
        result["samples_right"] = float(np.mean(right))
        image_grid(drawn[:16], 8, [c.caption for c in asked[:16]], 2).save(home / "samples.png")
    return result


def bench(name: str, out: Path, data: Path, limit: str) -> dict[str, Any]:
    """What is already in the set's result.json is not done again."""
    home = out / name
    saved = home / "result.json"
    result = json.loads(saved.read_text()) if saved.exists() else {"version": VERSION}
    if "ground_bpd" in result:
        return result

    def keep(more: dict[str, Any]) -> None:
        result.update(more)
        with atomic_file(saved) as partial:
            partial.write_text(json.dumps(result, indent=2))

    dataset = prepared(name, home, data)
    split = Dataset(dataset).splits["val"]
    val = [split.example(position) for position in range(len(split))]
    if "limit" not in result:
        keep(trained(home / "run", dataset, limit) | {"limit": limit})
    if "bpd" not in result:
        keep(measured(name, home, load_sprig(home / "run"), val))
    if not result["kinds"]:  # then it is its ground, exactly
        keep({"ground_bpd": result["bpd"], "ground_cpu_minutes": result["cpu_minutes"]})
        return result
    if name in SAME_PICTURES:
        other = bench(SAME_PICTURES[name], out, data, limit)
        keep({key: value for key, value in other.items() if key.startswith("ground_")})
        return result
    alone = "callbacks.discovery=null", "callbacks.grids=null"
    cost = trained(home / "ground", dataset, result["limit"], *alone)
    bpd = float(captioned_bpd(load_sprig(home / "ground"), *unzip(val)).mean())
    keep({"ground_bpd": bpd, "ground_cpu_minutes": cost["cpu_minutes"]})
    return result


def tables(results: dict[str, dict[str, Any]]) -> dict[str, str]:
    bits = [
        [
            name,
            *(f"{r[key]:.3f}" for key in (*CODECS, "ground_bpd")),
            f"**{r['bpd']:.3f}**",
            f"{1 - r['bpd'] / r['JPEG XL']:.1%}",
            f"{r['ground_bpd'] - r['bpd']:z.3f}",
            r["limit"].partition("=")[2],
            f"{r['cpu_minutes']:.1f}, {r['ground_cpu_minutes']:.1f}",
        ]
        for name, r in results.items()
    ]
    objects = [
        [
            name,
            r["kinds"],
            f"{r['objects_per_picture']:.1f}",
            *(f"{r[key]:.3f}" if key in r else "" for key in (*OBJECT_SCORES, "samples_right")),
        ]
        for name, r in results.items()
    ]
    columns = ["Ground alone", "SPRIG", "Below JPEG XL", "Grammar saves"]
    columns += ["Steps or time", "CPU minutes"]
    more = [score[0].upper() + score[1:] for score in OBJECT_SCORES]
    return {
        "bits": markdown.table(["Set", *CODECS, *columns], bits),
        "objects": markdown.table(["Set", "Kinds", "A picture", *more, "Samples right"], objects),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", choices=SETS, help="default: all")
    length = parser.add_mutually_exclusive_group()
    length.add_argument("--minutes", type=float, default=10, help="of each training run")
    length.add_argument("--steps", type=int, help="in place of minutes: then a run is repeatable")
    parser.add_argument(
        "--data", type=Path, default=Path("../shared/real"), help="CIFAR-10 and CLEVR"
    )
    parser.add_argument("--out", type=Path, default=Path("runs/bench-real"))
    parser.add_argument("--docs", action="store_true", help=f"also refresh docs/{PAGE.name}")
    options, results = parser.parse_args(), {}
    clock = time.strftime("max_time=00:%H:%M:%S", time.gmtime(60 * options.minutes))
    limit = "trainer." + (f"max_steps={options.steps}" if options.steps else clock)
    for name in options.sets or SETS:
        try:
            results[name] = bench(name, options.out, options.data, limit)
        except Absent as cause:
            print(f"{name} is not run: {cause}", file=sys.stderr)
    print(*tables(results).values(), f"Runs and pictures are in {options.out}", sep="\n\n")
    if options.docs:
        markdown.fill(PAGE, tables(results))
        if ROWS.keys() <= results.keys():
            draw_gallery(options.out)


if __name__ == "__main__":
    main()
