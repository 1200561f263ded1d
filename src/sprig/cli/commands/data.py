"""`sprig data`: write, import and look at datasets."""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sprig.cli.outputs import Outputs
from sprig.cli.terminal import say
from sprig.errors import SprigError

if TYPE_CHECKING:
    from sprig.data.store.manifest import Format
    from sprig.data.store.writer import Written

T5_BASE, T5_SMALL = "google-t5/t5-base", "google-t5/t5-small"

Out = Annotated[Path, typer.Option(help="A new folder, or an unfinished one to go on with.")]
Model = Annotated[
    Path | None, typer.Option(help="Take the canvas and encoder of this run, checkpoint or export.")
]
Canvas = Annotated[str | None, typer.Option(help="SIDE or HEIGHTxWIDTH.", show_default="64")]
ENCODER_HELP = "A Hugging Face text model's name or folder."
BaseEncoder = Annotated[str | None, typer.Option(help=ENCODER_HELP, show_default=T5_BASE)]
SmallEncoder = Annotated[str | None, typer.Option(help=ENCODER_HELP, show_default=T5_SMALL)]
Workers = Annotated[
    int | None, typer.Option(min=0, max=256, help="Processes that make the images.")
]
Size = Annotated[
    int | None,
    typer.Option(min=0, help="Scenes.", show_default="a tenth of --train, up to the split's size"),
]


def register(app: typer.Typer) -> None:
    data = typer.Typer(help="Write, import and look at datasets.", no_args_is_help=True)
    data.command()(scenes)
    data.command("import")(import_)
    data.command()(clevr)
    data.command()(emoji)
    data.command()(show)
    app.add_typer(data, name="data")


def scenes(
    out: Out,
    train: Annotated[
        int | None, typer.Option("--train", "--n", min=0, help="Scenes, of about 47 kB each.")
    ] = None,
    val: Size = None,
    test: Size = None,
    parse_eval: Size = None,
    val_fast: Size = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    model: Model = None,
    encoder: BaseEncoder = None,
    canvas: Canvas = None,
    workers: Workers = None,
) -> None:
    """Write generated scenes with their trees and caption embeddings."""
    train = _begun_size(out) if train is None else train

    from sprig.data.scene_sets import write_scenes
    from sprig.data.scenes import SPLITS

    given = dict(zip(SPLITS, (train, val, test, parse_eval, val_fast), strict=True))
    sizes = {
        split: min(len(SPLITS[split]), -(-train // 10)) if size is None else size
        for split, size in given.items()
    }
    data_format = _format(model, encoder, canvas, T5_BASE)
    _report(out, write_scenes(out, sizes, data_format, seed, **_hardware(workers)))


def import_(
    folder: Annotated[
        Path, typer.Argument(help="Pictures, with any captions in metadata.csv or .txt files.")
    ],
    out: Out,
    val_share: Annotated[
        float | None,
        typer.Option(min=0, max=0.9, help="Held out.", show_default="0.1, up to 2,000 images"),
    ] = None,
    caption_column: Annotated[
        str | None, typer.Option(show_default="text, caption, captions or prompt")
    ] = None,
    model: Model = None,
    encoder: Annotated[
        str | None, typer.Option(help=ENCODER_HELP, show_default=f"{T5_SMALL}, if it has captions")
    ] = None,
    canvas: Canvas = None,
    workers: Workers = None,
) -> None:
    """Turn a folder of pictures into a dataset."""
    from sprig.caption_limits import NO_ENCODER
    from sprig.data.importing.folder import import_folder

    def data_format(has_captions: bool) -> Format:
        return _format(model, encoder, canvas, T5_SMALL if has_captions else NO_ENCODER)

    options = {"val_share": val_share, "caption_column": caption_column, **_hardware(workers)}
    _report(out, import_folder(folder, out, data_format, **options))


def clevr(
    folder: Annotated[Path, typer.Argument(help="CLEVR's folder, with scenes/ and images/.")],
    out: Out,
    limit: Annotated[int | None, typer.Option(min=1, help="Scenes of each split.")] = None,
    model: Model = None,
    encoder: SmallEncoder = None,
    canvas: Canvas = None,
    workers: Workers = None,
) -> None:
    """Turn CLEVR into a dataset with three captions for each image."""
    from sprig.data.importing.clevr import import_clevr

    data_format = _format(model, encoder, canvas, T5_SMALL)
    _report(out, import_clevr(folder, out, data_format, limit=limit, **_hardware(workers)))


def emoji(
    out: Annotated[Path, typer.Option(help="A new folder.")],
    n: Annotated[int, typer.Option(min=1, max=100_000, help="Pictures to train on.")] = 4000,
    captions: Annotated[bool, typer.Option("--captions", help="Write a .txt for each.")] = False,
    jpeg: Annotated[
        int | None, typer.Option(min=1, max=100, help="Write JPEG of this quality, not PNG.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
) -> None:
    """Write a folder of emoji on photographs, for `sprig data import`. Nothing is downloaded."""
    from sprig.data.emoji import write_collages

    sizes = {"train": n, "val": min(400, -(-n // 10))}
    write_collages(out, sizes, captions, jpeg, seed)
    say(f"Wrote {out}: {', '.join(f'{size:,} {name}' for name, size in sizes.items())}")


def show(
    dataset: Annotated[
        Path | None, typer.Argument(help="A dataset folder.", show_default="generated scenes")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="A .png file.", show_default="a new name in this folder")
    ] = None,
    split: Annotated[str | None, typer.Option(show_default="train")] = None,
    n: Annotated[int, typer.Option(min=1, max=1024, help="Images, chosen at random.")] = 32,
    seed: Annotated[int, typer.Option(min=0)] = 0,
) -> None:
    """Draw a contact sheet of images and their captions."""
    from sprig.data.preview import preview
    from sprig.viz.grid import image_grid

    if out and (out.suffix.lower() != ".png" or out.is_dir()):
        raise SprigError(f"--out must name a .png file, not {out}")
    examples = preview(dataset, split, n, seed)
    images = [example.image for example in examples]
    scale = max(1, 192 // images[0].shape[1])
    sheet = image_grid(images, 8, [example.caption for example in examples], scale)
    with Outputs("show", out, default="dataset.png") as outputs:
        outputs.begin("dataset")
        outputs.write(".png", sheet)
        outputs.finish()


def _begun_size(out: Path) -> int:
    """The --train with which `out` was begun."""
    from sprig.data.store.manifest import read_manifest

    manifest = read_manifest(out)
    if manifest is None or not isinstance(size := manifest.source.get("train"), int):
        raise SprigError(
            "say how many scenes to write: at the default sizes --train 10000 takes about 0.6 GB, "
            "and all of them, --train 2000000, about 95 GB"
        )
    return size


def _format(model: Path | None, encoder: str | None, canvas: str | None, default: str) -> Format:
    from sprig.data.store.manifest import Format
    from sprig.encoder import get_encoder
    from sprig.validation import validated

    if model is not None:
        from sprig.model.load import load_sprig

        if encoder or canvas:
            raise SprigError("--model sets the encoder and the canvas, so leave those options out")
        config = load_sprig(model).config
        return Format(**{key: getattr(config, key) for key in Format.model_fields})
    sides = re.fullmatch(r"(\d{1,4})(?:[x×](\d{1,4}))?", canvas or "64")
    if sides is None:
        raise SprigError(f"--canvas must be like 64 or 64x96, not {canvas}")
    name, size = encoder or default, (int(sides[1]), int(sides[2] or sides[1]))
    return validated(Format, {"canvas": size, "encoder": name, "emb_dim": get_encoder(name).width})


def _hardware(workers: int | None) -> dict[str, Any]:
    import torch

    return {
        "workers": min(8, (os.process_cpu_count() or 1) // 2) if workers is None else workers,
        "device": "cuda" if torch.cuda.is_available() else "cpu",
    }


def _report(out: Path, written: Written) -> None:
    from sprig.data.store.reader import Dataset

    for note in written.notes:
        say(f"note: {note}", err=True)
    for problem in written.problems:
        say(f"error: {problem}", err=True)
    if not written.sizes:
        raise SprigError("no image could be imported, so no dataset was written")
    sizes = ", ".join(f"{len(split):,} {name}" for name, split in Dataset(out).splits.items())
    left_out = f"; {len(written.problems):,} left out, named above" if written.problems else ""
    say(f"Wrote {out}: {sizes}{left_out}")
    if written.problems:
        raise typer.Exit(1)
