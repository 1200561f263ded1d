"""The settings of the binding model."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

from sprig.errors import SprigError
from sprig.model.config import ModelConfig, size


@dataclass(frozen=True)
class BindConfig(ModelConfig):
    """Each switch turns one ingredient on; docs/binding.md measures what it is worth."""

    renamed_keys: ClassVar[Mapping[str, str]] = {"strangers": "noise_tokens"}

    leaf: int = size(16, 32, least=3)
    encoder: str = "google-t5/t5-small"
    emb_dim: int = size(512, 2**14)
    reader: str = "votes"
    width: int = size(128, 4096)
    depth: int = size(4, 32)
    slots: int = size(5, 6)
    palette: int = size(20, 256)
    stencils: int = size(20, 128)
    patterns: int = size(5, 32)
    inks: int = size(10, 64)
    coverages: int = size(9, 65, least=2)
    shades: int = size(6, 32)
    noise_tokens: int = size(4, 32, least=0)
    lossy: bool = False

    anchored_slots: bool = True
    shape_gates: bool = True
    zones: bool = True
    enclosure: bool = True
    ground_copies: bool = True
    ink_copies: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.reader not in ("votes", "counts"):
            raise SprigError(f"model.reader={self.reader!r:.40} must be votes or counts")
        if self.reader == "counts" and self.width % 4:
            raise SprigError(f"model.width={self.width} must divide among four heads")
        if min(self.canvas) < self.leaf or max(self.canvas) == self.grid:
            raise SprigError(
                f"a bind model needs a canvas of more than one cell, with sides of at least "
                f"model.leaf={self.leaf}; model.canvas is {list(self.canvas)}"
            )
