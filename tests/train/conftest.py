import itertools
import os
import signal
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pytest
import torch

from benchmarks import runs

PATIENCE = 300
QUIET = {"OMP_NUM_THREADS": "1", "WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false"}


@dataclass
class Ended:
    status: int
    output: str


class Run:
    """A run folder of one experiment, and real processes that train in it."""

    def __init__(self, folder: Path, experiment, settings):
        self.folder, self.dir = folder, folder / "run"
        self.folder.mkdir(exist_ok=True)
        self.base = [f"+experiment={experiment}", "trainer.accelerator=cpu", f"run_dir={self.dir}"]
        self.base += settings
        self.numbers, self.outputs = itertools.count(), {}

    def start(self, *overrides, env=None):
        output = self.folder / f"output-{next(self.numbers)}.txt"
        process = runs.start([*self.base, *overrides], output, QUIET | (env or {}))
        self.outputs[process] = output
        return process

    def wait(self, process) -> Ended:
        process.join(PATIENCE)
        assert process.exitcode is not None, self.outputs[process].read_text()
        return Ended(process.exitcode, self.outputs[process].read_text())

    def attempt(self, *overrides, env=None) -> Ended:
        return self.wait(self.start(*overrides, env=env))

    def train(self, *overrides, env=None) -> str:
        ended = self.attempt(*overrides, env=env)
        assert ended.status == 0, ended.output
        return ended.output

    def refusal(self, *overrides) -> str:
        """The one line with which the command fails."""
        ended = self.attempt(*overrides)
        assert ended.status == 1, ended.output
        [line] = ended.output.splitlines()
        assert line.startswith("error: ")
        return line

    def fault(self, kind, **options) -> str:
        """An override that adds a callback of faults.py."""
        pairs = "".join(f",{key}:{value!r}" for key, value in options.items())
        return f"+callbacks.{kind.lower()}={{_target_:tests.train.faults.{kind}{pairs}}}"

    def spy(self) -> str:
        return self.fault("Spy", folder=str(self.folder))

    def spied(self, rank=0):
        return torch.load(self.folder / f"spy-{rank}.pt")

    def hold(self, step) -> str:
        for file in [self.folder / "go", *self.folder.glob("held-*")]:
            file.unlink(missing_ok=True)
        return self.fault("Hold", step=step, folder=str(self.folder))

    def held(self, rank=0, command=None) -> int:
        """Waits until `rank` is held, and gives its pid."""
        file, deadline = self.folder / f"held-{rank}", time.monotonic() + PATIENCE
        while not file.exists():
            if command is not None:
                assert command.poll() is None, command.stdout.read()
            else:
                newest, output = list(self.outputs.items())[-1]
                assert newest.is_alive(), output.read_text()
            assert time.monotonic() < deadline
            time.sleep(0.02)
        return int(file.read_text())

    def release(self):
        (self.folder / "go").touch()

    def state(self):
        return runs.final_state(self.dir)

    def rows(self):
        return runs.repeatable_rows(self.dir)

    def files(self, folder):
        paths = sorted((self.dir / folder).rglob("*.*"))
        return {str(path.relative_to(self.dir / folder)): path.read_bytes() for path in paths}

    def assert_same_as(self, other):
        assert runs.unequal(self.state(), other.state()) == []
        assert self.rows() == other.rows()
        assert self.files("pictures") == other.files("pictures")

    def close(self):
        self.release()
        for process in self.outputs:
            if process.exitcode is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)


@pytest.fixture(scope="session")
def new_run(tmp_path_factory):
    made = []

    def make(experiment="tiny", *settings):
        made.append(Run(tmp_path_factory.mktemp("train"), experiment, settings))
        return made[-1]

    yield make
    for run in made:
        run.close()


@pytest.fixture
def run(new_run):
    run = new_run()
    yield run
    run.close()


@pytest.fixture(scope="session")
def unbroken(new_run):
    """The tiny experiment's 24 steps in one go. Tests only read it."""
    run = new_run()
    run.train()
    return run
