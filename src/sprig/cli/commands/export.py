"""`sprig export`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from sprig.cli.options import Model
from sprig.cli.terminal import say


def register(app: typer.Typer) -> None:
    app.command()(export)


def export(
    out: Annotated[Path, typer.Option(help="A new or empty folder.")],
    model: Model = None,
    weights: Annotated[
        Literal["ema", "raw", "best"], typer.Option(help="A run's averaged, last or best weights.")
    ] = "ema",
    release: Annotated[
        bool, typer.Option("--release", help="Use the format of the published v0.1.")
    ] = False,
) -> None:
    """Write a model's weights as safetensors, its config as JSON, and a model card."""
    from sprig.model.export import export_model
    from sprig.model.load import load_sprig

    folder = export_model(load_sprig(model, weights=weights), out, release)
    say(f"Wrote {', '.join(sorted(str(file) for file in folder.glob('[!.]*')))}")
