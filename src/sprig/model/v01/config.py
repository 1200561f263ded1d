"""The sizes of a v0.1 model. The defaults are those of the published one."""

from dataclasses import dataclass

from sprig.errors import SprigError
from sprig.model.config import ModelConfig, size

ATLAS_HEADS = 4


@dataclass(frozen=True)
class V01Config(ModelConfig):
    symbols: int = size(1024, 2**16)
    rank: int = size(64, 2**10)
    texels: int = size(256, 2**14)
    width: int = size(384, 2**13)
    heads: int = size(6, 2**8)
    blocks: int = size(4, 64)
    atlas_width: int = size(256, 2**11)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.width % self.heads:
            raise SprigError(f"model.width={self.width} must be a multiple of heads={self.heads}")
        if self.atlas_width % ATLAS_HEADS:
            raise SprigError(
                f"model.atlas_width={self.atlas_width} must be a multiple of {ATLAS_HEADS}"
            )
