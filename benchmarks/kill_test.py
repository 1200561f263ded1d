"""Kill a run at random moments, and check that it ends exactly as an unbroken one does."""

import argparse
import os
import random
import signal
import sys
import time
from itertools import zip_longest
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import runs
from sprig.model.checkpoint import checkpoints_by_step

RUN = ["+experiment=tiny", "trainer.accelerator=cpu", "trainer.threads=1", "checkpoint.every=1"]
SECONDS_OF_TRAINING = 0.5
# The other kills wait for a new step, or nearly all would land in the much longer start.
SHARE_WHILE_STARTING = 0.3
# A random moment is seldom inside a write, so this many more kills wait for one.
AIMED_KILLS = 10


def seconds_to_first_step(scratch: Path) -> float:
    """The second of two starts, since the first imports and compiles."""
    for attempt in range(2):
        began = time.monotonic()
        runs.train([*RUN, f"run_dir={scratch}/{attempt}", "trainer.max_steps=1"], scratch / "out")
    return time.monotonic() - began


def half_written(run_dir: Path) -> set[Path]:
    return set(run_dir.glob("checkpoints/.partial-*"))


def saved_step(run_dir: Path) -> int:
    return max(checkpoints_by_step(run_dir), default=0)


def kill_repeatedly(run_dir: Path, output: Path, kills: int, rng: random.Random) -> int:
    """Returns the step of the newest checkpoint."""
    start_up = seconds_to_first_step(run_dir.parent)
    step = advanced = 0
    torn: set[Path] = set()
    for number in range(1, kills + AIMED_KILLS + 1):
        workers, early = rng.choice([0, 1, 2]), rng.random() < SHARE_WHILE_STARTING
        endless = [*RUN, f"run_dir={run_dir}", "trainer.max_steps=1000000"]
        process = runs.start([*endless, f"data.workers={workers}"], output)
        while not early and process.is_alive() and saved_step(run_dir) == step:
            time.sleep(0.01)
        process.join(rng.uniform(0, start_up if early else SECONDS_OF_TRAINING))
        while number > kills and process.is_alive() and half_written(run_dir) <= torn:
            time.sleep(0.0005)
        if process.exitcode is not None:
            sys.exit(f"FAIL: the run ended by itself:\n{output.read_text()}")
        assert process.pid is not None
        os.kill(process.pid, signal.SIGKILL)
        process.join()
        before, step = step, saved_step(run_dir)
        advanced += step > before
        torn |= half_written(run_dir)
        print(f"kill {number}: {workers} workers, saved step {step}")
    print(f"{advanced} kills came after new steps, and {len(torn)} while a checkpoint was written")
    return step


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        killed, unbroken, output = (Path(scratch, name) for name in ("killed", "unbroken", "out"))
        reached = kill_repeatedly(killed, output, arguments.kills, random.Random(arguments.seed))
        if not reached:
            sys.exit("FAIL: no run lived long enough to save, so nothing was tested")
        for run_dir in (killed, unbroken):
            runs.train([*RUN, f"run_dir={run_dir}", f"trainer.max_steps={reached + 10}"], output)
        state = runs.final_state(killed)
        wrong = runs.unequal(state, runs.final_state(unbroken))
        pairs = zip_longest(runs.repeatable_rows(killed), runs.repeatable_rows(unbroken))
        rows = [number for number, (ours, theirs) in enumerate(pairs) if ours != theirs]
    if wrong or rows:
        sys.exit(f"FAIL: saved values {wrong[:3]} and log rows {rows[:3]} are the first to differ")
    print(f"PASS: after {reached + 10} steps, {len(state)} saved values and every log row match")


if __name__ == "__main__":
    main()
