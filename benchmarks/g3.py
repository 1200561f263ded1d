"""Gate G3: is this machine ready for a long run? Speed, loader wait, kill and resume, pictures.

With a CUDA GPU it trains main64 at batch 256. Without one it trains the smoke model on a pool of
scenes, and the speed is reported but not judged. Arguments are further overrides for `sprig-train`.
"""

import os
import signal
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import torch

from benchmarks import runs
from sprig.model.checkpoint import checkpoints_by_step
from sprig.train.compose import load_settings
from sprig.train.records import read_scalars

MIN_STEPS_PER_S, MAX_LOADER_WAIT = 2.0, 0.05
PICTURES = {"prompts", "layout_material", "parses", "atlas"}
ROWS = 12
GPU_RUN = ["+experiment=main64"]
# A CPU has no idle cores on which to encode captions during a step, so they are encoded beforehand.
CPU_RUN = ["+experiment=smoke", "data.pool=512"]


def kill_and_resume(overrides: list[str], run_dir: Path, output: Path) -> int:
    """SIGKILL after the first checkpoint, then finish. Returns the step that was saved."""
    process = runs.start(overrides, output)
    while not checkpoints_by_step(run_dir):
        process.join(0.5)
        if process.exitcode is not None:
            sys.exit(f"the run ended before it could be killed:\n{output.read_text()}")
    assert process.pid is not None
    os.kill(process.pid, signal.SIGKILL)
    process.join()
    saved = max(checkpoints_by_step(run_dir))
    runs.train(overrides, output)
    return saved


def run_checks(extra: list[str], scratch: Path) -> list[tuple[bool | None, str]]:
    """Each check's verdict, None if it is not judged here, and its figures."""
    on_gpu, run_dir, output = torch.cuda.is_available(), scratch / "run", scratch / "out"
    every = 25 if on_gpu else 2
    overrides = [
        *(GPU_RUN if on_gpu else CPU_RUN),
        f"run_dir={run_dir}",
        f"trainer.max_steps={ROWS * every}",
        f"trainer.log_every_n_steps={every}",
        f"checkpoint.every={ROWS * every // 2}",
        "logger.mode=offline",
        *extra,
    ]
    settings = load_settings(overrides)
    saved = kill_and_resume(overrides, run_dir, output)
    rows, last = read_scalars(run_dir), settings.trainer.max_steps
    rate, wait = (
        median(row[key] for row in rows if key in row)
        for key in ("speed/steps_per_s", "speed/loader_wait_share")
    )
    steps = [row["step"] for row in rows]
    resumed = f"Resuming at step {saved} " in output.read_text()
    drawn = {path.parent.name for path in run_dir.glob(f"pictures/*/step-{last:07d}.png")}
    batch = settings.data["batch_size"]
    return [
        (
            rate > MIN_STEPS_PER_S if (settings.name, batch) == ("main64", 256) else None,
            f"{rate:.2f} steps/s for {settings.name} at batch {batch} "
            f"(over {MIN_STEPS_PER_S:g} wanted of main64 at batch 256)",
        ),
        (
            wait <= MAX_LOADER_WAIT,
            f"the loader takes {wait:.1%} of the time (at most {MAX_LOADER_WAIT:.0%} wanted; "
            "data.pool=N makes and embeds N scenes beforehand)",
        ),
        (
            resumed and steps == sorted(set(steps)) and steps[-1] == last,
            f"killed after saving step {saved}; the log has {len(steps)} rows for "
            f"{len(set(steps))} steps and ends at step {steps[-1]}",
        ),
        (drawn >= PICTURES, f"pictures: {', '.join(sorted(drawn))}"),
    ]


def main() -> None:
    with TemporaryDirectory() as scratch:
        checks = run_checks(sys.argv[1:], Path(scratch))
    for verdict, figures in checks:
        print({True: "PASS   ", False: "FAIL   ", None: "SKIPPED"}[verdict], figures)
    sys.exit(any(verdict is False for verdict, _ in checks))


if __name__ == "__main__":
    main()
