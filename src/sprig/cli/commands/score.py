"""`sprig score`."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TextIO

import typer

from sprig.cli.options import Device, Images, Json, Model, OwnCaptions, Scale
from sprig.cli.outputs import Outputs
from sprig.cli.startup import open_model
from sprig.cli.terminal import report, say
from sprig.files import atomic_file

if TYPE_CHECKING:
    from sprig.cli.pictures import PictureFile
    from sprig.cli.sheets import Sheets
    from sprig.model.sprig import SprigModel


def register(app: typer.Typer) -> None:
    app.command()(score)


def score(
    images: Images,
    caption: Annotated[
        list[str] | None, typer.Option(help="Repeat it to rank.", show_default="the empty caption")
    ] = None,
    own_captions: OwnCaptions = False,
    scale: Scale = None,
    out: Annotated[
        Path | None,
        typer.Option(help="A .png or a folder for maps of the bits, or a .jsonl for the scores."),
    ] = None,
    model: Model = None,
    device: Device = "cpu",
    as_json: Json = False,
) -> None:
    """Give pictures' exact bits per subpixel (bpd), and rank captions for them."""
    from sprig.cli.pictures import Pictures

    pictures = Pictures(images, caption or [], own_captions, [out])
    outputs = None if out is None else Outputs(out, pictures.files(), model, (".png", ".jsonl"))
    if outputs and outputs.suffix == ".png" and len(pictures) > 1:
        outputs.require_folder(f"there are {len(pictures)} pictures")
    loaded = open_model(model, device, caption or [""])

    from sprig.cli.sheets import Sheets
    from sprig.tasks.scoring import score_stream

    to_table = outputs is not None and outputs.suffix == ".jsonl"
    sheets = Sheets(outputs, loaded, scale, 2) if outputs and not to_table else None
    jobs = ((each, each.loaded, each.captions) for each in pictures.read(loaded.config.canvas))
    count, total = 0, 0.0
    with _table(out if to_table else None) as table:
        for picture, ranked in score_stream(loaded, jobs):
            count, total, drawn = count + 1, total + ranked[0].bpd, {}
            if sheets:
                with pictures.carrying_on(picture.path):
                    drawn["out"] = _write_bits(sheets, loaded, picture, ranked[0].caption)
            for each in ranked:
                record = picture.record | asdict(each) | drawn
                share = f"  #{each.rank} p={each.probability:.3f}" if len(ranked) > 1 else ""
                text = json.dumps(each.caption, ensure_ascii=False)
                report(as_json, record, f"{each.bpd:8.4f} bpd  {picture.path}{share}  {text}")
                if table:
                    print(json.dumps(record), file=table)
    if count > 1 and not as_json:
        say(f"{total / count:8.4f} bpd  mean of {count:,} pictures, each with its best caption")
    if outputs and (to_table or outputs.written):
        say(f"Wrote {out}", err=as_json)
    pictures.finish()


@contextmanager
def _table(path: Path | None) -> Iterator[TextIO | None]:
    if path is None:
        yield None
        return
    with atomic_file(path) as partial, partial.open("w") as file:
        yield file


def _write_bits(sheets: Sheets, model: SprigModel, picture: PictureFile, caption: str) -> str:
    from sprig.tasks.panels import bits_panels
    from sprig.tasks.scoring import bits_map

    pixels = picture.loaded.pixels
    panels = bits_panels(pixels, bits_map(model, picture.loaded, caption), sheets.scale)
    name = f"{sheets.outputs.claim(picture.path.stem)}.bits"
    return sheets.write_sheet(name, [sheets.tile(pixels), *panels.values()], [caption, *panels])
