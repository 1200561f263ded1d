"""Converts a picture's colours to sRGB, from its ICC profile or the codes that stand for one."""

import io
import struct
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Floats = NDArray[np.float64]

# The x and y of white, red, green and blue, by their code in ITU-T H.273 (CICP). 2 is "not given".
_D65 = (0.3127, 0.329)
_SRGB = (*_D65, 0.64, 0.33, 0.3, 0.6, 0.15, 0.06)
_P3 = (0.68, 0.32, 0.265, 0.69, 0.15, 0.06)
_PRIMARIES = {
    **dict.fromkeys((1, 2), _SRGB),
    4: (0.31, 0.316, 0.67, 0.33, 0.21, 0.71, 0.14, 0.08),
    5: (*_D65, 0.64, 0.33, 0.29, 0.6, 0.15, 0.06),
    **dict.fromkeys((6, 7), (*_D65, 0.63, 0.34, 0.31, 0.595, 0.155, 0.07)),
    9: (*_D65, 0.708, 0.292, 0.17, 0.797, 0.131, 0.046),
    11: (0.314, 0.351, *_P3),
    12: (*_D65, *_P3),
}
_D50 = np.array([0.9642, 1.0, 0.8249])
_BRADFORD = np.array(
    [[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]]
)


def _srgb_curve(v: Floats) -> Floats:
    return np.where(v <= 0.04045, v / 12.92, ((v + 0.055) / 1.055) ** 2.4)


def _pq_curve(v: Floats) -> Floats:
    """HDR's reference white, 203 cd/m², becomes white."""
    root = v ** (32 / 2523)
    return (
        10_000
        / 203
        * ((root - 107 / 128).clip(0) / (2413 / 128 - 2392 / 128 * root)) ** (8192 / 1305)
    )


def _hlg_curve(v: Floats) -> Floats:
    """HDR's reference white, a signal of 0.75, becomes white; 1.2 is the system's gamma."""
    scene = np.where(v <= 0.5, v**2 / 3, (np.exp((v - 0.55991073) / 0.17883277) + 0.28466892) / 12)
    return (scene / 0.26496256) ** 1.2


# Signal to light, by H.273's code. Viewers show video's curves (1, 6, 14, 15) as sRGB's.
_CURVES: dict[int, Callable[[Floats], Floats]] = {
    **dict.fromkeys((1, 2, 6, 13, 14, 15), _srgb_curve),
    4: lambda v: v**2.2,
    5: lambda v: v**2.8,
    8: lambda v: v,
    16: _pq_curve,
    17: lambda v: v**2.6,
    18: _hlg_curve,
}


def to_srgb(image: Image.Image) -> Image.Image | None:
    """`image` itself if it is sRGB or does not say, or else a new RGB image with no alpha.

    None if its profile is damaged or is for another kind of picture.
    """
    profile = _profile_of(image.info)
    if profile is None or image.mode == "LAB":
        return image
    if not isinstance(profile, bytes):
        return None
    mode = {b"GRAY": "L", b"CMYK": "CMYK"}.get(profile[16:20], "RGB")
    grey = image.mode in ("1", "L", "LA", "P")
    if (mode == "CMYK") != (image.mode == "CMYK") or (
        mode == "L" and not grey and _has_colour(image)
    ):
        return None
    convert = _converter(profile, mode)
    return convert and convert(image)


def _has_colour(image: Image.Image) -> bool:
    return bool(np.ptp(np.asarray(image.convert("RGB")), axis=2).any())


def _profile_of(info: dict[Any, Any]) -> object:
    """None for sRGB, and an empty profile for codes that are not known."""
    if info.get("icc_profile"):
        return info["icc_profile"]
    codes = info.get("cicp")
    if nclx := info.get("nclx_profile"):
        codes = nclx["color_primaries"], nclx["transfer_characteristics"]
    if codes:
        return _coded_profile(*codes)
    if "srgb" in info or not info.keys() & {"gamma", "chromaticity"}:
        return None
    return _png_profile(info.get("chromaticity", _SRGB), info.get("gamma") or 1 / 2.2)


@lru_cache(16)
def _coded_profile(primaries: int, curve: int) -> bytes | None:
    if primaries not in _PRIMARIES or curve not in _CURVES:
        return b""
    if _PRIMARIES[primaries] is _SRGB and _CURVES[curve] is _srgb_curve:
        return None
    return _matrix_profile(_PRIMARIES[primaries], _CURVES[curve])


@lru_cache(16)
def _png_profile(chromaticities: tuple[float, ...], gamma: float) -> bytes | None:
    """Programs write a gamma of 1/2.2 to mean sRGB's curve."""
    plain = abs(2.2 * gamma - 1) < 0.02
    if plain and np.allclose(chromaticities, _SRGB, atol=0.002):
        return None
    try:
        return _matrix_profile(chromaticities, _srgb_curve if plain else lambda v: v ** (1 / gamma))
    except ValueError:  # the primaries span no colours
        return b""


def _matrix_profile(chromaticities: tuple[float, ...], curve: Callable[[Floats], Floats]) -> bytes:
    """An ICC v2 profile: XYZ = M·curve(RGB), with M's white adapted to D50 by Bradford's method."""
    x, y = np.reshape(chromaticities, (4, 2)).T
    if not y.all():
        raise ValueError("a primary has no luminance")
    white, primaries = np.split(np.stack([x, y, 1 - x - y]) / y, [1], axis=1)  # [3,1], [3,3]
    matrix = primaries * np.linalg.solve(primaries, white).T
    gains = (_BRADFORD @ _D50)[:, None] / (_BRADFORD @ white)
    matrix = np.linalg.solve(_BRADFORD, gains * _BRADFORD @ matrix)

    def fixed(values: Floats) -> bytes:
        return np.rint(values * 65536).astype(">i4").tobytes()

    levels = np.rint(65535 * curve(np.linspace(0, 1, 256)).clip(0, 1)).astype(">u2")
    tags = {b"wtpt": b"XYZ \0\0\0\0" + fixed(_D50)}
    for channel, column in zip((b"r", b"g", b"b"), matrix.T, strict=True):
        tags[channel + b"XYZ"] = b"XYZ \0\0\0\0" + fixed(column)
        tags[channel + b"TRC"] = struct.pack(">4s4xI", b"curv", len(levels)) + levels.tobytes()
    table, end = b"", 132 + 12 * len(tags)
    for name, data in tags.items():
        table, end = table + struct.pack(">4sII", name, end, len(data)), end + len(data)
    header = struct.pack(
        ">I4xI12s12x4s28x12s48xI", end, 0x02100000, b"mntrRGB XYZ ", b"acsp", fixed(_D50), len(tags)
    )
    return header + table + b"".join(tags.values())


@lru_cache(16)
def _converter(profile: bytes, mode: str) -> Callable[[Image.Image], Image.Image] | None:
    from PIL import ImageCms

    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        # Without exact arithmetic, LittleCMS is several levels out in the shadows of grey.
        flags = ImageCms.Flags.NOOPTIMIZE if mode == "L" else ImageCms.Flags.NONE
        target = ImageCms.createProfile("sRGB")
        transform = ImageCms.buildTransform(source, target, mode, "RGB", flags=flags)
    except (OSError, ImageCms.PyCMSError):
        return None
    if mode != "CMYK":
        # The many sRGB profiles differ in their rounding, which must not change a picture.
        ramp, steps = np.arange(256, dtype=np.uint8), np.arange(0, 256, 17, dtype=np.uint8)
        colours = np.stack(np.meshgrid(steps, steps, steps), axis=-1).reshape(-1, 3)
        before = np.stack([ramp] * 3, axis=1)
        before = before if mode == "L" else np.concatenate([before, colours])
        after = np.asarray(transform.apply(Image.fromarray(before[None]).convert(mode)))[0]
        named_srgb = "srgb" in (source.profile.profile_description or "").lower()
        if np.abs(after.astype(int) - before).max() <= (8 if named_srgb else 1):
            return lambda image: image
        if mode == "L":
            return lambda image: image.convert("L").convert("RGB").point(after.T.ravel().tolist())
    return lambda image: transform.apply(image if image.mode == mode else image.convert(mode))
