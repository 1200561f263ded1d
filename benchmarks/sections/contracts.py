"""Every contract of one model, at batch 1 and at the large batch."""

from collections.abc import Iterator

from benchmarks.timing import Row, measure
from benchmarks.workloads import LARGE_BATCH, operation, scene_batch
from sprig.model.sprig import SprigModel

INFERENCE = ("log_marginal", "map_parse", "posterior_usage")
SAMPLES = 64


def contract_rows(subject: str, model: SprigModel, large: bool = True) -> Iterator[Row]:
    """η changes only the training step, whose emission gradient it makes dense."""
    model.requires_grad_()
    for size in (1, LARGE_BATCH) if large else (1,):
        batch = scene_batch(model, size)
        for eta in (1, 0):
            model.eta.fill_(eta)
            yield measure(subject, f"step, η = {eta}", size, operation("step", model, batch))
        for task in INFERENCE:
            yield measure(subject, task, size, operation(task, model, batch))
    for size in (1, SAMPLES):
        yield measure(subject, "sample", size, operation("sample", model, scene_batch(model, size)))
