"""Tiny training runs in real processes, for the kill test, the soak and the trainer's tests.

Each process is forked from a server that has already imported torch and Lightning, and then runs
what `sprig-train` runs. That saves several seconds a start.
"""

import multiprocessing
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

import torch

from sprig.model.checkpoint import RAW, read_newest
from sprig.train.records import read_scalars

PRELOADED = ["sprig.train.fit", "sprig.train.main", "sprig.callbacks.grids"]
# What a resumed run must share with an unbroken one. The rest of a checkpoint is bookkeeping.
STATE = ("global_step", "state_dict", RAW, "optimizer_states", "recent", "callbacks")


def start(
    overrides: Sequence[str], output: Path, env: Mapping[str, str] | None = None
) -> BaseProcess:
    """`sprig-train OVERRIDES` as the leader of a new process group, printing to `output`."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(PRELOADED)
    output.write_text("")
    process = context.Process(target=_train, args=(overrides, output, env or {}))
    process.start()
    return process


def _train(overrides: Sequence[str], output: Path, env: Mapping[str, str]) -> None:
    from sprig.train.main import main

    os.setpgid(0, 0)
    os.environ.update(env)
    if threads := env.get("OMP_NUM_THREADS"):  # torch read the server's value when it was imported
        torch.set_num_threads(int(threads))
    multiprocessing.set_start_method(None, force=True)
    with output.open("a") as file:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(file.fileno(), stream.fileno())
    main(overrides)


def final_state(run_dir: Path) -> dict[str, Any]:
    """Every tensor and number of the newest checkpoint's training state, by path."""
    checkpoint = read_newest(run_dir)[1]
    return dict(_leaves({part: checkpoint.get(part) for part in STATE}, ""))


def unequal(first: Mapping[str, Any], second: Mapping[str, Any]) -> list[str]:
    """The paths at which two states are not the same bit for bit."""

    def same(a: Any, b: Any) -> bool:
        return torch.equal(a, b) if torch.is_tensor(a) and torch.is_tensor(b) else a == b

    return [key for key in {**first, **second} if not same(first.get(key), second.get(key))]


def _leaves(value: Any, path: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, list | tuple):
        value = dict(enumerate(value))
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _leaves(item, f"{path}/{key}")
    else:
        yield path, value


def finish(process: BaseProcess, output: Path) -> None:
    """Wait for a run that has to succeed."""
    process.join()
    if process.exitcode:
        sys.exit(f"the run ended with status {process.exitcode}:\n{output.read_text()}")


def train(overrides: Sequence[str], output: Path) -> None:
    finish(start(overrides, output), output)


def repeatable_rows(run_dir: Path) -> list[dict[str, Any]]:
    """The logged rows, without what depends on the clock or the machine."""
    return [
        {key: value for key, value in row.items() if not key.startswith(("speed/", "memory/"))}
        for row in read_scalars(run_dir)
    ]
