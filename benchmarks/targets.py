"""The headline figures of a set of results, beside the project's targets."""

from collections.abc import Iterator
from typing import NamedTuple

from benchmarks.markdown import table
from benchmarks.report import find, number
from benchmarks.results import Results
from benchmarks.timing import GIB, Row

MAIN = "main64, untrained"
RATIO, SINCE = "× the baseline", "× 0.2.0"
GAINS = {
    "Emission with trained weights": (2, 4),
    "Shipped model: a score, 32 at once": (2, 4),
    "Shipped model: a score, 1 at once": (2, 4),
    "Training step at 256×256": (3, 5),
}


class Figure(NamedTuple):
    what: str
    value: float
    unit: str
    must: float | None = None
    aim: float | None = None

    @property
    def is_met(self) -> bool:
        more_is_better = self.unit in (RATIO, SINCE, "images/s")
        return self.value >= self.must if more_is_better else self.value <= self.must


def _ratio(rows: list[Row], subject: str, task: str) -> float:
    plain = find(rows, subject, task, path="baseline")
    return plain.each / find(rows, subject, task, count=plain.count).each


def _kernels(rows: list[Row], on_gpu: bool) -> Iterator[Figure]:
    sweep = _ratio(rows, "main64", "sweep, forward and back")
    wanted = (10, 25) if on_gpu else (12, 20)
    yield Figure("Inside algorithm, forward and back, `main64`", sweep, RATIO, *wanted)
    for name in ("main64", "smoke"):
        yield Figure(f"Training step, `{name}`", _ratio(rows, name, "step"), RATIO)


def _v01(rows: list[Row], on_gpu: bool) -> Iterator[Figure]:
    for task in ("log_marginal", "map_parse", "sample"):
        yield Figure(f"`{task}`, `main64`", _ratio(rows, MAIN, task), RATIO)


def _bind(rows: list[Row], on_gpu: bool) -> Iterator[Figure]:
    for row in rows:
        if (row.subject, row.task, row.path) == ("bind64, shipped", "log_marginal", "ours"):
            yield Figure(f"Shipped model: a score, {row.count} at once", 1000 * row.each, "ms")


def _tasks(rows: list[Row], on_gpu: bool) -> Iterator[Figure]:
    for task, count, *wanted in [("score", 64, 15, 5), ("sample", 16, 100, 30)]:
        each = 1000 * find(rows, "pictures", task, count=count).each
        yield Figure(f"Picture model: a {task}, {count} at once", each, "ms", *wanted)


def _scale(rows: list[Row], on_gpu: bool) -> Iterator[Figure]:
    for canvas in ("128×128", "256×256"):
        ratio = find(rows, canvas, "step").each / find(rows, "64×64", "step").each
        yield Figure(f"Training step at {canvas}", ratio, "× 64×64")


def _trainer(rows: list[Row], on_gpu: bool) -> Iterator[Figure]:
    if on_gpu:
        (run,) = rows
        what = f"`sprig-train`, `main64` at batch {run.count}"
        yield Figure(what, 1 / run.each, "images/s", 1500, 3000)
        yield Figure("Its peak memory", run.peak_gib * GIB / 1e9, "GB", 40)
        return
    for name, *wanted in [("main64", 20, 10), ("bind64", 15, 5)]:
        wait = find(rows, name, "sprig-train").extra["first_step"]
        yield Figure(f"First step of `{name}`", wait, "s", *wanted)


def _commands(rows: list[Row], on_gpu: bool) -> Iterator[Figure]:
    new = find(rows, "sprig sample", "warm").each / find(rows, "import torch", "warm").each
    yield Figure("`sprig sample` with a new prompt", new, "× `import torch`", 1.7, 1.3)
    cold, warm = (find(rows, "sprig score", start).each for start in ("cold", "warm"))
    yield Figure("The first `sprig score` of a picture", cold / warm, "× a later one", 1.5, 1.1)


def _release(rows: list[Row], on_gpu: bool) -> Iterator[Figure]:
    for row in rows:
        if row.path == "ours":
            gain = _ratio(rows, row.subject, row.task)
            yield Figure(row.task, gain, SINCE, *GAINS.get(row.task, (1, 1.5)))


_FIGURES = {
    "kernels": _kernels,
    "v01": _v01,
    "bind": _bind,
    "tasks": _tasks,
    "scale": _scale,
    "trainer": _trainer,
    "commands": _commands,
    "release": _release,
}


def targets(results: Results, on_gpu: bool) -> str:
    lines = []
    for section, figures in _FIGURES.items():
        for figure in figures(results[section], on_gpu) if section in results else ():
            shown = f"{number(figure.value)}{' ' * figure.unit[0].isalpha()}{figure.unit}"
            wanted = (number(bound) if bound else "" for bound in (figure.must, figure.aim))
            met = "" if figure.must is None else "yes" if figure.is_met else "no"
            lines.append((figure.what, shown, *wanted, met))
    return table(("What", "Measured", "Must", "Aim", "Met"), lines)
