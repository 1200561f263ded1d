import numpy as np
import pytest
import torch

from sprig.errors import SprigError
from sprig.grammar.tree import ParseNode
from sprig.tasks.panels import bits_panels
from sprig.viz.grid import GAP, image_grid
from sprig.viz.keys import MARGIN
from sprig.viz.overlay import parse_overlay
from sprig.viz.text import font, wrapped


def flat_tiles(count):
    return torch.arange(count, dtype=torch.uint8).view(-1, 1, 1, 1).expand(-1, 8, 16, 3)


def test_grid_fills_rows_first():
    sheet = np.asarray(image_grid(flat_tiles(5), columns=3, scale=2))
    assert sheet.shape == (GAP + 2 * (16 + GAP), GAP + 3 * (32 + GAP), 3)
    top, left = 2 * GAP + 16, 2 * GAP + 32
    assert (sheet[top : top + 16, left : left + 32] == 4).all()


@pytest.mark.parametrize("count", [2, 6])
def test_labels_go_by_row_or_image_and_cover_no_tile(count):
    sheet = np.asarray(image_grid(flat_tiles(6), 3, ["a red circle " * 30] * count, scale=4))
    assert sheet.max() > 200
    assert all((sheet == tile).all(-1).sum() == 32 * 64 for tile in range(6))


def test_wrong_number_of_labels_is_refused():
    with pytest.raises(SprigError, match="4 labels"):
        image_grid(flat_tiles(6), 3, ["a"] * 4)


def test_overlay_marks_the_cut_and_nothing_else():
    halves = [ParseNode((0, 0, 8, 8), 0), ParseNode((8, 0, 16, 8), 0)]
    tree = ParseNode((0, 0, 16, 8), 0, "V", 8, children=halves)
    marked = np.asarray(parse_overlay(np.zeros((8, 16, 3), np.uint8), tree, 4)).any(-1)
    assert marked[:, 31:34].all()
    assert marked.sum() == 3 * 32


def test_heat_map_brightens_with_the_value():
    bits = np.array([[0.0, 0, 1, 2, 3, 5]])
    (panel,) = bits_panels(np.zeros((1, 6, 3), np.uint8), bits, 20).values()
    brightness = np.asarray(panel.convert("L")).astype(int)
    assert np.sign(np.diff(brightness[0, ::20])).tolist() == [0, 1, 1, 1, 1]
    bar = brightness[20 + MARGIN]
    assert (np.diff(bar) >= 0).all() and bar[-1] - bar[0] > 200


def test_a_short_label_is_nearer_its_own_picture_than_the_one_above():
    tiles = np.zeros((4, 40, 60, 3), np.uint8)
    sheet = np.asarray(image_grid(tiles, 2, ["", "", "Egg", "wide words " * 9]))[:, : GAP + 60]
    is_tile, is_text = (sheet == 0).all(2).any(1), (sheet > 128).all(2).any(1)
    tile, text = is_tile.nonzero()[0], is_text.nonzero()[0]
    assert 0 < tile[40] - text[-1] < 5 and text[0] - tile[39] > 10


def test_no_line_is_wider_than_its_picture():
    lines = wrapped("WWWW " * 5 + "M" * 200, 60, 8)
    assert len(lines) == 8 and lines[-1].endswith("...")
    assert max(map(font().getlength, lines)) <= 60


def test_an_accented_letter_is_drawn_as_its_plain_one():
    accented, plain, boxed = (
        image_grid([np.zeros((8, 64, 3), np.uint8)], 1, [label])
        for label in ("café", "cafe", "caf\ufffd")
    )
    assert accented == plain != boxed
