"""`sprig compare`."""

from pathlib import Path
from typing import Annotated

import typer

from sprig.cli.options import Json
from sprig.cli.outputs import Outputs
from sprig.cli.terminal import say
from sprig.errors import SprigError


def register(app: typer.Typer) -> None:
    app.command()(compare)


def compare(
    runs: Annotated[list[Path], typer.Argument(help="Run folders, or a sweep's folder.")],
    metric: Annotated[str, typer.Option(help="A key of scalars.jsonl.")] = "val/bpd",
    out: Annotated[
        Path | None,
        typer.Option(help="A .png or a folder for the curves.", show_default="a new name here"),
    ] = None,
    as_json: Json = False,
) -> None:
    """Tabulate runs over their seeds, and draw their learning curves."""
    from sprig.train.compare import group_runs, plot_curves

    with Outputs("compare", out, as_json=as_json, default="curves.png") as outputs:
        if not (groups := group_runs(runs, metric)):
            raise SprigError("give the folder of a run, or of a sweep")
        rows = [group.summary() for group in groups]
        outputs.begin("curves")
        picture = outputs.write(".png", plot_curves(groups, metric))
        width = max(4, *(len(group.label) for group in groups))
        if not as_json:
            say(f"{'runs':{width}}  seeds      step  {metric:>10}  {'sd':>9}  each")
        for row in rows:
            each = " ".join(_number(value) for value in row["values"])
            spread = "" if row["sd"] is None else f"{row['sd']:.2g}"
            line = f"{row['label']:{width}}  {len(row['seeds']):5}  {row['step']:8}"
            line += f"  {_number(row['mean']):>{max(10, len(metric))}}  {spread:>9}  {each}"
            outputs.report({"metric": metric, **row, "out": picture}, line)
        outputs.finish()


def _number(value: float | None) -> str:
    return "nan" if value is None else f"{value:.4g}"
