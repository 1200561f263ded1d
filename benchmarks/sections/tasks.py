"""The Python calls, from pictures and words to results, with the shipped model and a picture model.

The picture model is trained here, for a minute, on emoji in photographs.
"""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from einops import rearrange

from benchmarks.sections import commands, trainer
from benchmarks.timing import DEVICE, Row, measure
from sprig import load_sprig
from sprig.data.emoji import collages, write_collages
from sprig.eval.scenes import first_scenes
from sprig.model.sprig import SprigModel
from sprig.tasks import editing, inpainting, inspecting, native, objects, outliers, parsing, scoring
from sprig.tasks.sampling import sample_many

MANY, SAMPLES = 64, 16


def _picture_model(folder: Path) -> SprigModel:
    write_collages(folder / "emoji", {"train": 1500, "val": 16}, captions=False, jpeg=None)
    recipe = "+experiment=pictures data.path=data run_dir=run trainer.max_time=00:00:01:00"
    for entry, arguments in (
        (commands.ENTRY, "data import emoji --out data"),
        (trainer.ENTRY, f"{recipe} logger=csv callbacks.grids=null"),
    ):
        subprocess.check_output([sys.executable, "-c", entry, *arguments.split()], cwd=folder)
    return load_sprig(folder / "run", device=DEVICE)


def _rows(subject: str, model: SprigModel, images: list[np.ndarray], prompt: str) -> Iterator[Row]:
    first, jobs = images[0], [(None, image, [""]) for image in images]
    mosaic = rearrange(images, "(y x) h w c -> (y h) (x w) c", y=8)
    parsed, mask = parsing.parse(model, first), np.zeros(first.shape[:2], bool)
    x0, y0, x1, y1 = objects.objects(model, parsed)[0].box
    mask[16:48, 16:48] = True
    for task, count, work in [
        ("score", 1, lambda: scoring.score(model, first)),
        ("score", MANY, lambda: list(scoring.score_stream(model, jobs))),
        ("parse, with objects", 1, lambda: objects.objects(model, first)),
        ("parse at 512×512", 1, lambda: native.parse(model, mosaic)),
        ("sample", 1, lambda: sample_many(model, [prompt], n=1)),
        ("sample", SAMPLES, lambda: sample_many(model, [prompt], n=SAMPLES)),
        ("inpaint", 1, lambda: inpainting.inpaint(model, first, mask)),
        ("remove", 1, lambda: editing.remove(model, parsed, ((x0 + x1) // 2, (y0 + y1) // 2))),
        ("outliers", MANY, lambda: outliers.find_outliers(model, images)),
        ("inspect", 1, lambda: inspecting.grammar_use(model, prompt)),
    ]:
        yield measure(subject, task, count, work)


def rows() -> Iterator[Row]:
    scenes = [scene.image for scene in first_scenes("test", MANY, (64, 64))]
    yield from _rows("shipped", load_sprig(device=DEVICE), scenes, "two red rings and a blue star")
    with TemporaryDirectory() as folder:
        model = _picture_model(Path(folder))
    yield from _rows("pictures", model, [np.array(c.image) for c in collages("val", MANY)], "")
