"""`sprig outliers`."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sprig.cli.options import Device, Images, Json, Model, Scale, Split
from sprig.cli.outputs import Outputs
from sprig.cli.startup import open_model

if TYPE_CHECKING:
    from sprig.data.images import Loaded

COLUMNS = 6


def register(app: typer.Typer) -> None:
    app.command()(outliers)


def outliers(
    images: Images,
    top: Annotated[int, typer.Option(min=1, max=1024, help="Pictures on the sheet.")] = 24,
    split: Split = None,
    scale: Scale = None,
    out: Annotated[
        Path | None,
        typer.Option(
            help="A .png or a folder for the sheet, or a .jsonl for the list.",
            show_default="a new name here",
        ),
    ] = None,
    model: Model = None,
    device: Device = "cpu",
    as_json: Json = False,
) -> None:
    """List pictures, the most unusual first, and mark the unusual regions on a sheet."""
    from sprig.cli.pictures import Picture, Pictures

    pictures = Pictures("outliers", images, [""], False, out, split)
    suffixes = ".png", ".jsonl"
    outputs = Outputs("outliers", out, pictures.files(), model, as_json, suffixes, "outliers.png")
    loaded = open_model(model, device, [""])

    import numpy as np

    from sprig.cli.sheets import Sheets
    from sprig.tasks.outliers import find_outliers
    from sprig.viz.overlay import draw_boxes

    sheets, listed = Sheets(outputs, loaded, scale, top), list[Picture]()
    blank = np.zeros((*loaded.config.canvas, 3), np.uint8)

    def read() -> Iterator[Loaded]:
        for picture in pictures.read(loaded):
            listed.append(replace(picture, loaded=replace(picture.loaded, pixels=blank)))
            yield picture.loaded

    with outputs:
        found, drawn = find_outliers(loaded, read(), top), {}
        if outputs.suffix != ".jsonl":
            shown = [(each, each.image) for each in found if each.image]
            tiles = [draw_boxes(sheets.tile(i), [(e.region, "")], sheets.scale) for e, i in shown]
            labels = [f"{listed[e.index].path.name}: {e.score:z.2f}" for e, _ in shown]
            outputs.begin("outliers")
            drawn["out"] = sheets.write_sheet("", tiles, labels, COLUMNS)
        for rank, each in enumerate(found, 1):
            picture = listed[each.index]
            region = picture.loaded.source_box(each.region)
            record = {"rank": rank, "score": each.score, "region": region, "bpd": each.bpd}
            line = f"{each.score:z6.2f}  {picture.path}  at {','.join(map(str, region))}"
            outputs.report(picture.record | record | drawn, line)
        outputs.finish(pictures.failures)
