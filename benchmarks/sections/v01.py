"""The v0.1 model's contracts at both sizes, untrained and after a short run."""

from collections.abc import Iterator
from functools import partial

from benchmarks.baseline.model import Baseline
from benchmarks.sections.contracts import INFERENCE, SAMPLES, contract_rows
from benchmarks.timing import Row, Work
from benchmarks.workloads import ON_GPU, Batch, new_model, operation, train, warm_up

# Steps and their batch size.
SHORT_RUN = (
    {"main64": (60, 32), "smoke": (60, 32)} if ON_GPU else {"main64": (20, 2), "smoke": (40, 8)}
)
COMPARED = [*((task, 1) for task in INFERENCE), ("sample", SAMPLES)]


def _on(baseline: Baseline, task: str, batch: Batch) -> Work:
    return operation(task, baseline, batch)


def rows() -> Iterator[Row]:
    warm_up()
    for name, (steps, size) in SHORT_RUN.items():
        model = new_model(name)
        baseline = partial(_on, Baseline(model))
        yield from contract_rows(f"{name}, untrained", model, True, baseline, COMPARED)
        train(model, steps, size)
        yield from contract_rows(f"{name}, after {steps} steps", model, ON_GPU or name == "smoke")
