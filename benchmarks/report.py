"""The tables and the plot of a set of results."""

from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.markdown import table
from benchmarks.results import Results
from benchmarks.timing import Row


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _ms(row: Row | None) -> str:
    return "" if row is None else f"{number(1000 * row.each)} ±{row.spread:.0%}"


def _gib(row: Row) -> str:
    return "" if row.peak_gib is None else f"{row.peak_gib:.1f}"


def find(rows: list[Row], subject: str, task: str, **wanted: object) -> Row | None:
    wanted = {"subject": subject, "task": task, "path": "ours"} | wanted
    return next((r for r in rows if all(getattr(r, k) == v for k, v in wanted.items())), None)


def _pairs(rows: list[Row]) -> Iterator[tuple[Row, Row]]:
    """Each of the baseline's rows, after ours for the same task and batch."""
    for plain in rows:
        if plain.path == "baseline":
            yield find(rows, plain.subject, plain.task, count=plain.count), plain


def _against_baseline(rows: list[Row]) -> str:
    header = "Model", "Task", "Batch", "Ours, ms", "Baseline, ms", "Ratio"
    lines = [
        (
            ours.subject,
            ours.task,
            ours.count,
            _ms(ours),
            _ms(plain),
            f"{plain.each / ours.each:.1f}×",
        )
        for ours, plain in _pairs(rows)
    ]
    return table(header, lines)


def _contracts(rows: list[Row]) -> str:
    lines = []
    for row in rows:
        if row.path == "ours" and row.count == 1:
            same = [
                r for r in rows if (r.subject, r.task, r.path) == (row.subject, row.task, "ours")
            ]
            large = [(r.count, _ms(r), _gib(r)) for r in same if r.count > 1] or [("",) * 3]
            lines.append((row.subject, row.task, _ms(row), *large[0]))
    header = "Model", "Task", "Batch 1, ms", "Large batch", "ms", "Peak, GiB"
    return f"{_against_baseline(rows)}\n\n{table(header, lines)}"


def _plain(rows: list[Row]) -> str:
    lines = [(r.subject, r.task, r.count, _ms(r)) for r in rows]
    return table(("Of", "Task", "At once", "ms"), lines)


def _limits(rows: list[Row]) -> str:
    lines = [
        (
            r.task,
            r.count,
            _ms(r),
            number(1000 * r.extra["floor"]),
            f"{r.extra['floor'] / r.each:.0%}",
        )
        for r in rows
    ]
    return table(("Stage", "Batch", "ms", "Floor, ms", "Share of the limit"), lines)


def _scale(rows: list[Row]) -> str:
    tasks, lines = ("step", "log_marginal", "map_parse", "sample"), []
    for row in rows:
        if row.task == "lattice":
            own = [find(rows, row.subject, task) for task in tasks]
            built = f"{row.extra['regions']:,}", _ms(row)
            lines.append((row.subject, *built, own[0].count, *map(_ms, own), _gib(own[0])))
    header = "Canvas", "Regions", "Lattice, ms", "Batch", *tasks, "Step's peak, GiB"
    return table(header, lines)


def _data(rows: list[Row]) -> str:
    lines = [(r.task, r.subject, r.count, _ms(r), number(1 / r.each)) for r in rows]
    return table(("Task", "With", "At once", "ms", "A second"), lines)


def _trainer(rows: list[Row]) -> str:
    header = "Experiment", "Batch", "ms", "Images/s", "Loader's share", "First step after", "GiB"
    lines = [
        (
            *(row.subject, row.count, _ms(row), number(1 / row.each)),
            *(f"{row.extra['loader_share']:.0%}", f"{row.extra['first_step']:.0f} s", _gib(row)),
        )
        for row in rows
    ]
    return table(header, lines)


def _commands(rows: list[Row]) -> str:
    pairs = zip(rows[::2], rows[1::2], strict=True)
    lines = [(f"`{cold.subject}`", f"{cold.each:.1f}", f"{warm.each:.1f}") for cold, warm in pairs]
    return table(("Command", "Cold, s", "Warm, s"), lines)


_TABLES: dict[str, Callable[[list[Row]], str]] = {
    "kernels": _against_baseline,
    "derivations": _plain,
    "tasks": _plain,
    "v01": _contracts,
    "bind": _contracts,
    "limits": _limits,
    "scale": _scale,
    "data": _data,
    "trainer": _trainer,
    "commands": _commands,
    "release": _against_baseline,
}


def tables(results: Results) -> dict[str, str]:
    return {name: _TABLES[name](rows) for name, rows in results.items()}


def plot_scale(rows: list[Row], path: Path) -> None:
    from matplotlib.figure import Figure

    canvases = {row.subject: row.extra["pixels"] for row in rows if row.task == "lattice"}
    pixels = list(canvases.values())
    figure = Figure(figsize=(7, 4.2), layout="constrained")
    axes = figure.subplots()
    for task in ("step", "map_parse", "log_marginal", "sample"):
        times = [1000 * find(rows, canvas, task).each for canvas in canvases]
        axes.loglog(pixels, times, marker="o", label="training step" if task == "step" else task)
    per_pixel = 1000 * find(rows, "64×64", "step").each / 64**2
    line = [per_pixel * count for count in pixels]
    axes.loglog(pixels, line, ":", color="grey", label="in proportion to the pixels")
    axes.set_xticks(pixels, list(canvases))
    axes.set_xticks([], minor=True)
    axes.set(xlabel="canvas", ylabel="ms an image", title="Cost against canvas size, main64")
    axes.grid(alpha=0.3)
    axes.legend(frameon=False)
    figure.savefig(path, dpi=110)
