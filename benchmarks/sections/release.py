"""Times this checkout beside release 0.2.0, in processes that take turns. Needs git's history."""

import json
import os
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from subprocess import PIPE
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


@contextmanager
def probe(checkout: Path, trained: Path) -> Iterator[tuple[list[str], Callable[[str], float]]]:
    """A process that waits between tasks: their names, and a way to time one."""
    env = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, (checkout / "src", checkout)))}
    command = [sys.executable, "-P", ROOT / "benchmarks/release_probe.py", trained]
    with subprocess.Popen(command, stdin=PIPE, stdout=PIPE, env=env, text=True) as process:

        def time(task: str) -> float:
            print(json.dumps(task), file=process.stdin, flush=True)
            return float(process.stdout.readline())

        yield json.loads(process.stdout.readline()), time


def rows() -> Iterator[Row]:
    times: dict[tuple[str, str], list[float]] = defaultdict(list)
    with TemporaryDirectory() as scratch:
        archive = subprocess.check_output(["git", "archive", COMMIT], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", scratch], input=archive, check=True)
        trained = _trained(Path(scratch))
        for _ in range(TURNS):
            with probe(ROOT, trained) as (tasks, ours), probe(Path(scratch), trained) as (_, old):
                for task, _ in product(tasks, range(2)):
                    times[task, "ours"].append(ours(task))
                    times[task, "baseline"].append(old(task))
    for (task, path), seconds in times.items():
        yield Row("0.2.0", task, 1, seconds, path)
