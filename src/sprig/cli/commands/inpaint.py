"""`sprig inpaint`."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import chain
from pathlib import Path
from typing import Annotated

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
    Split,
)
from sprig.cli.outputs import Outputs
from sprig.cli.results_folder import folded
from sprig.cli.startup import open_model
from sprig.cli.terminal import say
from sprig.errors import SprigError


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
    split: Split = None,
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

    captions = [] if caption is None else [caption]
    pictures = Pictures("inpaint", images, captions, own_captions, out, split, mask)
    masks = list(list_images(mask))
    by_name = any(path.is_dir() for path in mask)
    mask_of = _by_name(masks) if by_name else _in_order(masks, len(pictures))
    default = "inpainted.png" if len(pictures) == 1 else "inpainted"
    inputs = chain(pictures.files(), masks)
    outputs = Outputs("inpaint", out, inputs, model, as_json, default=default)
    outputs.require_folder(len(pictures))
    loaded = open_model(model, device, pictures.common_captions)

    from sprig.cli.sheets import Sheets
    from sprig.tasks import inpainting

    sheets = Sheets(outputs, loaded, scale, n + 1)
    if not loaded.exact_masking:
        say(f"note: {inpainting.APPROXIMATE}", err=True)
    with outputs:
        for picture in pictures.read(loaded):
            with pictures.carrying_on(picture.path):
                own = mask_of(pictures.position, picture.path)
                given = picture.loaded, own, picture.captions[0]
                done = inpainting.inpaint(loaded, *given, n, seed, noisy=noisy)
                drawn = done.completions
                outputs.begin(picture.path.stem, picture.path)
                record = picture.record | {
                    "mask": str(own),
                    "hidden_pixels": int(done.hidden.sum()),
                    "visible_bpd": done.visible_bpd,
                    "exact": done.exact,
                    "method": done.method,
                    "completions": sheets.write_each(".inpaint", drawn),
                    "out": sheets.write_variants(".inpaint", done.masked(), "given", drawn),
                }
                line = f"{picture.path}  {done.hidden.mean():.0%} hidden"
                if done.visible_bpd is not None:
                    line += f", the rest {done.visible_bpd:.4f} bpd"
                outputs.report(record, f"{line} ({'exact' if done.exact else 'approximate'})")
        outputs.finish(pictures.failures)


def _in_order(masks: Sequence[Path], pictures: int) -> Callable[[int, Path], Path]:
    if len(masks) not in (1, pictures):
        raise SprigError(f"there are {pictures} pictures but {len(masks)} masks")
    return lambda position, _: masks[position % len(masks)]


def _by_name(masks: Sequence[Path]) -> Callable[[int, Path], Path]:
    by_stem = defaultdict(list)
    for mask in masks:
        by_stem[folded(mask.stem)].append(mask)

    def find(_: int, picture: Path) -> Path:
        found = by_stem[folded(picture.stem)]
        if len(found) > 1:
            found = [m for m in found if m.parent.name == picture.parent.name] or found
        if len(found) != 1:
            raise SprigError(f"needs one mask named {picture.stem}, and there are {len(found)}")
        return found[0]

    return find
