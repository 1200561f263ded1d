"""Writing drawn pictures, alone or as a sheet, with their trees."""

from collections.abc import Sequence
from typing import Any

from PIL import Image

from sprig.cli.outputs import Outputs
from sprig.data.images import MAX_PIXELS
from sprig.errors import SprigError
from sprig.grammar.tree_json import SavedTree, tree_to_dict
from sprig.model.sprig import SprigModel
from sprig.tasks.parsed_image import ParsedImage
from sprig.tasks.tree_files import model_id
from sprig.viz.grid import image_grid
from sprig.viz.picture import Pixels, to_picture

COLUMNS = 8
TILE_SIDE, NATIVE_SIDE = 192, 1024


class Sheets:
    """`tiles` is the most that one sheet will hold, so that too large a one is refused at once."""

    def __init__(self, outputs: Outputs, model: SprigModel, scale: int | None, tiles: int) -> None:
        height, width = model.config.canvas
        fitting = int((MAX_PIXELS / (tiles * height * width)) ** 0.5)
        if (scale or 1) > fitting:
            raise SprigError(
                f"{tiles:,} pictures at --scale {scale or 1} are past a sheet's limit of "
                f"{MAX_PIXELS:,} pixels"
            )
        self.outputs, self._model_id, self._picture_scale = outputs, model_id(model), scale or 1
        self._asked = scale
        self.scale = scale or max(1, min(TILE_SIDE // width, fitting))

    def scale_for(self, size: Sequence[int], tiles: int = 1) -> int:
        """For pictures of this (height, width), which need not be the canvas's."""
        scale = self._asked or max(1, min(self.scale, NATIVE_SIDE // max(size)))
        if tiles * size[0] * size[1] * scale**2 > MAX_PIXELS:
            raise SprigError(f"--scale {scale} is past a sheet's limit of {MAX_PIXELS:,} pixels")
        return scale

    def tile(self, image: Pixels) -> Image.Image:
        return to_picture(image, self.scale)

    def write_sheet(
        self, kind: str, tiles: Sequence[Image.Image], labels: Sequence[str], columns: int = COLUMNS
    ) -> str:
        """`kind` is what follows the result's stem in the name, such as ".parse"."""
        return self.outputs.write(f"{kind}.png", image_grid(tiles, columns, labels))

    def write_picture(self, kind: str, parsed: ParsedImage) -> str:
        return self.outputs.write(f"{kind}.png", to_picture(parsed.image, self._picture_scale))

    def write_tree(self, kind: str, parsed: ParsedImage) -> str:
        text = SavedTree(parsed.tree, parsed.caption, self._model_id).to_json()
        return self.outputs.write(f"{kind}.tree.json", text)

    def write_each(self, kind: str, drawn: Sequence[ParsedImage]) -> list[dict[str, Any]]:
        """A record of each picture. In a folder, each also gets its own file and tree file."""
        records = []
        for index, parsed in enumerate(drawn):
            record: dict[str, Any] = {}
            if not self.outputs.is_file:
                record["picture"] = self.write_picture(f"{kind}.{index}", parsed)
                record["tree_file"] = self.write_tree(f"{kind}.{index}", parsed)
            records.append(record | {"tree": tree_to_dict(parsed.tree)})
        return records

    def write_variants(
        self, kind: str, before: Image.Image, label: str, drawn: Sequence[ParsedImage]
    ) -> str:
        """The input beside what became of it; a lone result goes to a lone file as it is."""
        if self.outputs.is_file and len(drawn) == 1:
            return self.write_picture(kind, drawn[0])
        tiles = [self.tile(image) for image in (before, *(parsed.image for parsed in drawn))]
        return self.write_sheet(kind, tiles, [label, *map(str, range(len(drawn)))], COLUMNS + 1)
