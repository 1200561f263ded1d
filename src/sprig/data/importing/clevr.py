"""CLEVR (Johnson et al., 2017) as a dataset with three captions for each image."""

import hashlib
import json
from functools import partial
from pathlib import Path
from random import Random
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import (
    BaseModel,
    FiniteFloat,
    NonNegativeInt,
    StringConstraints,
    ValidationError,
    model_validator,
)

from sprig.data.images import load_image
from sprig.data.importing.tables import read_text
from sprig.data.scenes.captions import NUMBERS, scene_with, with_article
from sprig.data.store.manifest import Format
from sprig.data.store.writer import Plan, Written, write_dataset
from sprig.errors import SprigError
from sprig.validation import complaints

SPLITS = ("train", "val", "test")
RELATIONS = {
    "left": "to the left of",
    "right": "to the right of",
    "behind": "behind",
    "front": "in front of",
}
LONGEST_LIST = 4

Word = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100)]


class _Object(BaseModel):
    size: Word
    color: Word
    material: Word
    shape: Word
    pixel_coords: tuple[FiniteFloat, FiniteFloat, FiniteFloat]

    @property
    def phrase(self) -> str:
        return with_article(f"{self.size} {self.color} {self.material} {self.shape}")


class _Scene(BaseModel):
    """`relationships["left"][i]` lists the objects that are left of object i."""

    image_filename: str
    objects: list[_Object]
    relationships: dict[str, list[list[NonNegativeInt]]]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if Path(self.image_filename).name != self.image_filename:
            raise ValueError("image_filename must be a file's name, with no folder")
        count = len(self.objects)
        for name, related in self.relationships.items():
            if len(related) != count or any(i >= count for others in related for i in others):
                raise ValueError(f"relationships.{name} does not fit the {count} objects")
        return self


def import_clevr(
    folder: Path,
    root: Path,
    data_format: Format,
    *,
    limit: int | None = None,
    workers: int = 0,
    device: str = "cpu",
) -> Written:
    """Write the first `limit` scenes of each split that `folder` has a scenes file for."""
    plans, first, digest = {}, 0, hashlib.sha256()
    for split in SPLITS:
        path, images = folder / f"scenes/CLEVR_{split}_scenes.json", folder / "images" / split
        if not path.exists():
            continue
        if not images.is_dir():
            raise SprigError(f"{path} describes the images of {images}, which is missing")
        scenes = _read_scenes(path)[:limit]
        files = sorted((file.name, file.lstat().st_size) for file in images.glob("[!.]*"))
        digest.update(json.dumps([split, scenes, files]).encode())
        make = partial(_load, path, images, scenes, first, data_format.canvas)
        plans[split], first = Plan(len(scenes), make), first + len(scenes)
    if not plans:
        raise SprigError(f"{folder} has no scenes/CLEVR_train_scenes.json or CLEVR_val_scenes.json")
    source = {"kind": "clevr", "files": digest.hexdigest()}
    return write_dataset(root, plans, data_format, source, workers, device)


def _read_scenes(path: Path) -> list[Any]:
    try:
        content = json.loads(read_text(path))
    except (json.JSONDecodeError, RecursionError) as error:
        raise SprigError(f"{path} is not JSON: {error}") from error
    scenes = content.get("scenes") if isinstance(content, dict) else None
    if not isinstance(scenes, list) or not scenes:
        raise SprigError(f'{path} has no list of "scenes"')
    return scenes


def _load(
    path: Path, images: Path, scenes: list[Any], first: int, canvas: tuple[int, int], position: int
) -> tuple[NDArray[np.uint8], dict[str, Any]]:
    try:
        scene = _Scene.model_validate(scenes[position])
    except ValidationError as error:
        raise SprigError(f"{path} scene {position}: {complaints(error):.300}") from error
    loaded = load_image(images / scene.image_filename, canvas)
    size, source = np.array(canvas[::-1]), np.array(loaded.source_size[::-1])
    kept, objects = [], []
    for i, obj in enumerate(scene.objects):
        centre = (obj.pixel_coords[:2] - source / 2) * (size / source).max() + size / 2
        if (centre >= 0).all() and (centre < size).all():
            kept.append(i)
            named = obj.model_dump(exclude={"pixel_coords"})
            objects.append(named | {"centre": centre.round(2).tolist()})
    return loaded.pixels, {
        "idx": first + position,
        "captions": _captions(scene, kept),
        "file": scene.image_filename,
        "source_size": loaded.source_size,
        "objects": objects,
    }


def _captions(scene: _Scene, kept: list[int]) -> list[str]:
    """A relation, a list and a count, of the objects `kept` in the crop."""
    if not kept:
        return ["an empty scene"] * 3
    rng = Random(scene.image_filename)
    phrases = {i: scene.objects[i].phrase for i in kept}
    relations = [
        f"{phrases[other]} {words} {phrases[i]}"
        for name, words in RELATIONS.items()
        for i, others in enumerate(scene.relationships.get(name, ()))
        for other in others
        if i in phrases and other in phrases
    ]
    listed = rng.sample([*phrases.values()], min(len(kept), LONGEST_LIST))
    example = phrases[rng.choice(kept)]
    number = NUMBERS[len(kept)] if len(kept) < len(NUMBERS) else len(kept)
    count = f"{number} objects, including" if len(kept) > 1 else "one object,"
    return [
        rng.choice(relations or [example]),
        scene_with(listed),
        f"a scene with {count} {example}",
    ]
