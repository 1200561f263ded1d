"""`sprig eval`."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.table import Table
from rich.text import Text

from sprig.cli.options import Device, Model, Seed
from sprig.cli.terminal import say

_STYLES = {"PASS": "green", "FAIL": "red", "SKIPPED": "dim"}


def register(app: typer.Typer) -> None:
    app.command("eval")(evaluate_model)


def evaluate_model(
    out: Annotated[Path, typer.Option(help="Folder for metrics.json and report.html.")],
    model: Model = None,
    quick: Annotated[bool, typer.Option("--quick", help="Few cases: about a minute.")] = False,
    dataset: Annotated[Path | None, typer.Option(help="Also report bpd on this dataset.")] = None,
    prompt: Annotated[
        list[str] | None, typer.Option(help="Add a prompt to the report's grids. May repeat.")
    ] = None,
    seed: Seed = 0,
    device: Device = "cpu",
    as_json: Annotated[bool, typer.Option("--json", help="Print metrics.json.")] = False,
) -> None:
    """Measure a model against the published gates, strict gates and controls."""
    from sprig.eval.progress import showing_progress
    from sprig.eval.suite import METRICS, REPORT, evaluate
    from sprig.model.load import load_sprig
    from sprig.tasks.captions import encode

    loaded = load_sprig(model, device=device)
    if prompt:
        encode(loaded, prompt)  # refuses a bad prompt, or notes a cut one, before the long work
    name = str(model or "the shipped model")
    with showing_progress():
        metrics = evaluate(
            loaded, out, quick=quick, seed=seed, dataset=dataset, prompts=prompt or (), name=name
        )
    if as_json:
        say(json.dumps(metrics))
    else:
        _print_tables(metrics)
        say(f"Wrote {out / METRICS} and {out / REPORT}")


def _print_tables(metrics: Mapping[str, Any]) -> None:
    from sprig.eval.report import format_number

    for part in ("gates", "strict"):
        table = Table(part, "value", "95% interval", "threshold", "status", box=None)
        for name, gate in metrics[part].items():
            table.add_row(
                name,
                format_number(gate["value"]),
                " to ".join(map(format_number, gate["interval"] or [None])),
                format_number(gate["threshold"]),
                Text(gate["status"], _STYLES[gate["status"]]),
            )
        Console().print(table, "")
    for name, row in metrics.get("dataset", {}).get("bpd", {}).items():
        ours, webp = format_number(row["value"]), format_number(row["webp"])
        say(f"dataset {name}: {ours} bpd on {row['n']} images (lossless WebP {webp})")
