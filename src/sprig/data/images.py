"""The one loader for users' pictures: what a viewer shows, as 8-bit sRGB on the model's canvas."""

import io
import os
import re
import struct
import warnings
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageChops, ImageOps, UnidentifiedImageError

from sprig.data.colour import to_srgb
from sprig.errors import SprigError

FORMATS = {
    "PNG": ".png .apng",
    "JPEG": ".jpg .jpeg .jpe .jfif .jif .jfi .pjpeg .pjp .mpo",
    "BMP": ".bmp",
    "GIF": ".gif",
    "PPM": ".ppm .pgm .pbm .pnm .pfm",
    "WEBP": ".webp",
    "TIFF": ".tif .tiff",
    "AVIF": ".avif .avifs",
    "HEIF": ".heic .heics .heif .heifs .hif",
    "JPEG2000": ".jp2 .j2k .j2c .jpc .jpf .jpx",
    "QOI": ".qoi",
    "PSD": ".psd",
    "DDS": ".dds",
    "SUN": ".ras",
    "SGI": ".sgi .rgb .rgba .bw",
    "ICO": ".ico",
    "PCX": ".pcx",
    "DIB": ".dib",
    "TGA": ".tga",
}
"""Pillow's names for the formats that are read. None of them starts another program."""
FORMAT_NAMES = "PNG, JPEG, WebP, AVIF, HEIC, TIFF or other picture"
SUFFIXES = {suffix: name for name, suffixes in FORMATS.items() for suffix in suffixes.split()}
RAW_SUFFIXES = {
    *(".dng", ".raw", ".cr2", ".cr3", ".crw", ".nef", ".nrw", ".arw", ".orf", ".raf", ".rw2"),
    *(".pef", ".srw", ".3fr", ".x3f"),
}
UNREAD_SUFFIXES = RAW_SUFFIXES | {
    *(".jxl", ".jxr", ".wdp", ".bpg", ".exr", ".hdr", ".pam", ".xbm", ".xpm", ".icns", ".cur"),
    *(".svg", ".svgz", ".eps", ".ps", ".ai", ".wmf", ".emf", ".xcf", ".kra", ".psb", ".pict"),
    *(".pct", ".pcd", ".dcm", ".fits", ".wbmp"),
}
"""Pictures too, so a folder's listing has them and they are refused by name."""
UNUSABLE_PROFILE = "taken as sRGB, for want of a usable colour profile"
MAX_PIXELS = 64_000_000
_SYSTEM_FOLDERS = {"__macosx", "$recycle.bin", "@eadir", "system volume information", "lost+found"}
_TEXT_SUFFIXES = {".txt", ".caption", ".json", ".xml", ".xmp"}
_SIGNATURE = re.compile(
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|II\*\0|MM\0\*|BM....\0\0\0\0|....jP  |"
    rb"....ftyp(avi[fs]|(?P<heif>hei[cxms]|hev[cx]|mif1|msf1))",
    re.DOTALL,
)
_NCLX = re.compile(rb"colrnclx(....)", re.DOTALL)
_LARGEST_CHUNK = 2**24  # bytes of a PNG's profile, EXIF or XMP
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
# Pillow's parsers answer damage with whatever the bad value happens to cause.
_DAMAGE = (
    *(OSError, ValueError, SyntaxError, EOFError, TypeError, AttributeError, LookupError),
    *(ArithmeticError, RuntimeError, AssertionError, MemoryError, struct.error, zlib.error),
)

Picture = str | Path | Image.Image


@dataclass(frozen=True)
class Loaded:
    """`pixels` is u8 [H,W,3]; `source_size` is the upright picture's (height, width)."""

    pixels: NDArray[np.uint8]
    source_size: tuple[int, int]
    blended: bool = False  # resizing mixed neighbouring pixels
    unusable_profile: bool = False

    @property
    def resized(self) -> bool:
        return self.source_size != self.pixels.shape[:2]

    def source_box(self, box: Sequence[int]) -> list[int]:
        """x0, y0, x1, y1 on the canvas, in the upright picture's own pixels."""
        sides = list(zip(self.source_size[::-1], self.pixels.shape[1::-1], strict=True))
        scale = min(source / canvas for source, canvas in sides)
        margins = [(source - scale * canvas) / 2 for source, canvas in sides]
        return [round(edge * scale + margins[i % 2]) for i, edge in enumerate(box)]

    @property
    def note(self) -> str | None:
        """What to tell the user, if anything. Sizes are width × height."""
        colour = UNUSABLE_PROFILE if self.unusable_profile else None
        if not self.resized:
            return colour
        (height, width), (new_height, new_width) = self.source_size, self.pixels.shape[:2]
        how = (
            "resized" if height * new_width == width * new_height else "centre-cropped and resized"
        )
        return f"{how} from {width}×{height} to {new_width}×{new_height}" + (
            f", and {colour}" if colour else ""
        )


def load_image(picture: Picture, canvas: Sequence[int] | None) -> Loaded:
    """Upright, over white, and if there is a (height, width) canvas, cropped and resized to it."""
    with _opened(picture) as source:
        managed = to_srgb(source)
        image = _with_alpha(source, managed)
    if image.mode == "RGBA":
        white = Image.new("RGB", image.size, "white")
        white.paste(image, mask=image)
        image = white
    canvas = canvas or (image.height, image.width)
    exact = _without_enlargement(image, canvas)
    pixels = np.array(exact or _fit(image, canvas, Image.Resampling.LANCZOS))
    return Loaded(pixels, (image.height, image.width), exact is None, managed is None)


def load_mask(picture: Picture, canvas: Sequence[int]) -> NDArray[np.bool_]:
    """bool [H,W], fitted like an image; a pixel is marked if any part of it is.

    Light marks, and so does 1 in a mask of zeros and ones. Where part of the mask is transparent,
    that part is marked, unless all the rest is light, as strokes on a clear sheet are.
    """
    with _opened(picture) as source:
        image = _with_alpha(source, None)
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
    """By its suffix, or else by how it begins. What cannot be looked into may be one."""
    suffix = path.suffix.lower()
    if suffix in SUFFIXES or suffix in UNREAD_SUFFIXES:
        return True
    if suffix in _TEXT_SUFFIXES or not (path.is_file() or path.is_dir()):
        return False
    try:
        with path.open("rb") as file:
            return _SIGNATURE.match(file.read(16)) is not None
    except OSError:
        return True


def visible_files(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Everything under `folder` by name, through links but never round a loop of them.

    An inner folder that cannot be listed is given as a file, so that reading it names the cause.
    """
    try:
        with os.scandir(folder) as entries:
            names = sorted(entry.name for entry in entries)
    except OSError:
        if not above:
            raise
        yield folder
        return
    above |= {folder.resolve()}
    for name in names:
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


@contextmanager
def _opened(picture: Picture) -> Iterator[Image.Image]:
    """Decoded and upright, with 8 bits a channel. The caller's own image is left as it is."""
    name = "the image" if isinstance(picture, Image.Image) else str(picture)
    try:
        with warnings.catch_warnings(action="ignore"):  # Pillow's, about odd tags and sizes
            if isinstance(picture, Image.Image):
                yield _decode(picture, name)
            else:
                with _open_file(Path(picture)) as image:
                    yield _decode(image, name)
    except SprigError:
        raise
    except Image.DecompressionBombError as error:
        raise SprigError(f"{name} is past the limit of {MAX_PIXELS:,} pixels") from error
    except UnidentifiedImageError as error:
        raise SprigError(f"{name} is damaged, or is not a {FORMAT_NAMES} file") from error
    except _DAMAGE as error:
        reason = str(getattr(error, "strerror", None) or error).strip() or type(error).__name__
        raise SprigError(f"{name} cannot be read: {reason}") from error


@contextmanager
def _open_file(path: Path) -> Iterator[Image.Image]:
    if not path.is_file():
        if path.is_dir():
            os.scandir(path).close()  # raises if it is here because it cannot be listed
        raise SprigError(f"{path}: no such image file")
    suffix = path.suffix.lower()
    with path.open("rb") as file:
        head = file.read(16)
        signature = _SIGNATURE.match(head)
        # A camera's raw file begins as a TIFF, of which Pillow would read the thumbnail.
        if suffix in RAW_SUFFIXES or (suffix in UNREAD_SUFFIXES and not signature):
            raise SprigError(f"{path} is a {suffix} picture, which is not read; save it as PNG")
        # The last formats have no signature to speak of, so only their suffix can choose them.
        formats = [name for name in FORMATS if name not in ("HEIF", "ICO", "PCX", "DIB", "TGA")]
        if signature and signature["heif"]:
            formats.append(_heif_format())
        elif SUFFIXES.get(suffix, "HEIF") != "HEIF":
            formats.append(SUFFIXES[suffix])
        source: BinaryIO = file
        info: dict[Any, Any] = {}
        if head.startswith(b"\x89PNG"):
            source, info = _plain_png(file)
        elif head[4:8] == b"ftyp" and (nclx := _NCLX.search(file.read(2**16))):
            info["cicp"] = struct.unpack(">HH", nclx[1])
        with Image.open(source, formats=formats) as image:
            if "icc_profile" not in image.info:
                image.info |= info
            yield image


@cache
def _heif_format() -> str:
    from pillow_heif import register_heif_opener

    register_heif_opener()
    return "HEIF"


def _plain_png(file: BinaryIO) -> tuple[BinaryIO, dict[str, Any]]:
    """The PNG less its text and profile, and what those say about colour and rotation.

    Pillow refuses a picture for a large or damaged chunk of either kind, and passes over cICP.
    """
    info: dict[str, Any] = {}
    kept, start = [], 0
    file.seek(8)
    while len(header := file.read(8)) == 8 and (kind := header[4:]).isalpha() and kind != b"IEND":
        here, length = file.tell() - 8, int.from_bytes(header[:4])
        if kind in (b"tEXt", b"zTXt", b"iTXt", b"iCCP", b"cICP"):
            info = _chunk_info(kind, file.read(min(length, _LARGEST_CHUNK))) | info
            kept.append((start, here - start))
            start = here + length + 12
        file.seek(here + length + 12)
    if not kept:
        return file, info
    if "cicp" in info:  # it outranks a profile
        info.pop("icc_profile", None)
    pieces = []
    for offset, length in [*kept, (start, max(0, file.tell() + 4 - start))]:
        file.seek(offset)
        pieces.append(file.read(length))
    return io.BytesIO(b"".join(pieces)), info


def _chunk_info(kind: bytes, data: bytes) -> dict[str, Any]:
    def inflated(packed: bytes) -> bytes:
        with suppress(zlib.error):
            return zlib.decompressobj().decompress(packed, _LARGEST_CHUNK)
        return b"damaged"

    keyword, _, rest = data.partition(b"\0")
    if kind == b"cICP":
        return {"cicp": (data[0], data[1])} if len(data) == 4 else {}
    if kind == b"iCCP":
        return {"icc_profile": inflated(rest[1:])}
    if keyword not in (b"XML:com.adobe.xmp", b"Raw profile type exif"):
        return {}
    if kind == b"iTXt":
        text = rest[2:].split(b"\0", 2)[-1]
        rest = inflated(text) if rest.startswith(b"\1") else text
    elif kind == b"zTXt":
        rest = inflated(rest[1:])
    return {keyword.decode(): rest.decode("latin-1")}


def _within_limit(image: Image.Image, name: str) -> Image.Image:
    if not 0 < image.width * image.height <= MAX_PIXELS:
        raise SprigError(
            f"{name} is {image.width}×{image.height}, and the limit is {MAX_PIXELS:,} pixels"
        )
    return image


def _decode(source: Image.Image, name: str) -> Image.Image:
    _within_limit(source, name).load()  # a TIFF turns itself here, and a HEIC is already upright
    image = source
    if image.mode.startswith("I") or image.mode == "F":
        image = _eight_bit_grey(image, name)
    # `ImageOps.exif_transpose` would write the other tags back, and fail on any that is odd.
    turn = None
    with suppress(*_DAMAGE):
        turn = _TURNS.get(int(source.getexif().get(ExifTags.Base.Orientation, 1)))
    return image if turn is None else image.transpose(turn)


def _with_alpha(source: Image.Image, colours: Image.Image | None) -> Image.Image:
    """RGB, or RGBA if `source` can be transparent: with `colours` in place of its own, if given."""
    if colours is None or colours is source:
        return source.convert("RGBA" if source.has_transparency_data else "RGB")
    if source.has_transparency_data:
        colours.putalpha(source.convert("RGBA").getchannel("A"))
    return colours


def _eight_bit_grey(image: Image.Image, name: str) -> Image.Image:
    """Pillow's own conversion clips 16-bit grey at 255, which turns it white."""
    values, tags = np.asarray(image), getattr(image, "tag_v2", {})
    bits = 12 if tags.get(ExifTags.Base.BitsPerSample) == (12,) else 16
    if image.mode == "I" and tags.get(ExifTags.Base.BitsPerSample) == (16,):  # signed
        bits = 15
    white = 1 if image.mode == "F" else 2**bits - 1
    # 8-bit levels, or nearly black? A PGM states its range.
    unclear = image.mode == "I" and image.format != "PPM" and 0 < values.max() <= 255
    if unclear or not (values.min() >= 0 and values.max() <= white):
        raise SprigError(
            f"{name} has signed or 32-bit values of no known range; save it with 8 or 16 bits"
        )
    # The high byte, as Pillow takes of 16-bit colour.
    levels = (np.rint(255 * values) if image.mode == "F" else values >> bits - 8).astype(np.uint8)
    white_is_zero = tags.get(ExifTags.Base.PhotometricInterpretation) == 0
    grey = Image.fromarray(255 - levels if white_is_zero else levels)
    grey.info = dict(image.info)
    if (clear := grey.info.pop("transparency", None)) is not None:
        grey.putalpha(Image.fromarray(values != clear))
    return grey
