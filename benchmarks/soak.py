"""Train for thousands of steps with every callback, a loader worker and wandb; watch the memory."""

import argparse
import sys
from contextlib import suppress
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import psutil

from benchmarks import runs

RUN = [
    "+experiment=tiny",
    "trainer.accelerator=cpu",
    "trainer.log_every_n_steps=10",
    "data.workers=1",
    "logger.mode=offline",
    "checkpoint.every=50",
    *(f"callbacks.{name}.every=100" for name in ("resurrection", "health", "validation", "grids")),
]
MIB = 2**20
# Over the 3,000 steps between the two readings, this is about 5 KiB a step.
ALLOWED_GROWTH_MIB = 16


def resident_mib(process: psutil.Process) -> float:
    """The process and its children. Shared pages count once for each, which hides no growth."""
    family = [process, *process.children(recursive=True)]
    return sum(member.memory_info().rss for member in family) / MIB


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=5000)
    steps = parser.parse_args().steps
    readings = []
    with TemporaryDirectory() as scratch:
        output, run_dir = Path(scratch, "out"), Path(scratch, "run")
        process = runs.start([*RUN, f"run_dir={run_dir}", f"trainer.max_steps={steps}"], output)
        while process.is_alive():
            if (run_dir / "checkpoints").exists():
                with suppress(psutil.NoSuchProcess):
                    readings.append(resident_mib(psutil.Process(process.pid)))
            process.join(0.2)
        runs.finish(process, output)
    size = len(readings) // 5
    fifths = [median(readings[at * size : (at + 1) * size]) for at in range(5)]
    print("median resident MiB in each fifth of the run:", *(f"{mib:.1f}" for mib in fifths))
    growth = fifths[-1] - fifths[1]
    passed = growth < ALLOWED_GROWTH_MIB
    print(
        f"{'PASS' if passed else 'FAIL'}: {growth:+.1f} MiB from the second fifth of {steps} steps "
        f"to the last (under {ALLOWED_GROWTH_MIB} wanted)"
    )
    sys.exit(not passed)


if __name__ == "__main__":
    main()
