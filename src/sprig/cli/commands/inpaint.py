"""`sprig inpaint`."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sprig.cli.options import (
    Caption,
    Device,
    Images,
    Json,
    Model,
    OwnCaptions,
    PicturesOut,
    Scale,
    Seed,
)
from sprig.cli.outputs import Outputs, folded, new_name
from sprig.cli.startup import open_model
from sprig.cli.terminal import report, say
from sprig.errors import SprigError

if TYPE_CHECKING:
    from sprig.cli.pictures import PictureFile


def register(app: typer.Typer) -> None:
    app.command()(inpaint)


def inpaint(
    images: Images,
    mask: Annotated[
        list[Path],
        typer.Option(
            help="White or transparent marks the hole. One mask for all pictures, one for each "
            "in order, or a folder of masks named like them."
        ),
    ],
    caption: Caption = None,
    own_captions: OwnCaptions = False,
    n: Annotated[int, typer.Option(min=1, help="Completions of each picture.")] = 1,
    seed: Seed = 0,
    noisy: Annotated[
        bool, typer.Option("--noisy", help="Draw each pixel too, not its central colour.")
    ] = False,
    scale: Scale = None,
    out: PicturesOut = None,
    model: Model = None,
    device: Device = "cpu",
    as_json: Json = False,
) -> None:
    """Fill in the hidden part of pictures."""
    from sprig.cli.pictures import Pictures
    from sprig.data.images import list_images

    pictures = Pictures(images, [] if caption is None else [caption], own_captions, [out, *mask])
    masks = list(list_images(mask))
    by_name = any(path.is_dir() for path in mask)
    mask_of = _by_name(masks) if by_name else _in_order(masks, len(pictures))
    out = out or new_name("inpainted", ".png" if len(pictures) == 1 else "")
    outputs = Outputs(out, [*pictures.files(), *masks], model)
    if len(pictures) > 1:
        outputs.require_folder(f"there are {len(pictures)} pictures")
    loaded = open_model(model, device, [caption or ""])

    from sprig.cli.sheets import Sheets
    from sprig.tasks import inpainting

    sheets = Sheets(outputs, loaded, scale, n + 1)
    if not loaded.exact_masking:
        say(f"note: {inpainting.APPROXIMATE}", err=True)
    for picture in pictures.read(loaded.config.canvas):
        with pictures.carrying_on(picture.path):
            own = mask_of(picture)
            given = picture.loaded, own, picture.captions[0]
            done = inpainting.inpaint(loaded, *given, n, seed, noisy=noisy)
            name = f"{outputs.claim(picture.path.stem)}.inpaint"
            record = picture.record | {
                "mask": str(own),
                "hidden_pixels": int(done.hidden.sum()),
                "visible_bpd": done.visible_bpd,
                "exact": done.exact,
                "method": done.method,
                "completions": sheets.write_each(name, done.completions),
                "out": sheets.write_variants(name, done.masked(), "given", done.completions),
            }
            line = f"{picture.path}  {done.hidden.mean():.0%} hidden"
            if done.visible_bpd is not None:
                line += f", the rest {done.visible_bpd:.4f} bpd"
            kind = "exact" if done.exact else "approximate"
            report(as_json, record, f"{line} ({kind})  wrote {record['out']}")
    pictures.finish()


def _in_order(masks: Sequence[Path], pictures: int) -> Callable[[PictureFile], Path]:
    if len(masks) not in (1, pictures):
        raise SprigError(f"there are {pictures} pictures but {len(masks)} masks")
    return lambda picture: masks[picture.index % len(masks)]


def _by_name(masks: Sequence[Path]) -> Callable[[PictureFile], Path]:
    by_stem = defaultdict(list)
    for mask in masks:
        by_stem[folded(mask.stem)].append(mask)

    def find(picture: PictureFile) -> Path:
        found = by_stem[folded(picture.path.stem)]
        if len(found) > 1:
            found = [m for m in found if m.parent.name == picture.path.parent.name] or found
        if len(found) != 1:
            raise SprigError(
                f"needs one mask named {picture.path.stem}, and there are {len(found)}"
            )
        return found[0]

    return find
