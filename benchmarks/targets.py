"""The project's speed targets, and whether a set of results meets them."""

from collections.abc import Iterator

from benchmarks.markdown import table
from benchmarks.report import find, number
from benchmarks.results import Results

# What was measured, its value and unit, and the required and the hoped-for value.
Target = tuple[str, float, str, float, float | None]
MAIN = "main64, untrained"
AT_MOST = ("GiB", "× 64×64")


def _ratio(results: Results, section: str, subject: str, task: str) -> float:
    plain = find(results[section], subject, task, path="baseline")
    return plain.each / find(results[section], subject, task, count=plain.count).each


def _on_cpu(results: Results) -> Iterator[Target]:
    if "kernels" in results:
        for name, must, aim in [("main64", 12, 20), ("smoke", 20, 30)]:
            ratio = _ratio(results, "kernels", name, "step")
            yield f"Training step, {name}", ratio, "× the baseline", must, aim
    if "v01" in results:
        for task, must, aim in [("log_marginal", 8, 12), ("map_parse", 10, 20), ("sample", 15, 30)]:
            yield (
                f"`{task}`, main64",
                _ratio(results, "v01", MAIN, task),
                "× the baseline",
                must,
                aim,
            )
        if peak := find(results["v01"], MAIN, "step, η = 1", count=32).peak_gib:
            yield "Peak memory, main64 at batch 32", peak, "GiB", 8e9 / 2**30, None
    if "data" in results:
        yield (
            "Scenes on one core",
            1 / find(results["data"], "64×64", "scenes").each,
            "/s",
            1500,
            3000,
        )


def _on_gpu(results: Results) -> Iterator[Target]:
    if "kernels" in results:
        ratio = _ratio(results, "kernels", "main64", "sweep, forward and back")
        yield "Inside DP, forward and back", ratio, "× the baseline", 10, 25
    if "trainer" in results:
        step = find(results["trainer"], "main64", "sprig-train")
        yield "Training main64, with T5 and the loader", 1 / step.each, "images/s", 1500, 3000
        yield "Its peak memory", step.peak_gib, "GiB", 40e9 / 2**30, None


def targets(results: Results, on_gpu: bool) -> str:
    found = list((_on_gpu if on_gpu else _on_cpu)(results))
    if "scale" in results:
        large, small = (find(results["scale"], c, "step").each for c in ("128×128", "64×64"))
        found.append(("Training step at 128×128", large / small, "× 64×64", 5, 3))
    lines = []
    for what, value, unit, must, aim in found:
        met = value <= must if unit in AT_MOST else value >= must
        shown = f"{number(value)}{' ' * unit[0].isalpha()}{unit}"
        lines.append(
            (what, shown, number(must), number(aim) if aim else "", "yes" if met else "no")
        )
    return table(("Target", "Measured", "Must", "Aim", "Met"), lines)
