"""`sprig demo`."""

from contextlib import suppress
from typing import Annotated

import typer

from sprig.cli.options import Device, Model
from sprig.cli.startup import open_model
from sprig.cli.terminal import say


def register(app: typer.Typer) -> None:
    app.command()(demo)


def demo(
    model: Model = None,
    port: Annotated[
        int | None, typer.Option(min=1, max=65535, show_default="the first free one from 7860")
    ] = None,
    device: Device = "cpu",
) -> None:
    """Serve a page, to this machine only, to draw, understand and change pictures."""
    loaded = open_model(model, device, [""])

    from sprig.demo.actions import Actions
    from sprig.demo.examples import example_prompts
    from sprig.demo.server import listen

    actions = Actions(loaded, str(model or "the shipped model"), example_prompts(loaded, model))
    with listen(actions, port) as server, suppress(KeyboardInterrupt):
        say(f"Open {server.url} in a browser. Ctrl-C stops it.")
        server.serve_forever()
