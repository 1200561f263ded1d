"""`sprig edit`."""

import dataclasses
from pathlib import Path
from typing import Annotated, NamedTuple

import typer

from sprig.cli.options import Anyway, Device, Json, Model, PicturesOut, Scale, Seed
from sprig.cli.outputs import Outputs
from sprig.cli.reading import offering_anyway, reading_lines
from sprig.cli.startup import open_model
from sprig.errors import SprigError


class Action(NamedTuple):
    done: str
    needs: tuple[str, ...] = ()  # options
    takes: tuple[str, ...] = ()


ACTIONS = {
    "replace": Action("Replaced", needs=("to",), takes=("n",)),
    "add": Action("Added", takes=("region", "n")),
    "remove": Action("Removed"),
    "move": Action("Moved", needs=("to",), takes=("n",)),
    "redraw": Action("Redrew", takes=("region", "to", "keep-layout", "n")),
}


def register(app: typer.Typer) -> None:
    app.command()(edit)


def edit(
    image: Annotated[Path, typer.Argument(help="A picture, or a sample.")],
    replace: Annotated[
        str | None, typer.Option(help="An object, to become --to: x,y or x0,y0,x1,y1 or words.")
    ] = None,
    add: Annotated[
        str | None, typer.Option(help="Words for an object, to go in --region or any free room.")
    ] = None,
    remove: Annotated[str | None, typer.Option(help="An object, given as for --replace.")] = None,
    move: Annotated[
        str | None, typer.Option(help="An object, given as for --replace, to go to --to.")
    ] = None,
    region: Annotated[
        str | None, typer.Option(help="x0,y0,x1,y1 on the canvas, or x,y for the leaf there.")
    ] = None,
    to: Annotated[
        str | None,
        typer.Option(
            help="The words to draw; for --move, a point or a box.", show_default="the old caption"
        ),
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
    anyway: Anyway = False,
    n: Annotated[int, typer.Option(min=1, help="Versions.")] = 1,
    seed: Seed = 0,
    scale: Scale = None,
    out: PicturesOut = None,
    model: Model = None,
    device: Device = "cpu",
    as_json: Json = False,
) -> None:
    """Replace, add, remove or move an object, redraw a region, or give a picture a new caption."""
    options = {"replace": replace, "add": add, "remove": remove, "move": move}
    options |= {"region": region, "to": to}
    given = {name: text for name, text in options.items() if text is not None}
    action = _action({*given, *["keep-layout"] * keep_layout, *["n"] * (n > 1)})
    outputs = Outputs("edit", out, [image, tree], model, as_json, default="edited.png")
    words = add, None if action == "move" else to
    loaded = open_model(model, device, ["", caption, *words])

    from sprig.cli.sheets import Sheets
    from sprig.tasks import editing
    from sprig.tasks.captions import recall
    from sprig.tasks.edits.objects import changed_box
    from sprig.tasks.edits.regions import read_region, read_target, region_rect, region_text
    from sprig.tasks.inputs import load
    from sprig.tasks.parsing import parse
    from sprig.tasks.tree_files import load_parsed

    place = None if region is None else read_region(region)
    target = read_target(given[action]) if action in ("replace", "remove", "move") else []
    sheets, source = Sheets(outputs, loaded, scale, n + 1), load(loaded, image)
    original = load_parsed(loaded, source, tree) if tree else parse(loaded, source, caption or "")
    if caption is not None:
        original = dataclasses.replace(original, caption=caption)
    recall(loaded, [text for text in (original.caption, target) if isinstance(text, str)])
    with offering_anyway():
        match action:
            case "replace":
                versions = editing.replace(
                    loaded, original, target, given["to"], n, seed, anyway=anyway
                )
            case "add":
                versions = editing.add(
                    loaded, original, given["add"], place, n, seed, anyway=anyway
                )
            case "remove":
                versions = editing.remove(loaded, original, target)
            case "move":
                versions = editing.move(loaded, original, target, read_region(given["to"]), n, seed)
            case _:
                keep = keep_layout or not place
                versions = editing.redraw(
                    loaded, original, place, to, n, seed, keep_layout=keep, anyway=anyway
                )
    changed = changed_box(original, versions) or ()
    with outputs:
        outputs.begin(image.stem, image)
        record = {
            "file": str(image),
            "edit": action,
            "caption": versions[0].caption,
            "reading": versions[0].reading,
            "resized": source.resized,
            "region": region_rect(original.tree, place) if action == "redraw" else changed,
            "changed": changed,
            "versions": sheets.write_each(".edit", versions),
            "out": sheets.write_variants(".edit", original.image, "before", versions),
        }
        done = f"{ACTIONS[action].done}; pixels changed in {region_text(changed)}"
        outputs.report(record, *reading_lines(add or to, versions[0].reading), done)
        outputs.finish()


def _action(given: set[str]) -> str:
    """The edit that these options ask for."""
    name = next((name for name in ACTIONS if name in given), "redraw")
    action = ACTIONS[name]
    if name == "redraw" and not given - {"n"}:
        raise SprigError(
            "say what to change: --replace, --add, --remove or --move an object, or give a "
            "--region, a new caption with --to, or both"
        )
    if extra := sorted(given - {name, *action.needs, *action.takes}):
        raise SprigError(f"--{name} does not go with --{extra[0]}")
    if missing := sorted(set(action.needs) - given):
        raise SprigError(f"--{name} needs --{missing[0]}")
    return name
