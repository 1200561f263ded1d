"""`sprig inspect`."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sprig.cli.options import Device, Json, Model, Seed
from sprig.cli.outputs import Outputs
from sprig.cli.startup import open_model
from sprig.cli.terminal import say

if TYPE_CHECKING:
    from PIL import Image

    from sprig.model.sprig import SprigModel
    from sprig.tasks.inspecting import GrammarUse

SHOWN, COLUMNS, TILE_PX = 96, 12, 96


def register(app: typer.Typer) -> None:
    app.command()(inspect)


def inspect(
    caption: Annotated[str, typer.Option(help="Also show what this caption changes.")] = "",
    top: Annotated[int, typer.Option(min=1, help="Rows of each list.")] = 12,
    seed: Seed = 0,
    out: Annotated[
        Path | None,
        typer.Option(help="A .png or a folder for the texels.", show_default="a new name here"),
    ] = None,
    model: Model = None,
    device: Device = "cpu",
    as_json: Json = False,
) -> None:
    """Show a model's grammar: its texels, its likeliest rules, and what a caption changes."""
    with Outputs("inspect", out, (), model, as_json, default="texels.png") as outputs:
        loaded = open_model(model, device, ["", caption])

        from sprig.tasks.inspecting import grammar_use

        plain = grammar_use(loaded, "", seed)
        told = grammar_use(loaded, caption, seed) if caption else None
        record = _record(loaded, plain, top)
        if told:
            record |= {"caption": caption, "changes": _changes(loaded, plain, told, top)}
        if sheet := _sheet(loaded, told or plain, caption):
            outputs.begin("texels")
            record["out"] = outputs.write(".png", sheet)
        else:
            say("note: this model has no pictures of its texels, so none is written", err=True)
        outputs.report(record, *_lines(record))
        outputs.finish()


def _texel(model: SprigModel, texel: int) -> str:
    name = model.texel_name(texel)
    return f"{name} (texel {texel})" if name else f"texel {texel}"


def _record(model: SprigModel, use: GrammarUse, top: int) -> dict[str, Any]:
    return {
        "kind": model.config.kind,
        "size": model.config.canvas[::-1],
        "n_symbols": model.n_symbols,
        "n_texels": model.n_texels,
        "leaves": sum(use.texels.means.values()),
        "rules": [
            {"rule": rule.text(model), "uses": uses, "probability": use.probability(rule)}
            for rule, uses in use.rules.commonest(top)
        ],
        "texels": [
            {"texel": texel, "name": _texel(model, texel), "uses": uses}
            for texel, uses in use.texels.commonest(top)
        ],
    }


def _changes(model: SprigModel, plain: GrammarUse, told: GrammarUse, top: int) -> dict[str, Any]:
    rules = ((rule.text(model), *uses) for rule, *uses in plain.rules.changes(told.rules)[:top])
    texels = ((_texel(model, t), *uses) for t, *uses in plain.texels.changes(told.texels)[:top])
    return {
        title: [dict(zip(("name", "before", "after"), row, strict=True)) for row in rows]
        for title, rows in (("rules", rules), ("texels", texels))
    }


def _lines(record: dict[str, Any]) -> Iterator[str]:
    yield (
        "A {kind} model of {size[0]}×{size[1]} pictures: {n_symbols:,} nonterminals, "
        "{n_texels:,} texels, and {leaves:.1f} leaves in a picture on average".format(**record)
    )
    yield from ("", "Likeliest rules: uses in a picture, and probability given the left side")
    yield from ("{uses:7.2f}  {probability:5.2f}  {rule}".format(**row) for row in record["rules"])
    yield from ("", "Likeliest texels: uses in a picture")
    yield from ("{uses:7.3f}  {name}".format(**row) for row in record["texels"])
    for title, rows in record.get("changes", {}).items():
        caption = json.dumps(record["caption"], ensure_ascii=False)
        yield from ("", f"What {caption} changes of the {title}: uses without it, and with it")
        yield from ("{before:7.3f} → {after:6.3f}  {name}".format(**row) for row in rows)
        if not rows:
            yield "  nothing, beyond chance"


def _sheet(model: SprigModel, use: GrammarUse, caption: str) -> Image.Image | None:
    from sprig.tasks.captions import encode
    from sprig.viz.grid import image_grid
    from sprig.viz.objects import object_sheet

    if discovered := model.object_pictures():
        return object_sheet(discovered)
    if (pictures := model.texel_pictures(*encode(model, [caption]))) is None:
        return None
    texels, counts = zip(*use.texels.commonest(SHOWN), strict=True)
    names = (model.texel_name(texel) or f"texel {texel}" for texel in texels)
    labels = [f"{name}: {uses:.2g}" for name, uses in zip(names, counts, strict=True)]
    return image_grid(pictures[list(texels)], COLUMNS, labels, max(1, TILE_PX // pictures.shape[2]))
