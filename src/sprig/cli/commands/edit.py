"""`sprig edit`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from sprig.cli.options import Device, Json, Model, PicturesOut, Scale, Seed
from sprig.cli.outputs import Outputs
from sprig.cli.startup import open_model
from sprig.errors import SprigError


def register(app: typer.Typer) -> None:
    app.command()(edit)


def edit(
    image: Annotated[Path, typer.Argument(help="A picture, or a sample.")],
    region: Annotated[
        str | None, typer.Option(help="x0,y0,x1,y1 on the canvas, or x,y for the leaf there.")
    ] = None,
    to: Annotated[
        str | None, typer.Option(help="The caption to draw under.", show_default="the old one")
    ] = None,
    caption: Annotated[
        str | None, typer.Option(help="What the picture shows now.", show_default="the tree's")
    ] = None,
    tree: Annotated[
        Path | None, typer.Option(help="Its tree file.", show_default="the best parse")
    ] = None,
    keep_layout: Annotated[
        bool,
        typer.Option("--keep-layout", help="Keep the region's cuts too, as without --region."),
    ] = False,
    n: Annotated[int, typer.Option(min=1, help="Versions.")] = 1,
    seed: Seed = 0,
    scale: Scale = None,
    out: PicturesOut = None,
    model: Model = None,
    device: Device = "cpu",
    as_json: Json = False,
) -> None:
    """Redraw one region of a picture, or keep its layout under a new caption."""
    if region is None and to is None and not keep_layout:
        raise SprigError("say what to change: a --region, a new caption with --to, or both")
    outputs = Outputs("edit", out, [image, tree], model, as_json, default="edited.png")
    loaded = open_model(model, device, [caption or "", to])

    from sprig.cli.sheets import Sheets
    from sprig.tasks.editing import read_region, redraw, region_rect
    from sprig.tasks.inputs import load
    from sprig.tasks.parsing import parse
    from sprig.tasks.tree_files import load_parsed

    place = None if region is None else read_region(region)
    sheets, source = Sheets(outputs, loaded, scale, n + 1), load(loaded, image)
    original = load_parsed(loaded, source, tree) if tree else parse(loaded, source, caption or "")
    if caption is not None:
        original = replace(original, caption=caption)
    rect = region_rect(original.tree, place)
    versions = redraw(loaded, original, rect, to, n, seed, keep_layout=keep_layout or not place)
    with outputs:
        outputs.begin(image.stem, image)
        record = {
            "file": str(image),
            "caption": versions[0].caption,
            "resized": source.resized,
            "region": rect,
            "versions": sheets.write_each(".edit", versions),
            "out": sheets.write_variants(".edit", original.image, "before", versions),
        }
        outputs.report(record, f"Redrew {','.join(map(str, rect))}")
        outputs.finish()
