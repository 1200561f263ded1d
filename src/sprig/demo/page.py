"""The demo's page and its server."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import gradio as gr

from sprig.demo import actions
from sprig.demo.actions import State
from sprig.errors import InputChanged, SprigError
from sprig.model.sprig import SprigModel
from sprig.viz.grid import image_grid

LOOPBACK = "127.0.0.1"
MAX_UPLOAD = "256mb"
KEEP_FILES_SECONDS = 3600


def serve(model: SprigModel, port: int | None = None) -> gr.Blocks:
    """Start the page on this machine alone, whatever Gradio's environment variables say."""
    page = build_page(model)
    page.launch(
        server_name=LOOPBACK,
        server_port=port,
        share=False,
        ssr_mode=False,
        mcp_server=False,
        enable_monitoring=False,
        max_file_size=MAX_UPLOAD,
        # The default theme fetches its fonts from the web.
        theme=gr.themes.Default(font=["system-ui", "sans-serif"], font_mono=["monospace"]),
        css="#tree textarea { font-family: monospace; font-size: 11px; white-space: pre }",
        footer_links=[],
        prevent_thread_lock=True,
        quiet=True,
    )
    return page


def build_page(model: SprigModel) -> gr.Blocks:
    expiry = KEEP_FILES_SECONDS, KEEP_FILES_SECONDS
    with gr.Blocks(title="SPRIG", analytics_enabled=False, delete_cache=expiry) as page:
        state = gr.State(None)
        gr.Markdown(
            "# SPRIG\nSample or upload a picture. To edit it, click a leaf, "
            "say in the caption what should be there, and redraw."
        )
        with gr.Row():
            caption = gr.Textbox(
                "a red circle to the left of a blue square", label="Caption", scale=4, max_lines=1
            )
            seed = gr.Number(0, label="Seed", precision=0)
            region = gr.Textbox(label="Region", placeholder="x0,y0,x1,y1", max_lines=1)
        with gr.Row():
            sample = gr.Button("Sample", variant="primary")
            # A file, since Gradio's image input would convert it before our loader sees it.
            upload = gr.UploadButton("Upload", type="filepath")
            parse, redraw = gr.Button("Parse"), gr.Button("Redraw region")
            remove, recaption = gr.Button("Remove object"), gr.Button("Keep layout")
        # Gradio's pop-ups render HTML, so messages, which quote users' text, go in a text box.
        message = gr.Textbox(label="Result", interactive=False)
        with gr.Row():
            picture, overlay = _picture("Picture", "picture"), _picture("Cuts", "cuts")
            tree = gr.Textbox(
                label="Tree", lines=15, max_lines=15, autoscroll=False, elem_id="tree"
            )
        maps = _picture("Posterior, and where the bits go", "maps")
        shown = [state, message, picture, overlay, tree, maps, region]

        def show(action: Callable[..., State], *arguments: Any) -> dict[Any, Any]:
            with warnings.catch_warnings(
                record=True, category=InputChanged, action="always"
            ) as log:
                try:
                    new = action(*arguments)
                except SprigError as error:
                    return {message: f"Error: {error}"}
            notes = dict.fromkeys(f"Note: {warning.message}." for warning in log or ())
            values = (
                new,
                " ".join([new.message, *notes]),
                new.picture(),
                new.cuts(),
                str(new.parsed.tree),
                image_grid(new.maps.values(), 4, list(new.maps)) if new.maps else None,
                new.region,
            )
            return dict(zip(shown, values, strict=True))

        def choose(current: State | None, click: gr.SelectData) -> dict[Any, Any]:
            return show(actions.choose_leaf, current, *click.index)

        # One at a time: the actions share the model, its kernels' threads and the warning filters.
        wiring: dict[str, Any] = {"outputs": shown, "concurrency_id": "model"}
        events: list[tuple[Any, Callable[..., State], list[Any]]] = [
            (sample.click, actions.sample, [caption, seed]),
            (caption.submit, actions.sample, [caption, seed]),
            (upload.upload, actions.upload, [upload, caption]),
            (parse.click, actions.parse, [state, caption]),
            (redraw.click, actions.redraw, [state, region, caption, seed]),
            (remove.click, actions.remove, [state, region]),
            (recaption.click, actions.recaption, [state, caption, seed]),
        ]
        for listen, action, inputs in events:
            listen(partial(show, action, model), inputs, **wiring)
        for target in (picture, overlay):
            target.select(choose, [state], **wiring)
    return page


def _picture(label: str, name: str) -> gr.Image:
    return gr.Image(
        label=label, show_label=False, format="png", interactive=False, buttons=[], elem_id=name
    )
