"""Whole steps of `sprig-train`, with its loader, callbacks and logs."""

import json
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

from benchmarks.offline_t5 import CARRIED, NAME, with_random_weights
from benchmarks.timing import Row
from benchmarks.workloads import LARGE_BATCH, ON_GPU

BATCHES = {"smoke": 32, "main64": LARGE_BATCH if ON_GPU else 8, "bind64": 32}
STEPS_PER_WINDOW, WINDOWS = (20, 4) if ON_GPU else (1, 4)
# The first two windows hold a run's first step and its kernels' loading.
SKIPPED = 2
ENTRY = "from sprig.train.main import main; main()"


def _speeds(run_dir: Path) -> list[dict[str, float]]:
    log = run_dir / "scalars.jsonl"
    lines = log.read_text().split("\n")[:-1] if log.exists() else []
    return [row for row in map(json.loads, lines) if "speed/steps_per_s" in row]


def run_rows(name: str, overrides: Sequence[str] = ()) -> Iterator[Row]:
    """Start the experiment as it is, read its own throughput, and stop it."""
    with TemporaryDirectory() as scratch:
        run_dir, output = Path(scratch, "run"), Path(scratch, "output")
        command = [
            *(sys.executable, "-c", ENTRY, f"+experiment={name}", f"run_dir={run_dir}"),
            *(f"data.batch_size={BATCHES[name]}", f"trainer.log_every_n_steps={STEPS_PER_WINDOW}"),
            *overrides,
        ]
        start, first_step = perf_counter(), 0.0
        with output.open("w") as log, subprocess.Popen(command, stdout=log, stderr=log) as process:
            while len(speeds := _speeds(run_dir)) < SKIPPED + WINDOWS:
                if process.returncode is not None:
                    sys.exit(f"sprig-train +experiment={name} stopped:\n{output.read_text()}")
                if not speeds:
                    first_step = perf_counter() - start
                with suppress(subprocess.TimeoutExpired):
                    process.wait(0.25)
            process.terminate()
    speeds = speeds[SKIPPED:]
    yield Row(
        name,
        "sprig-train",
        BATCHES[name],
        [1 / row["speed/steps_per_s"] for row in speeds],
        peak_gib=max(row["memory/gpu_peak_gib" if ON_GPU else "memory/host_gib"] for row in speeds),
        extra={
            "loader_share": median(row["speed/loader_wait_share"] for row in speeds),
            "first_step": first_step,
        },
    )


def rows() -> Iterator[Row]:
    if not ON_GPU:
        for name in BATCHES:
            yield from run_rows(name, ["logger.mode=offline"])
        return
    # The dearest steps of a run: the longest captions, and a dense gradient in the emission.
    dearest = [
        "logger=csv",
        "data.curriculum=null",
        "callbacks.eta.initial=1",
        "callbacks.eta.limit=1",
    ]
    with TemporaryDirectory() as folder:
        encoder = with_random_weights(Path(folder)) if CARRIED.exists() else NAME
        yield from run_rows("main64", [*dearest, f"model.encoder={encoder}"])
