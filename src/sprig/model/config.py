"""The sizes that define a model, checked once."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from typing import Any, ClassVar, Self

from sprig.errors import SprigError
from sprig.lattice import check_geometry

BUILT_IN = {
    "v0.1": "sprig.model.v01.model.V01Model",
    "bind": "sprig.model.bind.model.BindModel",
    "pictures": "sprig.model.pictures.model.PicturesModel",
}
DEFAULT_KIND = "v0.1"


def kind_of(model_class: type) -> str:
    """What `model.kind` calls a class: its short name if it has one, else its import path."""
    path = f"{model_class.__module__}.{model_class.__qualname__}"
    return next((name for name, known in BUILT_IN.items() if known == path), path)


def size(default: int, most: int, least: int = 1) -> int:
    """A whole-number setting with its limits."""
    return field(default=default, metadata={"range": (least, most)})


@dataclass(frozen=True)
class ModelConfig:
    """What every kind of model has. `canvas` is (height, width), in pixels like the next two."""

    renamed_keys: ClassVar[Mapping[str, str]] = {}  # from their names in earlier files

    kind: str = field(default="", kw_only=True)  # the model fills it in
    canvas: tuple[int, int] = (64, 64)
    grid: int = size(8, 256)
    leaf: int = size(16, 256)
    encoder: str = "google-t5/t5-base"
    emb_dim: int = size(768, 2**14)
    max_tokens: int = size(64, 1024)

    def __post_init__(self) -> None:
        sides = (self.canvas,) * 2 if isinstance(self.canvas, int) else self.canvas
        if not (isinstance(sides, Sequence) and [type(side) for side in sides] == [int, int]):
            raise SprigError(f"model.canvas={self.canvas!r} must be a size or [height, width]")
        object.__setattr__(self, "canvas", tuple(sides))
        for setting in fields(self):
            value = getattr(self, setting.name)
            if "range" in setting.metadata:
                least, most = setting.metadata["range"]
                if type(value) is not int or not least <= value <= most:
                    raise SprigError(
                        f"model.{setting.name}={value!r} must be a whole number "
                        f"from {least} to {most}"
                    )
            elif type(value) is not type(setting.default):
                kind = type(setting.default).__name__
                raise SprigError(f"model.{setting.name}={value!r} must be a {kind}")
        check_geometry(self.canvas, self.grid, self.leaf)

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Self:
        known = [setting.name for setting in fields(cls)]
        if unknown := [f"model.{key}" for key in values if key not in (*known, *cls.renamed_keys)]:
            raise SprigError(
                f"unknown config key {', '.join(unknown)}; this model has {', '.join(known)}"
            )
        current = {key: values[key] for key in known if key in values}
        renamed = {new: values[old] for old, new in cls.renamed_keys.items() if old in values}
        return cls(**current | renamed)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"canvas": list(self.canvas)}
