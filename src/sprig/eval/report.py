"""The self-contained HTML report. Every piece of text is escaped, and every picture is inlined."""

import base64
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import Image

from sprig.eval.batches import Captioned, Images, sample_rows
from sprig.eval.score import Floats
from sprig.grammar.tree import ParseNode
from sprig.model.objects import Found
from sprig.viz.objects import object_sheet
from sprig.viz.overlay import parse_overlay
from sprig.viz.picture import Pixels, to_picture

if TYPE_CHECKING:
    from sprig.model.sprig import SprigModel

SHOWN = 8
SAMPLES_PER_PROMPT = 4
OVERLAY_WIDTH = 192


@dataclass(frozen=True)
class Figure:
    pictures: list[Image.Image]
    caption: str
    note: str = ""


@dataclass(frozen=True)
class Gallery:
    title: str
    figures: list[Figure]
    note: str = ""


def figure(pictures: Sequence[Pixels], caption: str, note: str = "") -> Figure:
    return Figure([to_picture(picture) for picture in pictures], caption, note)


def overlay(image: Images, tree: ParseNode, objects: Sequence[Found] = ()) -> Image.Image:
    return parse_overlay(image, tree, max(1, round(OVERLAY_WIDTH / image.shape[1])), objects)


def object_galleries(model: "SprigModel") -> list[Gallery]:
    if not (objects := model.object_pictures()):
        return []
    sheet = Figure([object_sheet(objects)], f"{len(objects)} kinds, found without labels")
    return [Gallery("each kind, under its number in `sprig parse`", [sheet])]


def least_likely(title: str, cases: Sequence[Captioned], bpd: Floats) -> Gallery:
    worst = np.argsort(-np.nan_to_num(bpd, nan=np.inf), kind="stable")[:SHOWN].tolist()
    return Gallery(
        title, [figure([cases[at].image], cases[at].caption, f"{bpd[at]:.3f} bpd") for at in worst]
    )


def prompt_galleries(
    model: "SprigModel", groups: Mapping[str, Sequence[str]], seed: int
) -> list[Gallery]:
    prompts = [prompt for group in groups.values() for prompt in group]
    rows = iter(sample_rows(model, prompts, SAMPLES_PER_PROMPT, seed))
    return [
        Gallery(title, [figure(list(next(rows)), prompt) for prompt in group])
        for title, group in groups.items()
        if group
    ]


def render_report(metrics: Mapping[str, Any], sections: Mapping[str, Sequence[Gallery]]) -> str:
    """`metrics` is the content of metrics.json; `sections` are the pictures by heading."""
    environment = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "data_uri": _data_uri,
        "number": format_number,
        "interval": format_interval,
    }
    return environment.get_template("report.html.j2").render(metrics=metrics, sections=sections)


def format_number(value: float | None) -> str:
    if value is None:
        return "–"
    return f"{value:.0f}" if abs(value) >= 100 else f"{value:z.3f}"


def format_interval(interval: Sequence[float] | None) -> str:
    return " to ".join(map(format_number, interval)) if interval else format_number(None)


def _data_uri(picture: Image.Image) -> str:
    file = io.BytesIO()
    picture.save(file, "png")
    return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"
