"""Kill a run at random moments, and check that it ends exactly as an unbroken one does."""

import argparse
import os
import random
import signal
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import runs
from sprig.model.checkpoint import checkpoints_by_step

# Saving after every step puts many of the kills inside a save.
RUN = ["+experiment=tiny", "trainer.accelerator=cpu", "trainer.threads=1", "checkpoint.every=1"]
SECONDS_OF_TRAINING = 1.0


def seconds_to_first_step(scratch: Path) -> float:
    """The second of two starts, since the first imports and compiles."""
    for attempt in range(2):
        began = time.monotonic()
        runs.train([*RUN, f"run_dir={scratch}/{attempt}", "trainer.max_steps=1"], scratch / "out")
    return time.monotonic() - began


def kill_repeatedly(run_dir: Path, output: Path, kills: int, rng: random.Random) -> int:
    """Returns the step of the newest checkpoint."""
    window = seconds_to_first_step(run_dir.parent) + SECONDS_OF_TRAINING
    step = advanced = 0
    torn: set[Path] = set()
    for number in range(1, kills + 1):
        workers, delay = rng.choice([0, 1, 2]), rng.uniform(0.05, window)
        endless = [*RUN, f"run_dir={run_dir}", "trainer.max_steps=1000000"]
        process = runs.start([*endless, f"data.workers={workers}"], output)
        process.join(delay)
        if process.exitcode is not None:
            sys.exit(f"FAIL: the run ended by itself:\n{output.read_text()}")
        assert process.pid is not None
        os.kill(process.pid, signal.SIGKILL)
        process.join()
        before, step = step, max(checkpoints_by_step(run_dir), default=0)
        advanced += step > before
        torn.update(run_dir.glob("checkpoints/.partial-*"))
        print(f"kill {number}: after {delay:.2f} s with {workers} workers; saved step {step}")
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
        if runs.repeatable_rows(killed) != runs.repeatable_rows(unbroken):
            wrong.append("scalars.jsonl")
    if wrong:
        sys.exit(f"FAIL: these differ from the unbroken run: {', '.join(wrong)}")
    print(f"PASS: after {reached + 10} steps, {len(state)} saved values and every log row match")


if __name__ == "__main__":
    main()
