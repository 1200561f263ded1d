"""Times this checkout beside release 0.2.0, in processes that take turns. Needs git's history."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from benchmarks import runs
from benchmarks.timing import TURNS, Row
from sprig import load_sprig

COMMIT = "c84ff3f"
ROOT = Path(__file__).parent.parent.parent
SHORT_RUN = "+experiment=mini64 trainer.max_steps=300 data.val_size=8 callbacks.grids=null"


def _trained(folder: Path) -> Path:
    overrides = [*SHORT_RUN.split(), "callbacks.validation.every=300", "logger=csv"]
    runs.train([*overrides, f"run_dir={folder / 'run'}"], folder / "log")
    model = load_sprig(folder / "run")
    torch.save((model.config.to_dict(), model.state_dict()), folder / "trained.pt")
    return folder / "trained.pt"


def probe(checkout: Path, trained: Path) -> dict[str, float]:
    env = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, (checkout / "src", checkout)))}
    command = [sys.executable, "-P", ROOT / "benchmarks/release_probe.py", trained]
    return json.loads(subprocess.check_output(command, env=env))


def rows() -> Iterator[Row]:
    with TemporaryDirectory() as scratch:
        archive = subprocess.check_output(["git", "archive", COMMIT], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", scratch], input=archive, check=True)
        trained, checkouts = _trained(Path(scratch)), {"ours": ROOT, "baseline": Path(scratch)}
        turns = [{k: probe(path, trained) for k, path in checkouts.items()} for _ in range(TURNS)]
    for task in turns[0]["ours"]:
        for path in checkouts:
            yield Row("0.2.0", task, 1, [turn[path][task] for turn in turns], path)
