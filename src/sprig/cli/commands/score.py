"""`sprig score`."""

import json
import math
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sprig.cli.options import Device, Images, Json, Model, Native, OwnCaptions, Scale, Split
from sprig.cli.outputs import Outputs
from sprig.cli.startup import kernels_for, open_model
from sprig.cli.terminal import say

if TYPE_CHECKING:
    from sprig.cli.pictures import Picture, Pictures
    from sprig.cli.sheets import Sheets
    from sprig.model.sprig import SprigModel
    from sprig.tasks.scoring import Score


def register(app: typer.Typer) -> None:
    app.command()(score)


def score(
    images: Images,
    caption: Annotated[
        list[str] | None,
        typer.Option(help="Repeat it to rank.", show_default="none, or a dataset's"),
    ] = None,
    own_captions: OwnCaptions = False,
    split: Split = None,
    native: Native = False,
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

    pictures = Pictures("score", images, caption or [], own_captions, out, split)
    outputs = Outputs("score", out, pictures.files(), model, as_json, (".jsonl", ".png"))
    if outputs.suffix == ".png":
        outputs.require_folder(len(pictures))
    loaded = open_model(model, device, pictures.common_captions)

    from sprig.cli.sheets import Sheets
    from sprig.tasks.native import is_exact
    from sprig.tasks.scoring import score_stream

    sheets = Sheets(outputs, loaded, scale, 2) if out and outputs.suffix != ".jsonl" else None
    jobs = ((each, each.loaded, each.captions) for each in pictures.read(loaded))
    scores = _by_tiles(loaded, pictures) if native else score_stream(loaded, jobs)
    count, total = 0, 0.0
    work = math.inf if native or own_captions else len(pictures) * max(1, len(caption or ()))
    with outputs, kernels_for(loaded, work):
        for picture, ranked in scores:
            count, total, drawn = count + 1, total + ranked[0].bpd, {}
            about = {"exact": is_exact(loaded, picture.loaded.source_size)} if native else {}
            if sheets:
                with pictures.carrying_on(picture.path):
                    drawn["out"] = _write_bits(sheets, loaded, picture, ranked[0].caption, native)
            for each in ranked:
                share = f"  #{each.rank} p={each.probability:.3f}" if len(ranked) > 1 else ""
                text = json.dumps(each.caption, ensure_ascii=False)
                line = f"{each.bpd:8.4f} bpd  {picture.path}{share}  {text}"
                outputs.report(picture.record | asdict(each) | about | drawn, line)
        if count > 1 and not as_json:
            say(f"{total / count:8.4f} bpd  mean of {count:,} pictures, each with its best caption")
        outputs.finish(pictures.failures)


def _by_tiles(model: SprigModel, pictures: Pictures) -> Iterator[tuple[Picture, list[Score]]]:
    from sprig.tasks.native import rank_captions

    for picture in pictures.read(model, native=True):
        scores = None
        with pictures.carrying_on(picture.path):
            scores = rank_captions(model, picture.loaded, picture.captions)
        if scores:
            yield picture, scores


def _write_bits(
    sheets: Sheets, model: SprigModel, picture: Picture, caption: str, by_tiles: bool
) -> str:
    from sprig.tasks import native, scoring
    from sprig.tasks.panels import bits_panels
    from sprig.viz.picture import to_picture

    pixels = picture.loaded.pixels
    scale = sheets.scale_for(pixels.shape[:2], 2)
    bits = (native if by_tiles else scoring).bits_map(model, picture.loaded, caption)
    panels = bits_panels(pixels, bits, scale)
    sheets.outputs.begin(picture.path.stem, picture.path)
    tiles = [to_picture(pixels, scale), *panels.values()]
    return sheets.write_sheet(".bits", tiles, [caption, *panels])
