"""Profiles are built here from published colorants, and the right colours from CSS's matrices."""

import struct
from itertools import product

import numpy as np
import pytest
from PIL import Image, ImageCms
from pillow_heif import from_pillow

from sprig.data.images import load_image, load_mask
from tests.datasets.helpers import png

CANVAS = (16, 24)
RNG = np.random.default_rng(0)
COLOUR = RNG.integers(0, 256, (40, 3), np.uint8)[RNG.integers(0, 40, CANVAS)]
GREY = RNG.integers(0, 256, CANVAS, np.uint8)
D50 = (0.9642, 1, 0.8249)
P3_TO_SRGB = [[1.22494, -0.22494, 0], [-0.04206, 1.04206, 0], [-0.01964, -0.07864, 1.09827]]
ADOBE_TO_SRGB = [[1.39836, -0.39836, 0], [0, 1, 0], [0, -0.04293, 1.04293]]


def fixed(*values):
    return b"".join(struct.pack(">i", round(65536 * value)) for value in values)


def profile(kind, tags):
    tags = {b"wtpt": b"XYZ \0\0\0\0" + fixed(*D50), **tags}
    table, body = len(tags).to_bytes(4), b""
    for name, data in tags.items():
        table += name + struct.pack(">II", 132 + 12 * len(tags) + len(body), len(data))
        body += data + bytes(-len(data) % 4)
    header = bytes(4) + b"\2\x40\0\0" + kind + bytes(12) + b"acsp" + bytes(28) + fixed(*D50)
    return (128 + len(table + body)).to_bytes(4) + header.ljust(124, b"\0") + table + body


def rgb_profile(curve, *colorants):
    tags = {}
    for name, colorant in zip((b"r", b"g", b"b"), colorants, strict=True):
        tags |= {name + b"XYZ": b"XYZ \0\0\0\0" + fixed(*colorant), name + b"TRC": curve}
    return profile(b"mntrRGB XYZ ", tags)


def gamma(value):
    return b"para" + bytes(8) + fixed(value)


SRGB_CURVE = b"para\0\0\0\0\0\3\0\0" + fixed(2.4, 1 / 1.055, 0.055 / 1.055, 1 / 12.92, 0.04045)
P3 = rgb_profile(
    SRGB_CURVE, (0.51512, 0.2412, -0.00105), (0.29198, 0.69225, 0.04189), (0.1571, 0.06657, 0.78407)
)
ADOBE = rgb_profile(
    gamma(563 / 256),
    (0.60974, 0.31111, 0.01947),
    (0.20528, 0.62567, 0.06087),
    (0.14919, 0.06322, 0.74457),
)
LINEAR_GREY = profile(b"mntrGRAYXYZ ", {b"kTRC": gamma(1)})


def encoded(light):
    light = light.clip(0, 1)
    return 255 * np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)


def from_p3(pixels):
    v = pixels / 255
    light = np.where(v <= 0.04045, v / 12.92, ((v + 0.055) / 1.055) ** 2.4)
    return encoded(light @ np.transpose(P3_TO_SRGB))


def assert_reads_as(path, expected, within=1.5):
    loaded = load_image(path, CANVAS)
    assert loaded.note is None
    assert np.abs(loaded.pixels - np.asarray(expected, float)).max() <= within


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.webp"])
def test_wide_gamuts(tmp_path, name):
    adobe = encoded((COLOUR / 255) ** (563 / 256) @ np.transpose(ADOBE_TO_SRGB))
    for icc, expected in ((P3, from_p3(COLOUR)), (ADOBE, adobe)):
        Image.fromarray(COLOUR).save(tmp_path / name, icc_profile=icc, lossless=True)
        assert_reads_as(tmp_path / name, expected)


def test_a_profile_with_a_palette_alpha_or_16_bits(tmp_path):
    path, alpha = tmp_path / "a.png", GREY[..., None] / 255
    Image.fromarray(COLOUR).quantize().save(path, icc_profile=P3)
    assert_reads_as(path, from_p3(COLOUR))
    Image.fromarray(np.dstack([COLOUR, GREY])).save(path, icc_profile=P3)
    assert_reads_as(path, alpha * from_p3(COLOUR) + 255 * (1 - alpha))
    for grey in (GREY, GREY.astype("u2") * 257, np.dstack([GREY, GREY | 255])):
        Image.fromarray(grey).save(path, icc_profile=LINEAR_GREY)
        assert_reads_as(path, encoded(alpha))


def test_cmyk_goes_through_its_profile(tmp_path):
    """A press on which any ink prints black, and whose paper is white."""
    ramp = bytes(range(256))
    corners = bytes(
        v for inks in product((0, 1), repeat=4) for v in (255 * (not any(inks)), 128, 128)
    )
    table = b"mft1\0\0\0\0\4\3\2\0" + fixed(*np.eye(3).flat) + 4 * ramp + corners + 3 * ramp
    inks = np.zeros((*CANVAS, 4), np.uint8)
    inks[:8, :, 0] = 255
    press = profile(b"prtrCMYKLab ", {b"A2B0": table})
    Image.fromarray(inks, "CMYK").save(tmp_path / "a.tif", icc_profile=press)
    assert_reads_as(tmp_path / "a.tif", 255 - inks[..., :1])


def test_colours_given_by_codes(tmp_path):
    path, p3 = tmp_path / "a.png", (31270, 32900, 68000, 32000, 26500, 69000, 15000, 6000)
    for chunks, expected in (
        ({b"cICP": bytes([12, 13, 0, 1])}, from_p3(COLOUR)),
        ({b"cHRM": struct.pack(">8I", *p3)}, from_p3(COLOUR)),
        ({b"gAMA": (100_000).to_bytes(4)}, encoded(COLOUR / 255)),
    ):
        path.write_bytes(png(24, 16, 8, 2, COLOUR, chunks))
        assert_reads_as(path, expected)


@pytest.mark.parametrize(("curve", "white", "middle_grey"), [(16, 149, 97), (18, 192, 97)])
def test_hdrs_reference_white_is_white(tmp_path, curve, white, middle_grey):
    """ITU-R BT.2408 puts an 18% grey card at 38% of either signal, or 26 of white's 203 cd/m²."""
    pixels = np.full((*CANVAS, 3), white, np.uint8)
    pixels[:8] = middle_grey
    (tmp_path / "a.png").write_bytes(png(24, 16, 8, 2, pixels, {b"cICP": bytes([9, curve, 0, 1])}))
    assert_reads_as(tmp_path / "a.png", encoded(np.where(pixels == white, 1, 26 / 203)), 2)


@pytest.mark.parametrize("name", ["a.jpg", "a.avif", "a.heic", "coded.avif", "coded.heic"])
def test_a_phones_display_p3(tmp_path, name):
    flat, path = Image.new("RGB", CANVAS[::-1], (200, 90, 60)), tmp_path / name
    options = {"quality": 100} | ({} if "coded" in name else {"icc_profile": P3})
    (from_pillow(flat) if "heic" in name else flat).save(path, **options)
    if "coded" in name:
        before, mark, after = path.read_bytes().partition(b"colrnclx")
        path.write_bytes(before + mark + struct.pack(">HH", 12, 13) + after[4:])
    assert_reads_as(path, from_p3(np.asarray(flat)), 4)


def test_srgb_stays_exact(tmp_path):
    ours = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    rounded = rgb_profile(
        SRGB_CURVE,
        (0.43607, 0.22249, 0.01392),
        (0.38515, 0.71687, 0.09708),
        (0.14307, 0.06061, 0.7141),
    )
    for icc in (ours, rounded):
        Image.fromarray(COLOUR).save(tmp_path / "a.png", icc_profile=icc)
        assert_reads_as(tmp_path / "a.png", COLOUR, 0)
    for chunks in ({b"gAMA": (45455).to_bytes(4)}, {b"cICP": bytes([1, 13, 0, 1])}):
        (tmp_path / "a.png").write_bytes(png(24, 16, 8, 2, COLOUR, chunks))
        assert_reads_as(tmp_path / "a.png", COLOUR, 0)


@pytest.mark.parametrize("icc", [b"nonsense", P3[:200], LINEAR_GREY], ids=range(3))
def test_a_profile_that_cannot_be_used_is_said_to_be(tmp_path, icc):
    Image.fromarray(COLOUR).save(tmp_path / "a.png", icc_profile=icc)
    loaded = load_image(tmp_path / "a.png", CANVAS)
    assert np.array_equal(loaded.pixels, COLOUR)
    assert "taken as sRGB" in loaded.note


def test_a_masks_values_are_not_colours(tmp_path):
    Image.fromarray(GREY % 2).save(tmp_path / "a.png", icc_profile=LINEAR_GREY)
    assert np.array_equal(load_mask(tmp_path / "a.png", CANVAS), GREY % 2)
