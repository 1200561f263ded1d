"""`sprig eval`."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer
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
    dataset: Annotated[
        Path | None, typer.Option(help="Measure on this dataset.", show_default="a run's own data")
    ] = None,
    scenes: Annotated[
        bool, typer.Option("--scenes", help="Add the gates on generated scenes to other data.")
    ] = False,
    prompt: Annotated[
        list[str] | None, typer.Option(help="Add a prompt to the report's grids. May repeat.")
    ] = None,
    seed: Seed = 0,
    device: Device = "cpu",
    as_json: Annotated[bool, typer.Option("--json", help="Print metrics.json.")] = False,
) -> None:
    """Measure a model on its own data, beside codecs and controls."""
    from sprig.eval.origin import training_data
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
            loaded,
            out,
            quick=quick,
            seed=seed,
            dataset=dataset,
            scenes=scenes,
            trained_on=training_data(model),
            prompts=prompt or (),
            name=name,
        )
    if as_json:
        say(json.dumps(metrics))
    else:
        _print_tables(metrics)
        say(f"Wrote {out / METRICS} and {out / REPORT}")


def _print_tables(metrics: Mapping[str, Any]) -> None:
    from sprig.eval.progress import PipeSafeConsole
    from sprig.eval.report import format_interval, format_number

    def start(name: str, entry: Mapping[str, Any]) -> list[str]:
        return [name, format_number(entry["value"]), format_interval(entry["interval"])]

    def show(table: Table, entries: Mapping[str, Any]) -> None:
        PipeSafeConsole(width=100).print(table)  # a narrower one would cut the names
        reasons = {name: entry["reason"] for name, entry in entries.items() if "reason" in entry}
        for reason in dict.fromkeys(reasons.values()):
            say(f" {', '.join(name for name in reasons if reasons[name] == reason)}: {reason}")
        say("")

    for part in ("gates", "strict"):
        if gates := metrics[part]:
            table = Table(part, "value", "95% interval", "threshold", "status", box=None)
            for name, gate in gates.items():
                status = Text(gate["status"], _STYLES[gate["status"]])
                table.add_row(*start(name, gate), format_number(gate["threshold"]), status)
            show(table, gates)
    dataset = metrics.get("dataset", {})
    if "metrics" in dataset:
        controls = {name: control["metrics"] for name, control in dataset["controls"].items()}
        titles = (name.replace("_", " ") for name in controls)
        table = Table("dataset", "value", "95% interval", *titles, box=None)
        for name, entry in dataset["metrics"].items():
            others = (
                format_number(c[name]["value"]) if name in c else "" for c in controls.values()
            )
            table.add_row(*start(name, entry), *others)
        show(table, dataset["metrics"])
    for name, row in dataset.get("bpd", {}).items():
        ours, webp, png = (format_number(row[key]) for key in ("value", "webp", "png"))
        beside = f"lossless WebP {webp}, PNG {png}, uniform pixels {row['uniform']:g}"
        seen = "; training images" if row["held_out"] is False else ""
        say(f"dataset {name}: {ours} bpd on {row['n']} images ({beside}){seen}")
    for data in metrics["measured_on"]:
        say(f"Measured on {data}.")
