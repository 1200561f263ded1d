"""The kernel tests, a few training steps and the benchmarks on a CUDA GPU, in under ten minutes.

Only `sprig-train` needs Hydra, pydantic and T5. For a machine without them or a network,
`make gpu-wheels` leaves what it takes in .whl/.
"""

import os
import signal
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic

import torch

ROOT = Path(__file__).parent.parent
OUT = Path(os.environ.get("SPRIG_BENCH_OUT", "runs/bench"))
SECONDS = 570
PYTEST = "-m", "pytest", "-q", "-p", "no:cacheprovider"
# `v01` and `scale` take minutes more than there is room for; `make bench` has them.
SECTIONS = "trainer", "kernels", "limits", "bind"
# Each is a process of its own. If time runs out, the later ones are the ones lost.
STAGES = {
    "kernel tests": (*PYTEST, "-n", "4", "tests/kernels/test_triton_kernels.py"),
    "reference cases": (*PYTEST, "-n", "4", "tests/model/test_reference.py"),
    "training steps": ("-m", "benchmarks.gpu_steps"),
    **{
        f"benchmark: {section}": ("-m", "benchmarks.all", "--out", str(OUT), section)
        for section in SECTIONS
    },
}


def _install_wheels(target: str) -> bool:
    """Make the trainer's packages importable in later stages. False if they are not to be had."""
    if all(map(find_spec, ("hydra", "pydantic"))):
        return True
    wheels = sorted(ROOT.glob(".whl/*.whl"))
    if wheels:
        install = "-m", "pip", "install", "-q", "--no-index", "--no-deps", "--target", target
        subprocess.run([sys.executable, *install, *wheels], check=True)
        os.environ["PYTHONPATH"] = os.pathsep.join([target, os.environ.get("PYTHONPATH", "")])
    return bool(wheels)


def run_stage(arguments: tuple[str, ...], seconds: float) -> str:
    if seconds <= 0:
        return "OUT OF TIME"
    command = [sys.executable, "-u", *arguments]
    with subprocess.Popen(command, cwd=ROOT, start_new_session=True) as process:
        try:
            return "FAIL" if process.wait(seconds) else "PASS"
        except subprocess.TimeoutExpired:
            return "OUT OF TIME"
        finally:
            if process.returncode is None:  # with its workers, which hold GPU memory
                os.killpg(process.pid, signal.SIGKILL)


def main() -> None:
    if not torch.cuda.is_available():
        sys.exit("gpu-check needs a CUDA GPU, and torch finds none on this machine")
    deadline, lines = monotonic() + SECONDS, {}
    with TemporaryDirectory() as packages:
        can_train = _install_wheels(packages)
        for name, arguments in STAGES.items():
            if name == "benchmark: trainer" and not can_train:
                lines[f"{name}: no Hydra or pydantic; see `make gpu-wheels`"] = "SKIPPED"
                continue
            print(f"\n== {name}", flush=True)
            start = monotonic()
            verdict = run_stage(arguments, deadline - start)
            lines[f"{name} ({monotonic() - start:.0f} s)"] = verdict
    print("", *(f"{verdict:12}{name}" for name, verdict in lines.items()), sep="\n")
    sys.exit(not set(lines.values()) <= {"PASS", "SKIPPED"})


if __name__ == "__main__":
    main()
