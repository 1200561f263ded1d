"""Draws a scene's record. Only the cells that hold objects are drawn at 4× and averaged down."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from sprig.data.scenes.layout import leaves
from sprig.data.scenes.vocab import CELL, TEXTURE_SHADE, Record

SCALE = 4
_FINE = (CELL * SCALE, CELL * SCALE)
_STAR_INNER, _CROSS_ARM, _RING_HOLE = 0.42, 0.34, 0.45


def _texture_masks() -> dict[str, Image.Image]:
    """Where each texture is "on". Cells start on a multiple of the period, so one mask fits all."""
    y, x = np.indices(_FINE)
    masks = {
        "striped": (x + y) // 8 % 2 == 0,
        "checker": (x // 8 + y // 8) % 2 == 0,
        "dotted": (x % 16 - 7.5) ** 2 + (y % 16 - 7.5) ** 2 <= 5.2**2,
    }
    return {name: Image.fromarray(mask) for name, mask in masks.items()}


TEXTURE_MASKS = _texture_masks()


def render(record: Record) -> NDArray[np.uint8]:
    """u8 [H,W,3] from a record's `tree` and `objects`."""
    parts = leaves(record["tree"])
    ground = parts[0]["fill"]
    image = Image.new("RGB", tuple(record["tree"]["rect"][2:]), tuple(ground))
    for leaf in parts:
        if leaf["obj"] is not None:
            image.paste(_draw_cell(record["objects"][leaf["obj"]], leaf["fill"]), leaf["rect"][:2])
        elif leaf["fill"] != ground:
            image.paste(tuple(leaf["fill"]), leaf["rect"])
    return np.array(image)


def render_object(obj: Record, ground: Sequence[int]) -> NDArray[np.uint8]:
    """u8 [16,16,3]: an object's cell. Uses `shape`, `texture`, `rgb`, `cell` and `bbox`."""
    return np.array(_draw_cell(obj, ground))


def shape_mask(shape: str, bbox: Sequence[float], size: int = CELL) -> Image.Image:
    """A 1-bit picture at 4× of a `size` px patch, with the shape in `bbox` (patch pixels)."""
    mask = Image.new("1", (size * SCALE, size * SCALE))
    _draw_shape(ImageDraw.Draw(mask), shape, *(edge * SCALE for edge in bbox))
    return mask


def _draw_cell(obj: Record, ground: Sequence[int]) -> Image.Image:
    left, top = obj["cell"][:2]
    x0, y0, x1, y1 = obj["bbox"]
    mask = shape_mask(obj["shape"], (x0 - left, y0 - top, x1 - left, y1 - top))
    cell, colour = Image.new("RGB", _FINE, tuple(ground)), tuple(obj["rgb"])
    if obj["texture"] == "solid":
        cell.paste(colour, mask=mask)
    else:
        paint = Image.new("RGB", _FINE, tuple(int(value * TEXTURE_SHADE) for value in colour))
        paint.paste(colour, mask=TEXTURE_MASKS[obj["texture"]])
        cell.paste(paint, mask=mask)
    return cell.resize((CELL, CELL), Image.Resampling.BOX)


def _draw_shape(
    draw: ImageDraw.ImageDraw, shape: str, x0: float, y0: float, x1: float, y1: float
) -> None:
    x, y, radius = (x0 + x1) / 2, (y0 + y1) / 2, (x1 - x0) / 2
    match shape:
        case "square" | "rectangle":
            draw.rectangle((x0, y0, x1, y1), fill=1)
        case "circle":
            draw.ellipse((x0, y0, x1, y1), fill=1)
        case "ring":
            hole = radius * _RING_HOLE
            draw.ellipse((x0, y0, x1, y1), fill=1)
            draw.ellipse((x - hole, y - hole, x + hole, y + hole), fill=0)
        case "triangle":
            draw.polygon([(x, y0), (x1, y1), (x0, y1)], fill=1)
        case "diamond":
            draw.polygon([(x, y0), (x1, y), (x, y1), (x0, y)], fill=1)
        case "cross":
            arm = radius * _CROSS_ARM
            draw.rectangle((x - arm, y0, x + arm, y1), fill=1)
            draw.rectangle((x0, y - arm, x1, y + arm), fill=1)
        case "star":
            points = []
            for i in range(10):
                reach, angle = radius * (_STAR_INNER if i % 2 else 1), math.pi * (i / 5 - 0.5)
                points.append((x + reach * math.cos(angle), y + reach * math.sin(angle)))
            draw.polygon(points, fill=1)
        case _:
            raise ValueError(f"unknown shape {shape!r}")
