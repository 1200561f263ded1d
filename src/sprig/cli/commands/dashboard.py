"""`sprig dashboard`."""

from typing import Annotated

import typer

from sprig.cli.terminal import say


def register(app: typer.Typer) -> None:
    app.command()(dashboard)


def dashboard(
    project: Annotated[str, typer.Option(help="As in logger.project.")] = "sprig",
    entity: Annotated[
        str | None, typer.Option(help="As in logger.entity.", show_default="your default team")
    ] = None,
) -> None:
    """Add a view to your wandb project: likelihood, health with its alarms, seeds and samples."""
    from sprig.train.dashboard import save_dashboard

    say(f"The dashboard is at {save_dashboard(project, entity)}")
