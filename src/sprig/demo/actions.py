"""What the page can ask for. The browser holds every picture, so nothing is kept here."""

import base64
import binascii
import io
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from PIL import Image
from pydantic import Field, validate_call

from sprig.caption_limits import NO_ENCODER
from sprig.data.images import load_image
from sprig.errors import SprigError
from sprig.eval.likelihood import CODECS, codec_bpd
from sprig.grammar.tree import ParseNode, Rect
from sprig.model.sprig import SprigModel
from sprig.tasks import editing
from sprig.tasks.objects import objects
from sprig.tasks.parsing import parse
from sprig.tasks.reading import read
from sprig.tasks.sampling import sample_many
from sprig.tasks.scoring import bits_map
from sprig.tasks.tree_files import model_id
from sprig.viz.keys import heat_map, ramp
from sprig.viz.picture import to_picture

SAMPLES = 8
# JPEG codes blocks of 8×8. With one pixel in each, flat colours stay flat and can be read back.
ENLARGEMENT = 8
PNG_URL = "data:image/png;base64,"

Reply = dict[str, Any]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Point = tuple[int, int]


class Actions:
    """A `picture` is a PNG of the canvas's size, as a data URL."""

    def __init__(self, model: SprigModel, name: str, examples: Sequence[str]) -> None:
        self.model, self._name, self._examples = model, name, list(examples)

    def about(self) -> Reply:
        model, reading = self.model, read(self.model, "")
        return {
            "id": model_id(model),
            "name": self._name,
            "size": model.config.canvas[::-1],
            "examples": self._examples,
            "repertoire": reading.repertoire if reading else None,
            "editsObjects": bool(model.object_texels or model.object_pictures()),
            "readsCaptions": model.config.encoder != NO_ENCODER,
            "kinds": {
                kind: _url(Image.fromarray(pixels.cpu().numpy()))
                for kind, pixels in model.object_pictures().items()
            },
            "ramp": _url(Image.fromarray(ramp(np.linspace(0, 1, 128)[None]))),
        }

    @validate_call
    def draw(self, prompt: str, seed: Seed, anyway: bool = False) -> Reply:
        drawn = sample_many(self.model, prompt, SAMPLES, seed, anyway=anyway)
        return {"reading": drawn[0].reading, "pictures": [_url(s.image) for s in drawn]}

    def upload(self, path: Path, name: str) -> Reply:
        try:
            loaded = load_image(path, self.model.config.canvas)
        except SprigError as error:
            raise SprigError(str(error).replace(str(path), name)) from error
        return {"picture": _url(Image.fromarray(loaded.pixels)), "note": loaded.note}

    @validate_call
    def understand(self, picture: str) -> Reply:
        """With no caption, as the codecs have none."""
        parsed = parse(self.model, image := self._image(picture))
        found, bits = objects(self.model, parsed), bits_map(self.model, image)
        return {
            "objects": [
                {"name": each.name, "box": each.box, "mask": _url(_stencil(each.mask))}
                for each in found
            ],
            "tree": self._outline(parsed.tree, {each.leaf: each.name for each in found}),
            "bpd": bits.mean(),
            "codecs": {name: codec_bpd([np.asarray(image)], name)[0] for name in CODECS},
            "bits": _url(heat_map(image, bits, bits.max(), 1)),
            "mostBits": bits.max(),
        }

    @validate_call
    def change(
        self,
        picture: str,
        action: Literal["replace", "add", "remove", "move", "redraw"],
        seed: Seed,
        words: str = "",
        target: Rect | None = None,
        point: Point | None = None,
        anyway: bool = False,
    ) -> Reply:
        """`target` is an object's box, and `point` a place on the ground."""
        given = self.model, parse(self.model, self._image(picture))
        middle = target and ((target[0] + target[2]) // 2, (target[1] + target[3]) // 2)
        if action == "add":
            (edited,) = editing.add(*given, words, point, seed=seed, anyway=anyway)
        elif action == "redraw" and (place := target or point):
            (edited,) = editing.redraw(*given, place, words, seed=seed, anyway=anyway)
        elif action == "replace" and middle:
            (edited,) = editing.replace(*given, middle, words, seed=seed, anyway=anyway)
        elif action == "remove" and middle:
            (edited,) = editing.remove(*given, middle)
        elif action == "move" and middle and point:
            (edited,) = editing.move(*given, middle, point, seed=seed)
        else:
            raise SprigError("click the picture first, to say where")
        return {"picture": _url(edited.image), "reading": edited.reading}

    @validate_call
    def save(self, picture: str, form: Literal["png", "large", "jpeg"]) -> Reply:
        image = to_picture(self._image(picture), 1 if form == "png" else ENLARGEMENT)
        if form == "jpeg":
            return {"file": _url(image, "JPEG", quality=100, subsampling=0)}
        return {"file": _url(image)}

    def _image(self, url: str) -> Image.Image:
        try:
            data = base64.b64decode(url.removeprefix(PNG_URL), validate=True)
            with Image.open(io.BytesIO(data), formats=["PNG"]) as image:
                if image.size == self.model.config.canvas[::-1]:
                    return image.convert("RGB")
        except (binascii.Error, OSError, ValueError, Image.DecompressionBombError) as error:
            raise SprigError("the page sent a damaged picture") from error
        raise SprigError("the picture is of another model's size: reload the page")

    def _outline(self, node: ParseNode, names: dict[Rect, str]) -> Reply:
        """The tree in plain words. Each node says how many objects are under it."""
        children = [self._outline(child, names) for child in node.children]
        if node.texel is None:
            text = "left and right" if node.axis == "V" else "top and bottom"
            count = sum(child["objects"] for child in children)
        else:
            name = names.get(node.rect) or self.model.texel_name(node.texel)
            text, count = name or f"material {node.texel}", int(node.rect in names)
        return {"text": text, "box": node.rect, "objects": count, "children": children}


def _stencil(mask: np.ndarray[Any, Any]) -> Image.Image:
    """White where the mask is set, and transparent elsewhere."""
    return Image.fromarray(np.repeat(255 * mask[..., None].astype(np.uint8), 4, 2))


def _url(image: Image.Image, form: str = "PNG", **options: int) -> str:
    image.save(file := io.BytesIO(), form, **options)
    return f"data:image/{form.lower()};base64,{base64.b64encode(file.getvalue()).decode()}"
