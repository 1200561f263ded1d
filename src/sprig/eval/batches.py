"""Feeds pictures and captions to a model a few at a time."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from sprig.eval.progress import chunks
from sprig.grammar.tree import ParseNode

if TYPE_CHECKING:
    from sprig.model.sprig import SprigModel

Images = NDArray[np.uint8]
Canvas = tuple[int, int]

CHUNK = 64


class Captioned(Protocol):
    """A dataset's example, or a generated scene."""

    @property
    def image(self) -> Images: ...

    @property
    def caption(self) -> str: ...


def unzip(cases: Sequence[Captioned]) -> tuple[list[Images], list[str]]:
    return [case.image for case in cases], [case.caption for case in cases]


def model_inputs(
    model: "SprigModel",
    images: Sequence[Images],
    captions: Sequence[str],
    description: str,
    size: int = CHUNK,
) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
    """(image, emb, emb_len) for each run of `size` pictures [H, W, 3] and their captions."""
    for part in chunks(len(images), size, description):
        pixels = torch.from_numpy(np.stack(images[part])).to(model.device)
        yield pixels, *model.encode(list(captions[part]))


def sample_rows(model: "SprigModel", captions: Sequence[str], n: int, seed: int) -> Images:
    """`n` plain samples of each caption, u8 [B, n, H, W, 3]."""
    rng, rows = np.random.default_rng(seed), []
    for part in chunks(len(captions), max(CHUNK // n, 1), "sampling"):
        emb, emb_len = model.encode(list(captions[part]))
        seed_struct, seed_material = rng.integers(2**31, size=2).tolist()
        images, _ = model.sample(emb, emb_len, seed_struct, seed_material, n)
        rows.append(images.cpu().unflatten(0, (-1, n)).numpy())
    return np.concatenate(rows)


def parse_images(
    model: "SprigModel", images: Sequence[Images], captions: Sequence[str]
) -> list[ParseNode]:
    batches = model_inputs(model, images, captions, "parsing")
    return [tree for inputs in batches for tree in model.map_parse(*inputs)]
