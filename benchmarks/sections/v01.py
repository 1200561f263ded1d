"""The v0.1 model's contracts at both sizes, untrained and after a short run."""

from collections.abc import Iterator

from benchmarks.baseline.model import Baseline
from benchmarks.sections.contracts import INFERENCE, SAMPLES, contract_rows
from benchmarks.timing import Row, measure
from benchmarks.workloads import ON_GPU, new_model, operation, scene_batch, train, warm_up

# Steps and their batch size.
SHORT_RUN = (
    {"main64": (60, 32), "smoke": (60, 32)} if ON_GPU else {"main64": (20, 2), "smoke": (40, 8)}
)


def rows() -> Iterator[Row]:
    warm_up()
    for name, (steps, size) in SHORT_RUN.items():
        model, subject = new_model(name), f"{name}, untrained"
        yield from contract_rows(subject, model)
        baseline = Baseline(model)
        for task, count in {**dict.fromkeys(INFERENCE, 1), "sample": SAMPLES}.items():
            work = operation(task, baseline, scene_batch(model, count))
            yield measure(subject, task, count, work, "baseline")
        train(model, steps, size)
        yield from contract_rows(f"{name}, after {steps} steps", model, ON_GPU or name == "smoke")
