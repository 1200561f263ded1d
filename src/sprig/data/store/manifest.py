"""What a dataset folder says about itself, and the names of its files."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, StringConstraints, ValidationError

from sprig.errors import SprigError
from sprig.files import atomic_file
from sprig.validation import STRICT, complaints

VERSION = 2
"""Version 1 has no checksums, and is otherwise the same."""
MANIFEST, EMPTY_CAPTION = "manifest.json", "t5/null.f16"
IMAGES, RECORDS, RECORD_OFFSETS = "images.u8", "meta.jsonl", "meta_offsets.i64"
CHECKSUMS = "checksums.u32"
TIERS = range(4)

Size = Annotated[int, Field(gt=0, le=2**16)]
SplitName = Annotated[str, StringConstraints(pattern=r"^\w{1,64}$")]


def tier_file(tier: int) -> str:
    return f"tier_idx/tier{tier}.i64"


def embedding_files(variant: int, variants: int) -> tuple[str, str]:
    """The embeddings of each image's caption number `variant`, and their offsets."""
    stem = "emb" if variants == 1 else f"emb{variant}"
    return f"{stem}.f16", f"{stem}_offsets.i64"


class Format(BaseModel):
    """What a model and its data must agree on. The defaults are the original's."""

    model_config = STRICT

    canvas: tuple[Size, Size] = (64, 64)
    encoder: str = "google-t5/t5-base"
    emb_dim: Size = 768
    max_tokens: Size = 64


class Manifest(BaseModel):
    """`source` says what the data is made from, and `splits` counts each split's images.

    `digests` has a SHA-256 for each split, and one for the empty caption's embedding.
    """

    model_config = STRICT

    format: Literal["sprig-dataset"]
    version: int
    canvas: tuple[Size, Size]
    encoder: str
    emb_dim: Size
    max_tokens: Size
    source: dict[str, Any]
    complete: bool
    splits: dict[SplitName, Annotated[int, Field(gt=0)]]
    digests: dict[str, str] = {}

    @property
    def data_format(self) -> Format:
        return Format(**self.model_dump(include=set(Format.model_fields)))

    def save(self, root: Path) -> None:
        with atomic_file(root / MANIFEST) as path:
            text = self.model_dump_json(indent=2, exclude_defaults=True)
            path.write_text(text + "\n", encoding="utf-8")


class _Version(BaseModel):
    version: int


def read_manifest(root: Path) -> Manifest | None:
    """None for a folder that has none, as the original's do not."""
    path = root / MANIFEST
    if not path.exists():
        return None
    text = path.read_bytes().decode("utf-8-sig", errors="replace")
    try:
        version = _Version.model_validate_json(text).version
        if not 1 <= version <= VERSION:
            raise SprigError(
                f"{root} has dataset format {version}; this SPRIG reads 1 to {VERSION}"
            )
        return Manifest.model_validate_json(text)
    except ValidationError as error:
        raise SprigError(f"{path} is damaged: {complaints(error)}") from error
