"""One captioned image, whatever it came from."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

NO_TIER = -1
"""The tier of an image that is not a generated scene."""


@dataclass(frozen=True)
class Example:
    """`image` is u8 [H,W,3]. `emb` is `caption`'s f16 [length,D], or None if not yet encoded.

    `record` is the image's line of `meta.jsonl`.
    """

    image: NDArray[np.uint8]
    record: dict[str, Any]
    caption: str
    emb: NDArray[np.float16] | None = None
    refusal: int = 0  # a `Cause`: the caption asks for what no image shows, so not for this one

    @property
    def tier(self) -> int:
        return self.record.get("tier", NO_TIER)


def captions_of(record: dict[str, Any]) -> list[str]:
    return record["captions"] if "captions" in record else [record["caption"]]
