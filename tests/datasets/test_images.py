import io
import struct
import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, PngImagePlugin
from pillow_heif import from_pillow

from sprig.data.images import list_images, load_image, load_mask
from sprig.errors import SprigError
from tests.datasets.helpers import png

CANVAS = (16, 24)
RNG = np.random.default_rng(0)
COLOUR = RNG.integers(0, 256, (40, 3), np.uint8)[RNG.integers(0, 40, CANVAS)]
GREY = RNG.integers(0, 256, CANVAS, np.uint8)


@pytest.mark.parametrize(
    ("name", "mode"),
    [
        ("a.png", "RGB"),
        ("a.png", "RGBA"),
        ("a.png", "P"),
        ("café, 'one'.PNG", "RGB"),
        ("a.webp", "RGB"),
        ("a.webp", "RGBA"),
        ("a.bmp", "RGB"),
        ("a.bmp", "P"),
        ("a.tiff", "RGBA"),
        ("a.tif", "CMYK"),
        ("a.tif", "P"),
        ("a.gif", "P"),
        *((f"a.{suffix}", "RGB") for suffix in ("ppm", "tga", "jp2", "j2k", "qoi", "pcx", "sgi")),
        ("a.tga", "RGBA"),
    ],
)
def test_every_lossless_colour_form_gives_the_same_pixels(tmp_path, name, mode):
    image = Image.fromarray(COLOUR)
    (image.quantize() if mode == "P" else image.convert(mode)).save(tmp_path / name, lossless=True)
    loaded = load_image(tmp_path / name, CANVAS)
    assert np.array_equal(loaded.pixels, COLOUR)
    assert loaded.note is None


@pytest.mark.parametrize(
    ("name", "image"),
    [
        ("a.png", Image.fromarray(GREY)),
        ("a.png", Image.fromarray(GREY).convert("LA")),
        ("a.png", Image.fromarray(GREY.astype("<u2") * 257)),
        ("a.png", Image.fromarray(GREY.astype("<u2") << 8)),
        ("a.tif", Image.fromarray(GREY.astype("<u2") * 257)),
        ("a.tif", Image.fromarray((GREY.astype("u2") * 257).astype(">u2"))),
        ("a.tif", Image.fromarray(GREY.astype("i4") * 257)),
        ("a.pgm", Image.fromarray(GREY)),
        ("a.pgm", Image.fromarray(GREY.astype("<u2") * 257)),
        ("a.jp2", Image.fromarray(GREY.astype("<u2") * 257)),
        ("a.tif", Image.fromarray(GREY / np.float32(255))),
    ],
)
def test_every_grey_form_gives_the_same_pixels(tmp_path, name, image):
    image.save(tmp_path / name)
    assert np.array_equal(load_image(tmp_path / name, CANVAS).pixels, np.dstack([GREY] * 3))


@pytest.mark.parametrize(
    ("kind", "white"), [("u1", 255), ("<u2", 65535), (">u2", 65535), ("<f4", 1)]
)
def test_a_tiff_whose_white_is_zero(tmp_path, kind, white):
    values = ((255 - GREY.astype(int)) * white / 255).astype(kind)
    order, formats = ">" if kind[0] == ">" else "<", {"u": 1, "f": 3}
    tags = {256: 24, 257: 16, 258: 8 * values.itemsize, 262: 0, 273: 110, 278: 16}
    tags |= {279: values.nbytes, 339: formats[values.dtype.kind]}
    entries = b"".join(struct.pack(f"{order}HHIHxx", tag, 3, 1, v) for tag, v in tags.items())
    header = (b"MM" if order == ">" else b"II") + struct.pack(f"{order}HIH", 42, 8, len(tags))
    (tmp_path / "a.tif").write_bytes(header + entries + bytes(4) + values.tobytes())
    assert np.array_equal(load_image(tmp_path / "a.tif", CANVAS).pixels[..., 0], GREY)


def halves():
    upright = Image.new("RGB", (96, 64), (200, 30, 30))
    upright.paste((30, 30, 200), (48, 0, 96, 64))
    return upright


def assert_upright(path):
    loaded = load_image(path, CANVAS)
    assert loaded.source_size == (64, 96)
    assert np.abs(loaded.pixels[8, [2, -2]] - np.array([[200, 30, 30], [30, 30, 200]])).max() < 6


@pytest.mark.parametrize("name", ["a.avif", "a.heic", "really a HEIC.jpg"])
def test_a_phones_picture_is_turned_once(tmp_path, name):
    exif, stored = Image.Exif(), halves().rotate(90, expand=True)
    exif[0x0112] = 6
    if name == "a.avif":
        stored.save(tmp_path / name, exif=exif)
    else:
        heif = from_pillow(stored)
        heif.info["exif"] = exif.tobytes()
        heif.save(tmp_path / name)
    assert b"irot" in (tmp_path / name).read_bytes()
    assert_upright(tmp_path / name)


@pytest.mark.parametrize("suffix", ["jpe", "png", "webp"])
@pytest.mark.parametrize(("tag", "kind"), [(0x010F, 3), (0x011A, 2), (0x0131, 11), (0x8769, 2)])
def test_an_odd_exif_tag_does_not_stop_the_rotation(tmp_path, suffix, tag, kind):
    entries = struct.pack("<HHIIHHI4s", 0x0112, 3, 1, 6, tag, kind, 1, b"7")
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + entries + bytes(4)
    halves().rotate(90, expand=True).save(tmp_path / f"a.{suffix}", exif=exif)
    assert_upright(tmp_path / f"a.{suffix}")


def test_exif_that_cannot_be_read_is_passed_over(tmp_path):
    halves().save(tmp_path / "a.png", exif=b"Exif\0\0nonsense")
    assert_upright(tmp_path / "a.png")


def test_a_pngs_text_may_be_of_any_size(tmp_path):
    text, padding = PngImagePlugin.PngInfo(), " " * 3_000_000
    text.add_text("workflow", padding, zip=True)
    text.add_text("transparency", "a word that Pillow takes for its own")
    text.add_itxt("XML:com.adobe.xmp", f'{padding}<x tiff:Orientation="6"/>', zip=True)
    halves().rotate(90, expand=True).save(tmp_path / "a.png", pnginfo=text)
    assert_upright(tmp_path / "a.png")
    late = {b"zTXt": b"comment\0\0" + zlib.compress(padding.encode())}
    (tmp_path / "b.png").write_bytes(png(24, 16, 8, 2, COLOUR, after=late))
    assert np.array_equal(load_image(tmp_path / "b.png", CANVAS).pixels, COLOUR)


def test_every_picture_in_a_folder_is_read_or_named(tmp_path):
    read = {"download": "PNG", "a.jpg_large": "JPEG"}
    refused = {"b.eps": "EPS", "c.png": "EPS", "d.dng": "TIFF", "e.xbm": "PDF"}
    for name, kind in (read | refused).items():
        halves().save(data := io.BytesIO(), kind)
        (tmp_path / name).write_bytes(data.getvalue())
    assert {path.name for path in list_images([tmp_path])} == {*read, *refused}
    for name in read:
        assert_upright(tmp_path / name)
    for name in refused:
        with pytest.raises(SprigError, match=name):
            load_image(tmp_path / name, CANVAS)


def test_16_bit_colour(tmp_path):
    (tmp_path / "a.png").write_bytes(png(24, 16, 16, 2, (COLOUR.astype("u2") * 257).astype(">u2")))
    assert np.array_equal(load_image(tmp_path / "a.png", CANVAS).pixels, COLOUR)


@pytest.mark.parametrize("values", [GREY.astype("i4"), GREY.astype("f4"), GREY * np.float32("nan")])
def test_32_bit_values_of_no_known_range_are_refused(tmp_path, values):
    Image.fromarray(values).save(tmp_path / "a.tif")
    with pytest.raises(SprigError, match="save it with 8 or 16 bits"):
        load_image(tmp_path / "a.tif", CANVAS)


@pytest.mark.parametrize("suffix", ["png", "webp", "tif"])
@pytest.mark.parametrize(
    ("orientation", "stored"),
    [
        (2, COLOUR[:, ::-1]),
        (3, np.rot90(COLOUR, 2)),
        (6, np.rot90(COLOUR)),
        (8, np.rot90(COLOUR, 3)),
    ],
)
def test_exif_orientation_is_applied_once(tmp_path, suffix, orientation, stored):
    exif, path = Image.Exif(), tmp_path / f"a.{suffix}"
    exif[0x0112] = orientation
    Image.fromarray(stored).save(path, exif=exif, lossless=True)
    assert np.array_equal(load_image(path, CANVAS).pixels, COLOUR)
    with Image.open(path) as opened:
        assert np.array_equal(load_image(opened, CANVAS).pixels, COLOUR)


@pytest.mark.parametrize("mode", ["RGB", "CMYK"])
def test_a_rotated_jpeg_is_upright_and_says_that_it_was_resized(tmp_path, mode):
    upright = Image.new("RGB", (300, 100), (200, 30, 30))
    upright.paste((30, 30, 200), (150, 0, 300, 100))
    exif = Image.Exif()
    exif[0x0112] = 6
    upright.rotate(90, expand=True).convert(mode).save(tmp_path / "a.JPG", exif=exif)
    loaded = load_image(tmp_path / "a.JPG", CANVAS)
    assert np.abs(loaded.pixels[8, [2, -2]] - np.array([[200, 30, 30], [30, 30, 200]])).max() < 6
    assert loaded.note == "centre-cropped and resized from 300×100 to 24×16"


def test_transparency_is_laid_over_white(tmp_path):
    alpha = np.full(CANVAS, 255, np.uint8)
    alpha[0], alpha[1] = 0, 51
    Image.fromarray(np.dstack([COLOUR, alpha])).save(tmp_path / "a.png")
    expected = COLOUR * (alpha[..., None] / 255) + (255 - alpha[..., None])
    assert np.abs(load_image(tmp_path / "a.png", CANVAS).pixels - expected).max() <= 0.5

    wide = GREY.astype("u2") * 257
    Image.fromarray(wide).save(tmp_path / "b.png", transparency=int(wide[0, 0]))
    expected = np.where(GREY[0, 0] == GREY, 255, GREY)
    assert np.array_equal(load_image(tmp_path / "b.png", CANVAS).pixels[..., 0], expected)


@pytest.mark.parametrize("side", [8_001, 60_000])
def test_the_pixel_limit_is_checked_before_decoding(tmp_path, side):
    (tmp_path / "huge.png").write_bytes(png(side, side, 8, 2, []))
    with pytest.raises(SprigError, match=r"huge\.png.*64,000,000 pixels"):
        load_image(tmp_path / "huge.png", CANVAS)


@pytest.mark.parametrize(
    "suffix", ["png", "jpg", "webp", "bmp", "tif", "gif", "avif", "jp2", "tga", "ppm", "qoi"]
)
def test_a_damaged_file_is_read_or_named(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    Image.fromarray(COLOUR).save(path)
    whole = path.read_bytes()
    path.write_bytes(whole[: len(whole) // 2])
    with pytest.raises(SprigError, match=path.name):
        load_image(path, CANVAS)

    @settings(max_examples=40, derandomize=True, deadline=None, database=None)
    @given(st.integers(0, 200), st.binary(min_size=1, max_size=4))
    def overwrite(at, junk):
        path.write_bytes(whole[:at] + junk + whole[at + len(junk) :])
        try:
            assert load_image(path, CANVAS).pixels.shape == (*CANVAS, 3)
        except SprigError as error:
            assert path.name in str(error)

    overwrite()


def test_masks_as_people_draw_them():
    marked = np.zeros(CANVAS, bool)
    marked[2:9, 5:11] = True
    on, off = 255 * marked.astype("u1"), 255 * (~marked).astype("u1")
    forms = {
        "white on black": on,
        "one bit": marked,
        "zeros and ones": marked.astype("u1"),
        "16 bits": on.astype("u2") * 257,
        "opaque": np.dstack([on, on, on, on | off]),
        "strokes on a clear sheet": np.dstack([on, on, on, on]),
        "a picture with a hole": np.dstack([COLOUR, off]),
        "enlarged": on.repeat(3, 0).repeat(3, 1),
    }
    for name, values in forms.items():
        assert np.array_equal(load_mask(Image.fromarray(values), CANVAS), marked), name


def test_a_thin_stroke_survives_shrinking():
    values = np.zeros((160, 240), np.uint8)
    values[33] = 255
    assert load_mask(Image.fromarray(values), CANVAS).all(axis=1).nonzero()[0].tolist() == [3]


def test_listing_skips_hidden_and_other_files_and_link_loops(tmp_path):
    wanted = ["a.JPEG", "b/c.png", "d.heic"]
    for name in [*wanted, "._a.JPEG", ".git/e.png", "__MACOSX/f.png", "Thumbs.db", "a.txt"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "b/loop").symlink_to(tmp_path)
    assert list(list_images([tmp_path])) == [tmp_path / name for name in wanted]
    (tmp_path / "empty").mkdir()
    with pytest.raises(SprigError, match="holds no PNG"):
        list(list_images([tmp_path / "empty"]))
