from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy import ndimage

from sprig.data.scenes import vocab
from sprig.data.scenes.render import render_object
from sprig.eval.scenes.judge.verdict import find_fault
from sprig.eval.scenes.prompts import CATEGORIES, Request, draw_examples
from sprig.eval.scenes.strict import judge_painter, real_scenes, shuffled_scenes

RED, BLUE = vocab.COLORS["red"], vocab.COLORS["blue"]
CIRCLE, SQUARE = {"color": "red", "shape": "circle"}, {"color": "blue", "shape": "square"}
ANY_OBJECT = Request("", [{}])


def canvas(background="white"):
    return np.full((64, 64, 3), vocab.BACKGROUNDS[background], np.uint8)


def put(image, x, y, shape="circle", color="red", texture="solid", width=11, height=None):
    height = height or width * (0.62 if shape == "rectangle" else 1)
    box = [2.3, 2.6, 2.3 + width, 2.6 + height]
    rgb = vocab.COLORS[color]
    obj = {"shape": shape, "texture": texture, "rgb": rgb, "cell": [0, 0], "bbox": box}
    image[y : y + 16, x : x + 16] = render_object(obj, image[y, x].tolist())
    return image


def framed():
    image = canvas()
    image[24:, :40] = BLUE
    image[32:48, 8:24] = image[0, 0]
    return image


def kind(image, request):
    fault = find_fault(image, request)
    return fault and fault.split(":")[0]


@pytest.mark.parametrize("name", CATEGORIES)
def test_real_scenes_pass_and_scenes_for_other_prompts_do_not(name):
    assert judge_painter(real_scenes, name, 40, 0, (64, 64)).score >= 0.97
    assert judge_painter(shuffled_scenes, name, 24, 0, (64, 64)).score < 0.3


@pytest.mark.parametrize(
    "color, background", [("orange", "sand"), ("cyan", "sky"), ("green", "black")]
)
def test_small_textured_shapes_on_a_near_colour(color, background):
    for shape, texture in product(vocab.SHAPES, vocab.TEXTURES):
        wanted = {"color": color, "shape": shape, "size": "small", "texture": texture}
        image = put(canvas(background), 9, 46, shape, color, texture, width=6)
        assert find_fault(image, Request("", [wanted], background)) is None


def test_soft_edges_and_slightly_wrong_colours_pass():
    rng, passed = np.random.default_rng(0), []
    for request, image in draw_examples("list_3", 40):
        soft = ndimage.gaussian_filter(image.astype(float), (0.4, 0.4, 0))
        soft += rng.uniform(-4, 4, 3) + rng.normal(0, 1, soft.shape)
        passed.append(find_fault(soft.round().clip(0, 255).astype(np.uint8), request) is None)
    assert np.mean(passed) >= 0.9


@pytest.mark.parametrize(
    "key, values",
    [
        ("color", vocab.COLORS),
        ("shape", vocab.SHAPES),
        ("size", vocab.SIZES),
        ("texture", vocab.TEXTURES),
    ],
)
def test_only_the_true_value_of_an_attribute_passes(key, values):
    image = put(canvas(), 8, 8, "star", "orange", "dotted")
    faults = {value: kind(image, Request("", [{key: value}])) for value in values}
    (true,) = {"star", "orange", "dotted", "large"} & set(values)
    assert faults == dict.fromkeys(values, f"wrong {key}") | {true: None}


def test_counts_bindings_relations_and_backgrounds_are_checked():
    image = put(put(canvas(), 8, 24), 40, 28, **SQUARE)
    request = Request("", [CIRCLE, SQUARE], "white", "V")
    swapped = [CIRCLE | {"color": "blue"}, SQUARE | {"color": "red"}]
    assert kind(image, request) is None
    assert kind(image, replace(request, objects=[SQUARE, CIRCLE])) == "wrong relation"
    assert kind(image, replace(request, relation="H")) == "wrong relation"
    assert kind(image, replace(request, objects=swapped)) == "wrong shape"
    assert kind(image, replace(request, background="gray")) == "wrong background"
    assert kind(image, Request("", [CIRCLE])) == "extra objects"
    assert kind(image, Request("", [CIRCLE, SQUARE, {}])) == "missing objects"
    assert kind(canvas(), ANY_OBJECT) == "missing objects"


def test_a_frame_must_be_asked_for_whole_and_around_the_object():
    request, image = Request("", [CIRCLE], frame="blue"), put(framed(), 8, 32)
    assert kind(image, request) is None
    assert kind(image, replace(request, frame="green")) == "wrong frame"
    assert kind(image, replace(request, frame=None)) == "wrong frame"
    assert kind(put(canvas(), 8, 32), request) == "wrong frame"
    assert kind(put(framed(), 44, 4), request) == "object outside the frame"
    for gap in (np.s_[48:, 8:16], np.s_[24:32, 32:40], np.s_[52:60, 28:36]):
        broken = image.copy()
        broken[gap] = image[0, 0]
        assert find_fault(broken, request)


def test_only_sky_above_sand_may_split_the_background():
    def split(top, bottom):
        return put(np.concatenate([canvas(top)[:24], canvas(bottom)[24:]]), 8, 32)

    assert kind(split("sky", "sand"), ANY_OBJECT) is None
    assert kind(split("sky", "sand"), Request("", [{}], "sand")) == "wrong background"
    assert find_fault(split("sand", "sky"), ANY_OBJECT)
    assert find_fault(split("white", "gray"), ANY_OBJECT)


def test_blemished_backgrounds_fail():
    clean = put(canvas("gray"), 8, 8)
    noisy = (clean + np.random.default_rng(0).integers(-7, 8, clean.shape)).astype(np.uint8)
    patchy, specked = clean.copy(), clean.copy()
    patchy[40:48, 40:48] += 8
    specked[50, 50] = RED
    assert kind(clean, ANY_OBJECT) is None
    assert kind(noisy, ANY_OBJECT) == kind(patchy, ANY_OBJECT) == "a noisy or patchy background"
    assert kind(specked, ANY_OBJECT) == "a speck"


def test_blobs_that_are_no_shape_of_the_vocabulary_fail():
    bitten, two_tone = put(canvas(), 8, 8, "square"), put(canvas(), 8, 8, "square")
    bitten[10:14, 10:14] = bitten[0, 0]
    two_tone[11:22, 16:22] = BLUE
    blobs = [
        bitten,
        two_tone,
        put(canvas(), 8, 8, "triangle")[::-1],
        put(canvas(), 8, 8, "triangle", width=6)[::-1],
        put(canvas(), 8, 8, "circle", height=7),
        put(canvas(), 8, 8, "rectangle").transpose(1, 0, 2),
        put(canvas(), 8, 8, "square", width=8.5),
    ]
    assert {kind(image, ANY_OBJECT) for image in blobs} == {"no clean shape"}
    brown = canvas()
    brown[8:19, 8:19] = (120, 80, 40)
    assert kind(brown, ANY_OBJECT) == "an object of no named colour"


def test_any_pixels_get_a_verdict():
    rng = np.random.default_rng(0)
    palette = np.array([*vocab.COLORS.values(), *vocab.BACKGROUNDS.values()], np.uint8)
    for side, colours, _ in product((1, 2, 4, 8, 64), (1, 2, 3, 13), range(4)):
        tiles = rng.choice(rng.permutation(palette)[:colours], (side, side))
        assert find_fault(tiles.repeat(64 // side, 0).repeat(64 // side, 1), ANY_OBJECT)


@pytest.mark.parametrize("name", CATEGORIES)
def test_prompts_say_what_is_checked_and_hold_out_what_they_should(name):
    for request, _ in draw_examples(name, 12):
        words = request.caption.replace(",", "").replace("checkered", "checker").split()
        known = {*vocab.COLORS, *vocab.SHAPES, *vocab.SIZES, *vocab.TEXTURES, *vocab.BACKGROUNDS}
        checked = [value for obj in request.objects for value in obj.values()]
        checked += filter(None, (request.background, request.frame))
        assert sorted(word for word in words if word in known) == sorted(checked)
        pairs = {(obj.get("color"), obj.get("shape")) for obj in request.objects}
        assert bool(pairs & set(vocab.HELD_OUT)) == (name == "held_out")
