"""`sprig parse`."""

import json
import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sprig.cli.options import (
    Caption,
    Device,
    Images,
    Json,
    Model,
    Native,
    OwnCaptions,
    Scale,
    Seed,
    Split,
)
from sprig.cli.outputs import Outputs
from sprig.cli.startup import kernels_for, open_model
from sprig.errors import SprigError

if TYPE_CHECKING:
    from sprig.cli.pictures import Picture
    from sprig.cli.sheets import Sheets
    from sprig.model.sprig import SprigModel
    from sprig.tasks.objects import Object
    from sprig.tasks.parsed_image import ParsedImage
    from sprig.tasks.parsing import Posterior

LEAST_LISTED = 1e-4
ONE_SIZE = "--native finds objects only at the size that the model knows; for larger ones, omit it"
type Result = tuple[list[Object], dict[str, Any], list[str]]
"""The objects, the rest of the JSON object, and the lines that follow them."""


def register(app: typer.Typer) -> None:
    app.command()(parse)


def parse(
    images: Images,
    caption: Caption = None,
    own_captions: OwnCaptions = False,
    split: Split = None,
    native: Native = False,
    maps: Annotated[
        bool, typer.Option("--maps", "--posterior", help="Posterior maps of cuts and leaves.")
    ] = False,
    draws: Annotated[int, typer.Option(min=0, help="Trees drawn from the posterior.")] = 0,
    seed: Seed = 0,
    scale: Scale = None,
    out: Annotated[
        Path | None, typer.Option(help="A .png for the overlay, a .json for the tree, or a folder.")
    ] = None,
    model: Model = None,
    device: Device = "cpu",
    as_json: Json = False,
) -> None:
    """Find pictures' objects, and the trees that explain them."""
    from sprig.cli.pictures import Pictures

    captions = [] if caption is None else [caption]
    pictures = Pictures("parse", images, captions, own_captions, out, split)
    outputs = Outputs("parse", out, pictures.files(), model, as_json, (".json", ".png"))
    outputs.require_folder(len(pictures))
    if native and (maps or draws or outputs.suffix == ".json"):
        raise SprigError("--native has a tree for each tile, so no --maps, --draws or tree file")
    if (maps or draws) and not (as_json or (out and outputs.suffix != ".json")):
        raise SprigError("--maps and --draws need --json, or a .png or folder for --out")
    loaded = open_model(model, device, pictures.common_captions)

    from sprig.cli.sheets import Sheets
    from sprig.tasks.inputs import check_draws

    check_draws(draws or 1)
    sheets = Sheets(outputs, loaded, scale, 4 + draws) if out else None
    with outputs, kernels_for(loaded, math.inf if native or maps or draws else len(pictures)):
        for picture in pictures.read(loaded, native):
            with pictures.carrying_on(picture.path):
                if native:
                    found, record, lines = _by_tiles(loaded, picture, sheets)
                else:
                    found, record, lines = _whole(loaded, picture, sheets, maps, draws, seed)
                _report(outputs, picture, found, record, lines)
        outputs.finish(pictures.failures)


def _report(
    outputs: Outputs,
    picture: Picture,
    found: list[Object],
    record: dict[str, Any],
    lines: list[str],
) -> None:
    from sprig.cli.findings import counted, label_image, object_lines, object_records

    loaded, caption = picture.loaded, picture.captions[0]
    if found and outputs.wanted and not outputs.is_file:
        record["masks_file"] = outputs.write(".masks.png", label_image(found, loaded))
    under = f"  {json.dumps(caption, ensure_ascii=False)}" if caption else ""
    outputs.report(
        picture.record | {"objects": object_records(found, loaded)} | record,
        f"{picture.path}{under}  {counted(found)}",
        *object_lines(found, loaded),
        *lines,
    )


def _whole(
    model: SprigModel, picture: Picture, sheets: Sheets | None, maps: bool, draws: int, seed: int
) -> Result:
    from sprig.cli.findings import tree_lines
    from sprig.tasks import parsing
    from sprig.tasks.objects import objects

    given = model, picture.loaded, picture.captions[0]
    best = parsing.parse(*given)
    drawn = parsing.draw_parses(*given, draws, seed) if draws else []
    posterior = parsing.posterior(*given) if maps else None
    found, record = objects(model, best), _record(best, drawn, posterior)
    if sheets:
        record |= _write(sheets, picture, best, found, drawn, posterior)
    title = f"tree: {len(best.tree.leaves())} leaves, log p(tree, image) = {best.tree.score:.1f}"
    return found, record, [title, *tree_lines(best.tree, found)]


def _by_tiles(model: SprigModel, picture: Picture, sheets: Sheets | None) -> Result:
    from sprig.cli.findings import numbered_boxes
    from sprig.grammar.tree_json import tree_to_dict
    from sprig.tasks import native
    from sprig.viz.overlay import draw_boxes
    from sprig.viz.picture import to_picture

    scale = sheets.scale_for(picture.loaded.source_size) if sheets else 1
    parsed = native.parse(model, picture.loaded, picture.captions[0])
    tiles = [
        {"rect": r, "score": tree.score, "tree": tree_to_dict(tree)} for r, tree in parsed.tiles
    ]
    record: dict[str, Any] = {"tiles": tiles}
    if sheets:
        boxed = draw_boxes(to_picture(parsed.image, scale), numbered_boxes(parsed.objects), scale)
        sheets.outputs.begin(picture.path.stem, picture.path)
        record["out"] = sheets.outputs.write(".parse.png", boxed)
    return parsed.objects, record, [] if parsed.objects else [ONE_SIZE]


def _record(
    best: ParsedImage, drawn: list[ParsedImage], posterior: Posterior | None
) -> dict[str, Any]:
    from sprig.grammar.tree_json import tree_to_dict

    trees = [{"score": each.tree.score, "tree": tree_to_dict(each.tree)} for each in (best, *drawn)]
    record: dict[str, Any] = trees[0]
    if drawn:
        record["draws"] = trees[1:]
    if posterior:
        record["leaves"] = [
            {"rect": rect, "probability": chance}
            for rect, chance in posterior.leaves.items()
            if chance >= LEAST_LISTED
        ]
    return record


def _write(
    sheets: Sheets,
    picture: Picture,
    best: ParsedImage,
    found: list[Object],
    drawn: list[ParsedImage],
    posterior: Posterior | None,
) -> dict[str, Any]:
    from sprig.cli.findings import numbered_boxes
    from sprig.tasks.panels import posterior_panels
    from sprig.viz.keys import with_key
    from sprig.viz.overlay import CUT_KEY, draw_boxes

    outputs, written = sheets.outputs, {}
    outputs.begin(picture.path.stem, picture.path)
    if outputs.suffix != ".png":
        written["tree_file"] = sheets.write_tree("", best)
    if outputs.suffix == ".json":
        return written
    boxed = draw_boxes(best.overlay(sheets.scale), numbered_boxes(found), sheets.scale)
    panels = {"best parse": boxed}
    panels |= posterior_panels(best.image, posterior, sheets.scale) if posterior else {}
    for index, each in enumerate(drawn):
        panels[f"draw {index}"] = each.overlay(sheets.scale)
        if not outputs.is_file:
            sheets.write_tree(f".draw{index}", each)
    if len(panels) == 1:
        return written | {"out": outputs.write(".parse.png", panels["best parse"])}
    panels["best parse"] = with_key(panels["best parse"], CUT_KEY)
    return written | {"out": sheets.write_sheet(".parse", list(panels.values()), list(panels), 4)}
