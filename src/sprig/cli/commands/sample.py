"""`sprig sample`."""

import re
from itertools import batched
from pathlib import Path
from typing import Annotated, Literal
from unicodedata import normalize

import typer

from sprig.cli.options import Anyway, Device, Json, Model, PicturesOut, Scale, Seed
from sprig.cli.outputs import Outputs
from sprig.cli.reading import offering_anyway, reading_lines
from sprig.cli.startup import open_model
from sprig.errors import SprigError

MAX_PROMPT_FILE_BYTES = 2**22


def register(app: typer.Typer) -> None:
    app.command()(sample)


def sample(
    prompts: Annotated[list[str] | None, typer.Argument(help="Each in quotes.")] = None,
    prompt_file: Annotated[Path | None, typer.Option(help="More prompts, one a line.")] = None,
    n: Annotated[int, typer.Option(min=1, help="Pictures for each prompt.")] = 1,
    seed: Seed = 0,
    layout_seed: Annotated[int | None, typer.Option(min=0, show_default="--seed")] = None,
    material_seed: Annotated[int | None, typer.Option(min=0, show_default="--seed")] = None,
    best_of: Annotated[int, typer.Option(min=1, help="Keep the best of this many.")] = 1,
    ranking: Annotated[
        Literal["caption", "joint"],
        typer.Option(help="Best by the caption's gain in likelihood, or by p(tree, picture)."),
    ] = "caption",
    anyway: Anyway = False,
    trees: Annotated[bool, typer.Option("--trees", help="Print and draw each tree.")] = False,
    scale: Scale = None,
    out: PicturesOut = None,
    model: Model = None,
    device: Device = "cpu",
    as_json: Json = False,
) -> None:
    """Draw pictures of prompts."""
    prompts = [*(prompts or []), *(_read_prompts(prompt_file) if prompt_file else [])]
    if not prompts:
        raise SprigError('give a prompt, as in: sprig sample "a red circle"')
    with Outputs("sample", out, [prompt_file], model, as_json, default="sample.png") as outputs:
        loaded = open_model(model, device, [*prompts, "" if best_of > 1 else None])

        from sprig.cli.sheets import COLUMNS, Sheets
        from sprig.tasks.sampling import sample_many

        sheets = Sheets(outputs, loaded, scale, len(prompts) * n)
        layout, material = (seed if own is None else own for own in (layout_seed, material_seed))
        with offering_anyway():
            samples = sample_many(
                loaded,
                prompts,
                n,
                layout,
                material_seed=material,
                best_of=best_of,
                ranking=ranking,
                anyway=anyway,
            )
        outputs.begin("grid")
        if outputs.is_file and len(samples) == 1 and not trees:
            sheet = sheets.write_picture("", samples[0])
        else:
            tiles = [s.overlay(sheets.scale) if trees else sheets.tile(s.image) for s in samples]
            labels = [s.caption for s in samples]
            sheet = sheets.write_sheet("", tiles, labels, n if 1 < n < COLUMNS else COLUMNS)
        seeds = {"layout_seed": layout, "material_seed": material}
        for own in batched(samples, n, strict=True):
            prompt, reading = own[0].caption, own[0].reading
            outputs.begin("-".join(re.findall(r"\w+", prompt.lower()))[:60] or "sample")
            for index, record in enumerate(sheets.write_each("", own)):
                lines = [f"{prompt} [{index}]", *str(own[index].tree).splitlines()] if trees else []
                if not index:
                    lines[:0] = reading_lines(prompt, reading)
                about = {
                    "caption": prompt,
                    "reading": reading,
                    "index": index,
                    **seeds,
                    "out": sheet,
                }
                outputs.report(about | record, *lines)
        outputs.finish()


def _read_prompts(path: Path) -> list[str]:
    from sprig.data.importing.tables import read_text

    if path.is_file() and path.stat().st_size > MAX_PROMPT_FILE_BYTES:
        raise SprigError(
            f"{path} is past a prompt file's limit of {MAX_PROMPT_FILE_BYTES // 2**20} MiB"
        )
    lines = (normalize("NFC", " ".join(line.split())) for line in read_text(path).split("\n"))
    if prompts := list(filter(None, lines)):
        return prompts
    raise SprigError(f"{path} holds no prompt")
