"""main64's networks on other canvases."""

from collections.abc import Iterator
from functools import partial

from benchmarks.timing import Row, measure
from benchmarks.workloads import ON_GPU, new_model, operation, scene_batch, warm_up
from sprig.lattice import get_lattice

CANVASES = [(32, 32), (64, 64), (64, 128), (128, 128), (256, 256)]
BATCH = 32 if ON_GPU else 2
SAMPLES = 8


def rows() -> Iterator[Row]:
    warm_up()
    for height, width in CANVASES:
        model, subject = new_model("main64", canvas=[height, width]), f"{width}×{height}"
        row = measure(subject, "lattice", 1, partial(get_lattice.__wrapped__, (height, width)))
        row.extra = {"pixels": height * width, "regions": model.lattice.n_regions}
        yield row
        size = BATCH if height * width <= 128**2 else max(1, BATCH // 8)
        counts = {"step": size, "log_marginal": size, "map_parse": size, "sample": SAMPLES}
        for task, count in counts.items():
            yield measure(subject, task, count, operation(task, model, scene_batch(model, count)))
