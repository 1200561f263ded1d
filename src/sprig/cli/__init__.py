"""The `sprig` command. Command modules import torch inside their functions, never at the top."""

import io
import sys
from collections.abc import Sequence
from importlib import import_module
from pkgutil import iter_modules

import typer

from sprig.cli.terminal import say, warnings_as_notes
from sprig.errors import SprigError
from sprig.process import tune_process


def build_app() -> typer.Typer:
    """Every module in `sprig.cli.commands` adds its commands through `register(app)`."""
    app = typer.Typer(
        help="Sample, parse, score and edit images with a probabilistic image grammar.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
    )
    app.callback()(lambda: None)
    package = import_module("sprig.cli.commands")
    for module in iter_modules(package.__path__, f"{package.__name__}."):
        import_module(module.name).register(app)
    return app


def main(arguments: Sequence[str] | None = None) -> None:
    tune_process()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)
    with warnings_as_notes():
        try:
            build_app()(arguments, prog_name="sprig")
        except (SprigError, OSError) as error:
            say(f"error: {error}", err=True)
            sys.exit(1)
