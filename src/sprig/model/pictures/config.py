"""The settings of the picture model."""

from dataclasses import dataclass

from sprig.caption_limits import NO_ENCODER
from sprig.errors import SprigError
from sprig.model.config import ModelConfig, size


@dataclass(frozen=True)
class PicturesConfig(ModelConfig):
    """conf/model/pictures.yaml explains each."""

    leaf: int = size(256, 256)
    encoder: str = NO_ENCODER
    emb_dim: int = size(1, 2**14)
    width: int = size(128, 4096)
    depth: int = size(3, 32)
    components: int = size(4, 32)
    heads: int = size(12, 64, least=0)
    kinds: int = size(128, 1024)
    side: int = size(32, 128, least=4)
    slots: int = size(4, 6)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.grid < max(self.canvas) <= self.leaf:
            raise SprigError(
                f"a pictures model needs a canvas of more than one cell, with sides of at most "
                f"model.leaf={self.leaf}; model.canvas is {list(self.canvas)}"
            )
