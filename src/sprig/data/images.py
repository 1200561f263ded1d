"""The one loader for users' pictures: what a viewer shows, as 8-bit RGB on the model's canvas."""

import struct
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageChops, ImageOps, UnidentifiedImageError

from sprig.errors import SprigError

FORMATS = ("PNG", "JPEG", "WEBP", "BMP", "TIFF", "GIF")
FORMAT_NAMES = "PNG, JPEG, WebP, BMP, TIFF or GIF"
SUFFIXES = {".png", ".jpg", ".jpeg", ".jfif", ".webp", ".bmp", ".tif", ".tiff", ".gif"}
UNREAD_SUFFIXES = {".heic", ".heif", ".avif", ".jxl"}
"""Pictures too, so a folder's listing has them and they are refused by name."""
MAX_PIXELS = 64_000_000
_SYSTEM_FOLDERS = {"__macosx", "$recycle.bin", "@eadir"}

Picture = str | Path | Image.Image


@dataclass(frozen=True)
class Loaded:
    """`pixels` is u8 [H,W,3]; `source_size` is the upright picture's (height, width)."""

    pixels: NDArray[np.uint8]
    source_size: tuple[int, int]
    blended: bool = False  # resizing mixed neighbouring pixels

    @property
    def resized(self) -> bool:
        return self.source_size != self.pixels.shape[:2]

    @property
    def note(self) -> str | None:
        """What to tell the user, if anything. Sizes are width × height."""
        if not self.resized:
            return None
        (height, width), (new_height, new_width) = self.source_size, self.pixels.shape[:2]
        how = (
            "resized" if height * new_width == width * new_height else "centre-cropped and resized"
        )
        return f"{how} from {width}×{height} to {new_width}×{new_height}"


def load_image(picture: Picture, canvas: Sequence[int]) -> Loaded:
    """Upright, over white, cropped about its centre to the (height, width) canvas and resized."""
    image = _open(picture)
    if image.mode == "RGBA":
        white = Image.new("RGB", image.size, "white")
        white.paste(image, mask=image)
        image = white
    exact = _without_enlargement(image, canvas)
    pixels = np.array(exact or _fit(image, canvas, Image.Resampling.LANCZOS))
    return Loaded(pixels, (image.height, image.width), blended=exact is None)


def load_mask(picture: Picture, canvas: Sequence[int]) -> NDArray[np.bool_]:
    """bool [H,W], fitted like an image; a pixel is marked if any part of it is.

    Light marks, and so does 1 in a mask of zeros and ones. Where part of the mask is transparent,
    that part is marked, unless all the rest is light, as strokes on a clear sheet are.
    """
    image = _open(picture)
    grey = np.asarray(image.convert("L"))
    marked = grey == 1 if grey.max() == 1 else grey >= 128
    if image.mode == "RGBA" and (clear := np.asarray(image.getchannel("A")) < 128).any():
        marked = ~clear if marked[~clear].all() else clear
    shares = _fit(Image.fromarray(marked.astype(np.float32)), canvas, Image.Resampling.BOX)
    return np.asarray(shares) > 0


def list_images(paths: Iterable[str | Path]) -> Iterator[Path]:
    """Each file as given, and the pictures under each folder by name, less hidden ones."""
    for path in map(Path, paths):
        if not path.is_dir():
            yield path
            continue
        empty = True
        for file in visible_files(path):
            if is_picture(file):
                empty = False
                yield file
        if empty:
            raise SprigError(f"{path} holds no {FORMAT_NAMES} file")


def is_picture(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES | UNREAD_SUFFIXES


def visible_files(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Everything under `folder` by name, through links but never round a loop of them."""
    above |= {folder.resolve()}
    for name in sorted(entry.name for entry in folder.iterdir()):
        path = folder / name
        if name.startswith(".") or name.lower() in _SYSTEM_FOLDERS:
            continue
        if not path.is_dir():
            yield path
        elif path.resolve() not in above:
            yield from visible_files(path, above)


def _without_enlargement(image: Image.Image, canvas: Sequence[int]) -> Image.Image | None:
    """The canvas-sized picture whose pixels `image` shows as square blocks, if there is one."""
    height, width = canvas
    scale = image.width // width
    if image.size != (width * scale, height * scale):
        return None
    small = image.resize((width, height), Image.Resampling.NEAREST)
    again = small.resize(image.size, Image.Resampling.NEAREST)
    return None if ImageChops.difference(again, image).getbbox() else small


def _fit(image: Image.Image, canvas: Sequence[int], method: Image.Resampling) -> Image.Image:
    height, width = canvas
    return image if image.size == (width, height) else ImageOps.fit(image, (width, height), method)


def _open(picture: Picture) -> Image.Image:
    """Upright, in mode RGB, or RGBA if it can be transparent."""
    name = "the image" if isinstance(picture, Image.Image) else str(picture)
    try:
        with warnings.catch_warnings(action="ignore"):  # Pillow's, about odd tags and sizes
            if isinstance(picture, Image.Image):
                return _decode(_within_limit(picture, name).copy(), name)
            if not Path(picture).is_file():
                raise SprigError(f"{name}: no such image file")
            with Image.open(picture, formats=FORMATS) as image:
                return _decode(_within_limit(image, name), name)
    except SprigError:
        raise
    except Image.DecompressionBombError as error:
        raise SprigError(f"{name} is past the limit of {MAX_PIXELS:,} pixels") from error
    except UnidentifiedImageError as error:
        raise SprigError(f"{name} is damaged, or is not a {FORMAT_NAMES} file") from error
    # Pillow's decoders answer damage with any of these.
    except (OSError, ValueError, SyntaxError, EOFError, TypeError, struct.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise SprigError(f"{name} cannot be read: {reason}") from error


def _within_limit(image: Image.Image, name: str) -> Image.Image:
    if not 0 < image.width * image.height <= MAX_PIXELS:
        raise SprigError(
            f"{name} is {image.width}×{image.height}, and the limit is {MAX_PIXELS:,} pixels"
        )
    return image


def _decode(image: Image.Image, name: str) -> Image.Image:
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode.startswith("I") or image.mode == "F":
        image = _eight_bit_grey(image, name)
    return image.convert("RGBA" if image.has_transparency_data else "RGB")


def _eight_bit_grey(image: Image.Image, name: str) -> Image.Image:
    """Pillow's own conversion clips 16-bit grey at 255, which turns it white."""
    values = np.asarray(image)
    white = 1 if image.mode == "F" else 65535
    unclear = image.mode == "I" and 0 < values.max() <= 255  # 8-bit levels, or nearly black?
    if unclear or not (values.min() >= 0 and values.max() <= white):
        raise SprigError(f"{name} has 32-bit values of no known range; save it with 8 or 16 bits")
    # The high byte, as Pillow takes of 16-bit colour.
    levels = np.rint(255 * values) if image.mode == "F" else values >> 8
    grey = Image.fromarray(levels.astype(np.uint8))
    if "transparency" in image.info:
        grey.putalpha(Image.fromarray(values != image.info["transparency"]))
    return grey
