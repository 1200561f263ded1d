"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer


def _model_path(text: str) -> Path:
    """`Path` drops a leading ./, and what is left of a missing one would read as a Hub id."""
    path = Path(text)
    return path.absolute() if text.startswith(("./", ".\\")) and not path.exists() else path


Model = Annotated[
    Path | None,
    typer.Option(
        help="Export, run, checkpoint or Hub id.",
        show_default="the shipped one",
        parser=_model_path,
        metavar="PATH",
    ),
]
Device = Annotated[str, typer.Option(help="cpu, cuda, cuda:1, ...")]
Seed = Annotated[int, typer.Option(min=0, help="The same seed gives the same pictures.")]
Anyway = Annotated[
    bool, typer.Option("--anyway", help="Draw even what the model says that it cannot.")
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object for each result.")]
Scale = Annotated[
    int | None,
    typer.Option(min=1, max=32, help="Enlarge pixels to blocks.", show_default="1, more in sheets"),
]
Native = Annotated[
    bool, typer.Option("--native", help="Keep each picture's own resolution, tile by tile.")
]
Images = Annotated[list[Path], typer.Argument(help="Picture files, folders of them, or datasets.")]
Split = Annotated[
    str | None, typer.Option(help="A dataset's split.", show_default="val, or the only one")
]
Caption = Annotated[
    str | None, typer.Option(help="What the picture shows.", show_default="none, or a dataset's")
]
OwnCaptions = Annotated[
    bool,
    typer.Option(
        "--own-captions", help="Take captions from metadata.csv, metadata.jsonl or .txt sidecars."
    ),
]
PicturesOut = Annotated[
    Path | None,
    typer.Option(
        help="A .png file, or a folder for each picture with its tree.",
        show_default="a new name in this folder",
    ),
]
