"""`sprig parse`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sprig.cli.options import Caption, Device, Images, Json, Model, OwnCaptions, Scale, Seed, Split
from sprig.cli.outputs import Outputs
from sprig.cli.startup import open_model
from sprig.errors import SprigError

if TYPE_CHECKING:
    from sprig.cli.pictures import Picture
    from sprig.cli.sheets import Sheets
    from sprig.model.objects import Found
    from sprig.tasks.parsed_image import ParsedImage
    from sprig.tasks.parsing import Posterior

LEAST_LISTED = 1e-4


def register(app: typer.Typer) -> None:
    app.command()(parse)


def parse(
    images: Images,
    caption: Caption = None,
    own_captions: OwnCaptions = False,
    split: Split = None,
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
    """Find the trees that explain pictures."""
    from sprig.cli.pictures import Pictures

    captions = [] if caption is None else [caption]
    pictures = Pictures("parse", images, captions, own_captions, out, split)
    outputs = Outputs("parse", out, pictures.files(), model, as_json, (".json", ".png"))
    outputs.require_folder(len(pictures))
    if (maps or draws) and not (as_json or (out and outputs.suffix != ".json")):
        raise SprigError("--maps and --draws need --json, or a .png or folder for --out")
    loaded = open_model(model, device, pictures.common_captions)

    from sprig.cli.sheets import Sheets
    from sprig.tasks import parsing
    from sprig.tasks.edits.objects import find_objects
    from sprig.tasks.inputs import check_draws

    check_draws(draws or 1)
    sheets = Sheets(outputs, loaded, scale, 4 + draws) if out else None
    with outputs:
        for picture in pictures.read(loaded):
            with pictures.carrying_on(picture.path):
                given = loaded, picture.loaded, picture.captions[0]
                best = parsing.parse(*given)
                drawn = parsing.draw_parses(*given, draws, seed) if draws else []
                posterior = parsing.posterior(*given) if maps else None
                found = find_objects(loaded, best)
                objects = [
                    {"box": picture.loaded.source_box(each.ink), "kind": each.kind}
                    for each in found
                ]
                record = picture.record | {"objects": objects} | _record(best, drawn, posterior)
                if sheets:
                    record |= _write(sheets, picture, best, found, drawn, posterior)
                title = (
                    f"{picture.path}  {json.dumps(best.caption, ensure_ascii=False)}  "
                    f"{len(best.tree.leaves())} leaves  log p(tree, image) = {best.tree.score:.1f}"
                )
                listed = [f"object of kind {o['kind']} at {o['box']}" for o in objects]
                outputs.report(record, title, *str(best.tree).splitlines(), *listed)
        outputs.finish(pictures.failures)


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
    found: list[Found],
    drawn: list[ParsedImage],
    posterior: Posterior | None,
) -> dict[str, Any]:
    from sprig.tasks.panels import posterior_panels
    from sprig.viz.keys import with_key
    from sprig.viz.overlay import CUT_KEY

    outputs, written = sheets.outputs, {}
    outputs.begin(picture.path.stem, picture.path)
    if outputs.suffix != ".png":
        written["tree_file"] = sheets.write_tree("", best)
    if outputs.suffix == ".json":
        return written
    panels = {"best parse": best.overlay(sheets.scale, found)}
    panels |= posterior_panels(best.image, posterior, sheets.scale) if posterior else {}
    for index, each in enumerate(drawn):
        panels[f"draw {index}"] = each.overlay(sheets.scale)
        if not outputs.is_file:
            sheets.write_tree(f".draw{index}", each)
    if len(panels) == 1:
        return written | {"out": outputs.write(".parse.png", panels["best parse"])}
    panels["best parse"] = with_key(panels["best parse"], CUT_KEY)
    return written | {"out": sheets.write_sheet(".parse", list(panels.values()), list(panels), 4)}
