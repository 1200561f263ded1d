"""Edits with the shipped model, of pictures that the generator renders and the judge reads."""

import copy
import json
from functools import partial

import numpy as np
import pytest
import torch
from PIL import Image

from sprig import SprigError, load_sprig
from sprig.data.scenes import make_scene
from sprig.errors import CaptionChanged, InputChanged
from sprig.eval.scenes.judge.verdict import read_scene
from sprig.grammar.derive import leaves_of
from sprig.tasks import tree_files
from sprig.tasks.captions import encode, recall
from sprig.tasks.editing import add, move, recaption, redraw, remove, replace
from sprig.tasks.parsed_image import ParsedImage
from sprig.tasks.parsing import parse
from sprig.tasks.sampling import sample_many
from tests.tasks.helpers import blocks, hole, layout, pixels, save, tiny_model

PAIR, STAR = "a red circle to the left of a blue square", "a green star"


@pytest.fixture(scope="module")
def shipped():
    model = load_sprig()
    recall(model, ["", PAIR, STAR])
    return model


@pytest.fixture(scope="module")
def pair(shipped):
    drawn = sample_many(shipped, PAIR, seed=1)[0]
    assert shown(drawn).keys() == {"red circle", "blue square"}
    return drawn


def shown(picture):
    """Each object's words, and the middle of it."""
    return {
        "{color} {shape}".format(**each.attributes): tuple(
            (side.start + side.stop) // 2 for side in each.box[::-1]
        )
        for each in read_scene(np.asarray(picture.image)).objects
    }


def scene(model, tier, wanted=lambda scene: True):
    made = next(filter(wanted, (make_scene(7, index, tier=tier) for index in range(99))))
    return made, parse(model, Image.fromarray(made.image))


def changed_only(before, after, *rects):
    changed = (np.asarray(before.image) != np.asarray(after.image)).any(2)
    return not changed[~np.any([hole(rect, (64, 64)) for rect in rects], 0)].any()


def around(point, reach=8):
    return [max(0, edge - reach) for edge in point] + [min(64, edge + reach) for edge in point]


def derivable(model, picture):
    """Whether the model can give these leaves these symbols, texels and pixels."""
    leaves, texels = leaves_of([picture.tree], model.lattice)
    image = torch.tensor(np.asarray(picture.image))[None]
    ((_, grammar, _, evidence),) = model.observe(image, *encode(model, [picture.caption]))
    scores = torch.full_like(evidence.by_symbol(), -torch.inf)
    scores[0, leaves.region, leaves.symbol] = evidence.joint(leaves).gather(1, texels[:, None])[
        :, 0
    ]
    return grammar.log_z(scores).isfinite().all()


def test_any_object_is_redrawn_as_the_words_say(shipped):
    made, original = scene(shipped, 2, lambda scene: len(scene.objects) == 5)
    before = copy.deepcopy(original)
    for each in made.objects:
        cell, name = each["cell"], "{color} {shape}".format(**each)
        (new,) = redraw(shipped, original, (cell[0], cell[3] - 1), STAR)
        assert shown(new).keys() == shown(original).keys() - {name} | {"green star"}
        assert changed_only(original, new, cell)
        assert layout(new.tree) == layout(original.tree)
        assert derivable(shipped, new)
    assert original == before


def test_a_box_that_cuts_an_object_takes_all_of_it_and_says_so(shipped, pair):
    with pytest.warns(InputChanged, match="edited whole"):
        (new,) = replace(shipped, pair, around(shown(pair)["blue square"], 2), STAR)
    assert shown(new).keys() == {"red circle", "green star"}


@pytest.mark.parametrize("tier", [2, 3])
def test_redrawn_ground_gets_the_object_on_its_own_colour(shipped, tier):
    made, original = scene(shipped, tier, lambda scene: tier == 3 or scene.background is None)
    corners = [(x, y) for x in (0, 63) for y in (0, 63)]
    patches = {at: made.image[hole(around(at, 17), (64, 64))] for at in corners}
    bare = [at for at, patch in patches.items() if (patch == patch[0]).all()]
    assert bare
    for point in bare[:1] + bare[-1:]:
        (new,) = redraw(shipped, original, point, STAR)
        star = shown(new)["green star"]
        assert shown(new) == shown(original) | {"green star": star}
        assert np.abs(np.subtract(star, point)).max() < 16
        assert changed_only(original, new, around(star))
        assert derivable(shipped, new)


def test_edits_chain_until_there_is_no_room(shipped, tmp_path):
    picture = parse(shipped, Image.new("RGB", (64, 64), (241, 247, 250)))
    for count, point in enumerate([(8, 8), (24, 8), (40, 8), (56, 8), (8, 56), (56, 56)], 1):
        (picture,) = add(shipped, picture, STAR, point)
        assert picture.caption == (STAR if count == 1 else "")
        assert len(read_scene(np.asarray(picture.image)).objects) == count
    tree_files.save_tree(shipped, picture, tmp_path / "tree.json")
    assert tree_files.load_parsed(shipped, picture.image, tmp_path / "tree.json") == picture
    assert derivable(shipped, picture)
    with pytest.raises(SprigError, match=r"no room.*16×16 px of empty ground"):
        add(shipped, picture, STAR, (0, 0, 64, 16))
    with pytest.raises(SprigError, match="more than one object matches"):
        remove(shipped, picture, STAR)
    (bare,) = remove(shipped, picture, (0, 0, 64, 64))
    assert bare.image == Image.new("RGB", (64, 64), (241, 247, 250))
    assert derivable(shipped, bare)


def test_additions_are_seeded_and_stay_in_a_box_off_the_grid(shipped):
    bare, box = parse(shipped, Image.new("RGB", (64, 64), (30, 30, 30))), (11, 29, 45, 50)
    versions = add(shipped, bare, STAR, box, n=3, seed=1)
    assert versions == add(shipped, bare, STAR, box, n=3, seed=1)
    assert len({each.image.tobytes() for each in versions}) == 3
    assert all(changed_only(bare, each, box) and "green star" in shown(each) for each in versions)


def test_added_objects_keep_their_relation(shipped):
    (start,) = add(shipped, parse(shipped, Image.new("RGB", (64, 64), (30, 30, 30))), STAR)
    for new in add(shipped, start, PAIR, n=3):
        assert shown(new)["red circle"][0] < shown(new)["blue square"][0]
        assert shown(new)["green star"] == shown(start)["green star"]


def test_a_move_carries_the_pixels_and_keeps_only_a_true_caption(shipped):
    bare = np.full((64, 64, 3), 128, np.uint8)
    (start,) = add(shipped, parse(shipped, Image.fromarray(bare)), "a red circle", (24, 8))
    (start,) = add(shipped, start, "a blue square", (40, 40))
    start = ParsedImage(start.image, start.tree, PAIR)
    x, y = shown(start)["red circle"]
    for step, caption in [((-16, 16), PAIR), ((32, 0), "")]:
        (new,) = move(shipped, start, "a red circle", (x + step[0], y + step[1]))
        expected = np.array(start.image)
        expected[:16] = 128
        expected[step[1] : step[1] + 16] = np.roll(np.asarray(start.image)[:16], step[0], 1)
        assert np.array_equal(new.image, expected)
        assert new.caption == caption
    with pytest.raises(SprigError, match="change nothing"):
        move(shipped, start, (x, y), (x, y))


def test_a_caption_of_the_whole_scene_gives_the_region_what_is_missing(shipped, pair):
    square, words = around(shown(pair)["blue square"]), "a red circle to the left of a yellow ring"
    (new,) = redraw(shipped, pair, shown(pair)["blue square"], words)
    assert (shown(new).keys(), new.caption) == ({"red circle", "yellow ring"}, words)
    assert shown(new)["red circle"] == shown(pair)["red circle"]
    (again,) = redraw(shipped, pair, square)
    assert (shown(again).keys(), again.caption) == (shown(pair).keys(), PAIR)
    assert again.image != pair.image
    assert changed_only(pair, again, square)
    with pytest.warns(CaptionChanged, match="may not hold"):
        (new,) = redraw(shipped, pair, shown(pair)["blue square"], words.replace("left", "right"))
    assert new.caption == ""


def test_a_new_caption_changes_as_little_as_makes_it_true(shipped, pair):
    (new,) = recaption(shipped, pair, "a yellow ring to the right of a green star")
    assert shown(new)["green star"] < shown(new)["yellow ring"]
    assert layout(new.tree) == layout(pair.tree)
    assert changed_only(pair, new, *(around(point, 12) for point in shown(pair).values()))
    with pytest.warns(CaptionChanged, match="does not fit the layout"):
        (new,) = recaption(shipped, pair, "a green star on a black background")
    assert shown(new).keys() == {"green star"}
    assert read_scene(np.asarray(new.image)).background == "black"


def test_what_cannot_be_done_is_refused_with_its_cause(shipped, pair):
    ground = next(leaf.rect for leaf in pair.tree.leaves() if leaf.texel == 0)
    for edit, arguments, cause in [
        (redraw, [ground], "would change nothing"),
        (redraw, [ground, PAIR], "would change nothing"),
        (partial(redraw, keep_layout=True), [ground, STAR], "layout cannot be kept"),
        (remove, [ground[:2]], "no object is at"),
        (remove, [STAR], "no object matches"),
        (replace, ["a red circle", PAIR], "as 2 objects"),
        (add, ["a green star above a red circle"], "is there already"),
        (add, [" "], "name no object"),
        (add, [STAR, (64, 0)], "leaves the 64×64 canvas"),
        (move, [(0, 0, 64, 64), (8, 8)], "more than one object"),
    ]:
        with pytest.raises(SprigError, match=cause):
            edit(shipped, pair, *arguments)


def test_a_photograph_is_not_erased(shipped, pair):
    noise = np.random.default_rng(0).integers(0, 4, (64, 64, 3), np.uint8)
    photo = Image.fromarray(np.asarray(pair.image) // 2 + noise)
    # The second has a tree that was made for another picture.
    for given in (parse(shipped, photo), ParsedImage(photo, pair.tree, PAIR)):
        for edit, arguments in [(recaption, [STAR]), (redraw, [(8, 8), STAR]), (remove, [STAR])]:
            with pytest.raises(SprigError, match="neither an object nor flat ground"):
                edit(shipped, given, *arguments)


def test_a_model_without_objects_refuses_to_edit_them(v01):
    with pytest.raises(SprigError, match="no notion of objects"):
        add(v01, parse(v01, blocks()), STAR)


def test_a_tree_of_weights_once_shipped_is_parsed_again(shipped, pair, tmp_path, monkeypatch):
    monkeypatch.setattr(tree_files, "ONCE_SHIPPED", {"bind:0123abcd"})
    tree_files.save_tree(shipped, pair, path := tmp_path / "tree.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"model": "bind:0123abcd"}))
    loaded = tree_files.load_parsed(shipped, pair.image, path)
    assert loaded == parse(shipped, pair.image, PAIR)
    assert shown(remove(shipped, loaded, "a blue square")[0]).keys() == {"red circle"}
    with pytest.raises(SprigError, match="other weights"):
        tree_files.load_parsed(tiny_model("bind"), blocks(), path)


def test_the_command_does_each_edit(sprig, pair):
    save(pair.image, "0.png")
    steps = [
        (["--replace", "a blue square", "--to", STAR], {"red circle", "green star"}),
        (["--remove", "{},{}".format(*shown(pair)["red circle"])], {"green star"}),
        (["--move", STAR, "--to", "0,0,16,16"], {"green star"}),
        (["--add", "a red circle", "--region", "63,63"], {"green star", "red circle"}),
    ]
    for index, (options, expected) in enumerate(steps):
        files = f"{index}.png", "--out", f"{index + 1}.png"
        (record,) = sprig("edit", *files, *options, "--json", model=None).records
        result = ParsedImage(Image.fromarray(pixels(files[2])), pair.tree, "")
        assert shown(result).keys() == expected
        changed = (pixels(files[0]) != pixels(files[2])).any(2)
        assert not changed[~hole(record["changed"], (64, 64))].any()
    assert max(shown(result)["green star"]) < 16 < 48 < min(shown(result)["red circle"])
