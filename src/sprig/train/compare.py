"""Runs side by side: those that differ only in their seed are one group."""

import io
import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from PIL import Image

from sprig.errors import SprigError
from sprig.train.records import is_run, read_config, read_scalars
from sprig.train.settings import flatten

# These change where and how quickly a run goes, and not what it learns.
INCIDENTAL = (
    *("seed", "run_dir", "name", "logger", "checkpoint.", "data.workers", "data.val_batch_size"),
    *("trainer.accelerator", "trainer.threads", "trainer.log_every_n_steps"),
    *(f"callbacks.{name}" for name in ("grids", "progress", "throughput", "validation")),
)
MOST_KEYS_IN_A_LABEL = 3


@dataclass(frozen=True)
class Curve:
    """One run's values of a metric by step. A value that was not finite is None."""

    folder: Path
    seed: int | None
    values: dict[int, float | None]


@dataclass(frozen=True)
class Group:
    """`settings` are the ones in which the groups differ."""

    label: str
    settings: dict[str, Any]
    curves: list[Curve]

    def summary(self) -> dict[str, Any]:
        """Seeds are compared at the last step that all have, as one may be unfinished."""
        steps = set.intersection(*(set(curve.values) for curve in self.curves))
        if not steps:
            raise SprigError(f"the runs of {self.label} were never measured at the same step")
        values = [curve.values[max(steps)] for curve in self.curves]
        finite = [value for value in values if value is not None]
        whole = len(finite) == len(values)
        return {
            "label": self.label,
            "settings": self.settings,
            "runs": [str(curve.folder) for curve in self.curves],
            "seeds": [curve.seed for curve in self.curves],
            "step": max(steps),
            "values": values,
            "mean": fmean(finite) if whole else None,
            "sd": stdev(finite) if whole and len(finite) > 1 else None,
        }


def _essential(config: Mapping[str, Any]) -> dict[str, Any]:
    own = flatten(config).items()
    return {k: v for k, v in own if v is not None and not k.startswith(INCIDENTAL)}


def variant_of(config: Mapping[str, Any]) -> str:
    """A name that the runs of one group share."""
    return f"{config['name']}-{zlib.crc32(repr(sorted(_essential(config).items())).encode()):08x}"


def group_runs(paths: Sequence[Path], metric: str) -> list[Group]:
    """A path is a run's folder, or a sweep's."""
    found: dict[str, list[Curve]] = defaultdict(list)
    configs: dict[str, dict[str, Any]] = {}
    for folder in {run.resolve(): run for path in paths for run in _runs_in(path)}.values():
        config, rows = read_config(folder), read_scalars(folder)
        values = {row["step"]: row[metric] for row in rows if metric in row}
        if not values:
            logged = ", ".join(sorted({name for row in rows for name in row} - {"step"}))
            raise SprigError(f"{folder} has logged no {metric}; it has {logged or 'nothing yet'}")
        settings = _essential(config)
        configs[key := repr(sorted(settings.items()))] = settings
        found[key].append(Curve(folder, config.get("seed"), values))
    keys = dict.fromkeys(key for config in configs.values() for key in config)
    varied = [k for k in keys if len({repr(config.get(k)) for config in configs.values()}) > 1]
    groups = []
    for key, curves in found.items():
        settings = {name: configs[key].get(name) for name in varied}
        label = " ".join(f"{name}={value}" for name, value in settings.items())
        if not 0 < len(varied) <= MOST_KEYS_IN_A_LABEL:
            label = f"{curves[0].folder}{', ...' * (len(curves) > 1)}"
        groups.append(Group(label, settings, curves))
    return groups


def plot_curves(groups: Sequence[Group], metric: str) -> Image.Image:
    """A thin line for each run, and a thick one for each group's mean."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    with rc_context(
        {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}
    ):
        figure = Figure((8, 5), dpi=120, layout="constrained")
        axes, means = figure.subplots(), []
        for index, group in enumerate(groups):
            style: dict[str, Any] = {
                "color": f"C{index % 10}",
                "ls": ["-", "--", ":"][index // 10 % 3],
            }
            runs = [{s: v for s, v in c.values.items() if v is not None} for c in group.curves]
            for run in runs:
                axes.plot(list(run), list(run.values()), linewidth=0.8, alpha=0.45, **style)
            steps = sorted(set.intersection(*map(set, runs)))
            mean = [fmean(run[step] for run in runs) for step in steps]
            means += axes.plot(steps, mean, linewidth=2, marker="." * (len(steps) < 50), **style)
        axes.set(xlabel="step", ylabel=metric)
        axes.locator_params("x", integer=True)
        axes.grid(alpha=0.25)
        axes.legend(means, [f"{group.label} (n = {len(group.curves)})" for group in groups])
        figure.savefig(file := io.BytesIO(), format="png")
    return Image.open(file)


def _runs_in(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        if path.name == "multirun.yaml":  # from a shell's SWEEP/*
            return
        raise SprigError(f"{path} is not a folder")
    if is_run(path):
        yield path
        return
    runs = sorted(filter(is_run, (*path.glob("*/"), *path.glob("*/*/"))))
    if not runs:
        raise SprigError(f"{path} is not a run's folder, and holds none")
    yield from runs
