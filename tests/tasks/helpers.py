import json
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from sprig.model.build import build_model

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
COMMON = {"canvas": [32, 48], "encoder": "synthetic", "emb_dim": 16, "max_tokens": 12}
SETTINGS = {
    "v0.1": {"symbols": 6, "rank": 3, "texels": 5, "width": 8, "heads": 2, "blocks": 1}
    | {"atlas_width": 8},
    "bind": {"width": 8, "slots": 2, "palette": 3, "stencils": 2, "patterns": 2, "inks": 2}
    | {"coverages": 3, "shades": 2},
}


def tiny_model(kind, seed=0, **changes):
    """Random weights, shaken so that captions and texels make a visible difference."""
    torch.manual_seed(seed)
    model = build_model({"kind": kind} | COMMON | SETTINGS[kind] | changes).requires_grad_(False)
    for parameter in model.parameters():
        parameter += 0.2 * torch.randn_like(parameter)
    return model.eval()


def blocks(seed=0, size=(32, 48)):
    """Flat 8 px blocks in a few colours, so that a palette holds the picture."""
    rng = np.random.default_rng(seed)
    colours = rng.integers(0, 256, (5, 3), np.uint8)
    cells = colours[rng.integers(0, 5, (size[0] // 8, size[1] // 8))]
    return Image.fromarray(cells.repeat(8, 0).repeat(8, 1))


def hole(rect, size=(32, 48)):
    x0, y0, x1, y1 = rect
    mask = np.zeros(size, bool)
    mask[y0:y1, x0:x1] = True
    return mask


def layout(tree):
    return [(node.rect, node.symbol) for node in tree.walk()]


def pixels(path):
    with Image.open(path) as image:
        return np.array(image)


def save(image, path, **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(path, **options)


def contents(folder="."):
    """Every file's bytes, and None for each folder."""
    paths = Path(folder).rglob("*")
    return {p.relative_to(folder): p.read_bytes() if p.is_file() else None for p in paths}


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def records(self):
        return [json.loads(line) for line in self.out.splitlines()]
