"""Fills the report's template. Every piece of text is escaped, and every picture is inlined."""

import base64
import io
from collections.abc import Mapping, Sequence
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import Image

from sprig.eval.report.exhibits import Gallery


def render_report(metrics: Mapping[str, Any], sections: Mapping[str, Sequence[Gallery]]) -> str:
    """`metrics` is the content of metrics.json; `sections` are the pictures by heading."""
    environment = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"data_uri": _data_uri, "number": format_number}
    return environment.get_template("report.html.j2").render(metrics=metrics, sections=sections)


def format_number(value: float | None) -> str:
    if value is None:
        return "–"
    return f"{value:.0f}" if abs(value) >= 100 else f"{value:z.3f}"


def _data_uri(picture: Image.Image) -> str:
    file = io.BytesIO()
    picture.save(file, "png")
    return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"
