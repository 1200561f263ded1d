"""`sprig demo`."""

import os
from importlib.util import find_spec
from typing import Annotated

import typer

from sprig.cli.options import Device, Model
from sprig.cli.terminal import say
from sprig.errors import SprigError


def register(app: typer.Typer) -> None:
    app.command()(demo)


def demo(
    model: Model = None,
    port: Annotated[
        int | None, typer.Option(min=1, max=65535, show_default="the first free one from 7860")
    ] = None,
    device: Device = "cpu",
) -> None:
    """Serve a page, to this machine only, to sample, upload, parse and edit."""
    if find_spec("gradio") is None:
        raise SprigError(
            'the demo needs Gradio, the "demo" extra of sprig-grammar; '
            'in your checkout of SPRIG, run: pip install ".[demo]"'
        )
    os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"

    from sprig.demo.page import serve
    from sprig.model.load import load_sprig

    page = serve(load_sprig(model, device=device), port)
    say(f"Open {page.local_url} in a browser. Ctrl-C stops it.")
    page.block_thread()
