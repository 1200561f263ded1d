"""The binding model's contracts. Its baseline is its own reference path."""

from collections.abc import Iterator

from benchmarks.sections.contracts import INFERENCE, contract_rows
from benchmarks.timing import DEVICE, Row, Work
from benchmarks.workloads import Batch, new_model, operation, warm_up
from sprig import load_sprig
from sprig.kernels import use_backend


def rows() -> Iterator[Row]:
    warm_up()
    yield from contract_rows("bind64, untrained", new_model("bind64"))
    model = load_sprig(device=DEVICE)

    def baseline(task: str, batch: Batch) -> Work:
        return use_backend("reference")(operation(task, model, batch))

    compared = [(task, 1) for task in ("step", *INFERENCE)]
    yield from contract_rows("bind64, shipped", model, True, baseline, compared)
