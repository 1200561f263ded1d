"""Every contract of one model, at batch 1 and at the large batch."""

from collections.abc import Callable, Collection, Iterator

from benchmarks.timing import Row, Work, compare, measure
from benchmarks.workloads import LARGE_BATCH, Batch, operation, scene_batch
from sprig.model.sprig import SprigModel
from sprig.model.v01.model import V01Model

INFERENCE = ("log_marginal", "map_parse", "posterior_usage")
SAMPLES = 64


def contract_rows(
    subject: str,
    model: SprigModel,
    large: bool = True,
    baseline: Callable[[str, Batch], Work] | None = None,
    compared: Collection[tuple[str, int]] = (),
) -> Iterator[Row]:
    """`compared` names the tasks and batch sizes that the baseline is timed on too.

    η changes only v0.1's training step, whose emission gradient it makes dense.
    """

    def rows(task: str, name: str, batch: Batch) -> list[Row]:
        size, work = len(batch["image"]), operation(name, model, batch)
        if baseline and (task, size) in compared:
            return compare(subject, task, size, work, baseline(name, batch))
        return [measure(subject, task, size, work)]

    model.requires_grad_()
    for size in (1, LARGE_BATCH) if large else (1,):
        batch = scene_batch(model, size)
        if isinstance(model, V01Model):
            for eta in (1, 0):
                model.eta.fill_(eta)
                yield from rows(f"step, η = {eta}", "step", batch)
        else:
            yield from rows("step", "step", batch)
        for task in INFERENCE:
            yield from rows(task, task, batch)
    for size in (1, SAMPLES):
        yield from rows("sample", "sample", scene_batch(model, size))
