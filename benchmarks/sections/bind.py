"""The binding model's contracts. Its baseline is its own reference path."""

from collections.abc import Iterator

from benchmarks.sections.contracts import INFERENCE, contract_rows
from benchmarks.timing import DEVICE, Row, measure
from benchmarks.workloads import new_model, operation, scene_batch, warm_up
from sprig import load_sprig
from sprig.kernels import use_backend


def rows() -> Iterator[Row]:
    warm_up()
    yield from contract_rows("bind64, untrained", new_model("bind64"))
    model, subject = load_sprig(device=DEVICE), "bind64, shipped"
    yield from contract_rows(subject, model)
    batch = scene_batch(model, 1)
    for task, name in {"step, η = 0": "step", **{name: name for name in INFERENCE}}.items():
        with use_backend("reference"):
            row = measure(subject, task, 1, operation(name, model, batch), "baseline")
        yield row
