import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from sprig import sample
from sprig.cli import pictures
from sprig.grammar.tree_json import read_tree, tree_to_dict
from sprig.tasks import captions
from sprig.tasks.parsing import parse
from sprig.tasks.scoring import score
from tests.tasks.helpers import blocks, contents, hole, layout, pixels, save


def test_help_does_not_import_torch():
    script = """
import sys
from sprig.cli import main
for command in ["", "sample", "parse", "score", "inpaint", "edit", "export", "demo"]:
    try:
        main([*command.split(), "--help"])
    except SystemExit as stop:
        assert stop.code == 0
assert not {"torch", "numpy", "wandb"} & set(sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "--best-of" in done.stdout


def test_one_picture_needs_no_compiler(tmp_path):
    script = """
import sys
from contextlib import suppress
from sprig.cli import main
draw = ["sample", "a red circle", "--out", "red.png"]
for command in [draw, ["score", "red.png"], ["parse", "red.png"]]:
    with suppress(SystemExit):
        main(command)
assert not {"torch._dynamo", "sympy", "numba", "transformers"} & set(sys.modules)
"""
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, cwd=tmp_path
    )
    assert done.returncode == 0, done.stderr
    assert "bpd" in done.stdout
    assert "red circle  at" in done.stdout


def test_sample_writes_what_the_function_returns(sprig, exported, model):
    assert sprig("sample", 'a cat\'s café, "red"', "--seed", 3, "--scale", 2).code == 0
    expected = np.array(sample(model, 'a cat\'s café, "red"', 3))
    assert np.array_equal(pixels("sample.png"), expected.repeat(2, 0).repeat(2, 1))
    before = contents()
    sprig("sample", "a ring")
    assert contents() == before | {Path("sample-2.png"): Path("sample-2.png").read_bytes()}


def test_sample_fills_a_folder(sprig, exported):
    Path("prompts.txt").write_bytes(b"\xef\xbb\xbfA ring\r\n\r\n../a ring\r\n")
    options = "--n", 2, "--best-of", 2, "--out", "out", "--json"
    records = sprig("sample", "a ring", "--prompt-file", "prompts.txt", *options).records
    assert [r["caption"] for r in records[::2]] == ["a ring", "A ring", "../a ring"]
    assert len(list(Path("out").glob("[!.]*"))) == 13
    for record in records:
        assert pixels(record["picture"]).shape == (32, 48, 3)
        assert tree_to_dict(read_tree(record["tree_file"]).tree) == record["tree"]
    assert pixels("out/grid.png").shape[0] > 3 * 32


def test_sample_separates_its_seeds(sprig):
    def layouts(*options):
        record = sprig("sample", "a ring", "--out", "out", "--json", *options).records[0]
        return layout(read_tree(record["tree_file"]).tree), pixels(record["picture"]).tobytes()

    plain, recoloured = layouts("--seed", 1), layouts("--layout-seed", 1, "--material-seed", 2)
    assert plain[0] == recoloured[0]
    assert plain[1] != recoloured[1]


def test_parse_prints_and_writes_the_best_tree(sprig, exported, model):
    save(blocks(), "a.png")
    best = parse(model, "a.png", "a ring")
    assert str(best.tree) in sprig("parse", "a.png", "--caption", "a ring", "--out", "t.json").out
    assert read_tree("t.json").tree == best.tree
    sprig("parse", "a.png", "--caption", "a ring", "--out", "o.png", "--scale", 3)
    assert np.array_equal(pixels("o.png"), best.overlay(3))
    (record,) = sprig("parse", "a.png", "--maps", "--draws", 2, "--out", "out", "--json").records
    assert len(record["draws"]) == 2
    assert sum(leaf["probability"] * hole(leaf["rect"]).mean() for leaf in record["leaves"]) > 0.99
    assert sorted(path.name for path in Path("out").glob("[!.]*")) == [
        *("a.draw0.tree.json", "a.draw1.tree.json", "a.parse.png", "a.tree.json")
    ]


def test_score_ranks_captions_and_maps_the_bits(sprig, exported, model):
    save(blocks(), "a.png")
    records = sprig("score", "a.png", "--caption", "a", "--caption", "b, c", "--json").records
    assert [r["rank"] for r in records] == [1, 2]
    assert {r["caption"]: r["bpd"] for r in records} == pytest.approx(
        {caption: score(model, "a.png", caption) for caption in ("a", "b, c")}
    )
    plain = sprig("score", "a.png", "--out", "bits.png")
    assert f"{score(model, 'a.png'):.4f} bpd" in plain.out
    assert pixels("bits.png").shape[1] > 2 * 48
    records = sprig("score", "a.png", "--json", "--out", "scores.jsonl").records
    assert records == [json.loads(Path("scores.jsonl").read_text())]


def test_every_lossless_form_of_a_picture_scores_the_same(sprig, exported):
    colour, grey = blocks(), blocks().convert("L")
    turned = Image.Exif()
    turned[0x0112] = 6
    for name, image in {
        "a.png": colour,
        "café, 'b' [x].PNG": colour.quantize(),
        "alpha.png": colour.convert("RGBA"),
        "c.bmp": colour,
        "d.webp": colour,
        "e.TIFF": colour.convert("CMYK"),
        "enlarged.png": colour.resize((144, 96), Image.Resampling.NEAREST),
    }.items():
        save(image, f"colour/{name}", lossless=True)
    for name in ("turned.png", "turned.webp", "turned.tif"):
        save(colour.rotate(90, expand=True), f"colour/{name}", exif=turned, lossless=True)
    deep = np.array(grey).astype(np.uint16) * 257
    forms = {"a.png": grey, "b.png": grey.convert("RGB"), "c.png": grey.convert("LA")}
    for name, image in (forms | {"d.png": deep, "e.tif": deep}).items():
        save(image, f"grey/{name}")
    for stray in (".DS_Store", "._a.png", "notes.txt"):
        Path("colour", stray).write_text("not a picture")
    for folder, count in [("colour", 10), ("grey", 5)]:
        done = sprig("score", folder, "--json")
        assert done.code == 0
        assert [r["bpd"] for r in done.records] == [pytest.approx(done.records[0]["bpd"])] * count


@pytest.mark.parametrize("command", [["score"], ["parse"], ["inpaint", "--mask", "mask.png"]])
def test_bad_files_are_named_and_the_rest_handled(sprig, command):
    save(hole((0, 0, 9, 9)), "mask.png")
    for name in ("in/a.png", "in/sub/a.png", "in/A.bmp", "in/a-2.png", "in/cut.png"):
        save(blocks(), name)
    save(blocks(size=(80, 120)), "in/z.jpg")
    save(Image.new("1", (9000, 9000)), "in/huge.png")
    Path("in/cut.png").write_bytes(Path("in/cut.png").read_bytes()[:80])
    Path("empty").mkdir()
    done = sprig(*command, "empty", "in", "gone.png", "--out", "in/out", "--json")
    assert done.code == 1
    for cause in ("empty holds no", "cut.png", "huge.png is 9000×9000", "gone.png: no such"):
        assert cause in done.err
    assert "z.jpg was resized from 120×80 to 48×32" in done.err
    assert [r["resized"] for r in done.records] == [False] * 4 + [True]
    assert len({r["out"].lower() for r in done.records}) == 5
    assert not [path for path in Path("in/out").iterdir() if path.name.startswith((".p", "cut"))]
    assert sprig(*command, "in", "--out", "in/out", "--json").records == done.records


def test_pictures_can_bring_their_own_captions(sprig):
    for name in "abc":
        save(blocks(), f"in/{name}.png")
    Path("in/metadata.csv").write_text('file_name,text\na.png,"red, round"\ncc.png,typo\n')
    Path("in/b.txt").write_text("word " * 20)
    done = sprig("score", "in", "--own-captions", "--json")
    assert [r["caption"][:10] for r in done.records] == ["red, round", "word word ", ""]
    assert done.code == 0
    assert "cut at 12 tokens" in done.err and "line 3 (cc.png)" in done.err
    alone = sprig("parse", "in/a.png", "--own-captions", "--json")
    assert (alone.code, alone.records[0]["caption"]) == (0, "red, round")


def test_notes_and_the_reading_of_captions_do_not_grow_with_the_pictures(sprig, monkeypatch):
    files = [f"{'ab'[index % 2]}/{index}.png" for index in range(6)]
    for index, file in enumerate(files):
        save(blocks(size=(80, 120)), file)
        if index < 4:
            Path(file).with_suffix(".txt").write_text("word " * 20 + str(index))
    save(hole((0, 0, 9, 9)), "mask.png")
    read, folders = pictures.read_captions, []
    monkeypatch.setattr(pictures, "read_captions", lambda path: folders.append(path) or read(path))
    done = sprig("inpaint", *files, "--own-captions", "--mask", "mask.png")
    assert (done.code, len(folders)) == (0, 2)
    for note in ("6 pictures were resized", "2 pictures have no", "each of 4 captions is cut"):
        assert note in done.err
    assert done.err.count("\n") == 5  # those, the first cut caption, and the widened masks


def test_a_datasets_split_gives_what_its_pictures_give(sprig, model, exported, monkeypatch):
    for index, split in enumerate(["train", "val", "val"]):
        save(blocks(index), f"in/{split}/{index}.png")
        Path(f"in/{split}/{index}.txt").write_text(f"picture {index}")
    assert sprig("data", "import", "in", "--out", "ds").code == 0
    files = sprig("score", "in/val", "--own-captions", "--json").records
    tree = tree_to_dict(parse(model, "in/train/0.png", "picture 0").tree)
    (other,) = sprig("score", "ds", "--split", "train", "--caption", "x", "--json").records
    assert other["bpd"] == pytest.approx(score(model, "in/train/0.png", "x"))
    for command, message in [
        ("score ds --split test", "takes train, val"),
        ("score ds/val", "is one split"),
        ("score in --split val", "is for a dataset"),
        ("score ds --out ds/val/meta.jsonl", "is an input"),
    ]:
        assert message in sprig(*command.split()).err

    monkeypatch.delattr(captions, "get_encoder")  # the stored embeddings serve
    rows = sprig("score", "ds", "--json").records
    assert [(r["split"], r["index"], r["file"]) for r in rows] == [
        *(("val", 0, "val/1.png"), ("val", 1, "val/2.png"))
    ]
    assert [r["bpd"] for r in rows] == pytest.approx([r["bpd"] for r in files])
    (row,) = sprig("parse", "ds", "--split", "train", "--out", "out", "--json").records
    assert (row["tree"], Path(row["tree_file"])) == (tree, Path("out/train-000000.tree.json"))


@pytest.mark.parametrize(
    "command",
    [
        "sample HUGE",
        "sample --prompt-file huge.txt",
        "sample --prompt-file line.txt",
        "score a.png --caption HUGE",
        "parse a.png --caption HUGE",
        "inpaint a.png --mask a.png --caption HUGE",
        "edit a.png --to HUGE",
    ],
)
def test_a_huge_prompt_is_refused_before_the_model_is_opened(sprig, command):
    save(blocks(), "a.png")
    huge = "word " * 2_000_000
    Path("huge.txt").write_text("a ring\n" * 1_500_000)
    Path("line.txt").write_text(huge[:200_000])
    done = sprig(*[huge if word == "HUGE" else word for word in command.split()], model="missing")
    assert done.code == 1 and "limit of" in done.err and len(done.err) < 200


def test_inpaint_pairs_each_picture_with_its_mask(sprig, exported, model):
    masks = {"a": hole((0, 0, 20, 20)), "b": hole((24, 8, 48, 32))}
    for name, mask in masks.items():
        save(blocks(), f"in/{name}.png")
        save(mask, f"in/masks/{name.upper()}.bmp")
    by_name = sprig("inpaint", "in", "--mask", "in/masks", "--n", 2, "--out", "out", "--json")
    assert ("approximate" in by_name.err) != model.exact_masking
    for record, mask in zip(by_name.records, masks.values(), strict=True):
        assert (record["exact"], record["hidden_pixels"]) == (model.exact_masking, mask.sum())
        for completion in record["completions"]:
            changed = (pixels(completion["picture"]) != blocks()).any(2)
            assert changed[mask].any()
            assert not changed[~mask].any()
    in_order = "in/a.png", "in/b.png", "--mask", "in/masks/A.bmp", "--mask", "in/masks/B.bmp"
    assert (
        sprig("inpaint", *in_order, "--n", 2, "--out", "out", "--json").records == by_name.records
    )


def test_edit_takes_a_sample_with_its_tree_or_parses_a_picture(sprig, exported, v01_export):
    (drawn,) = sprig("sample", "a ring", "--out", "out", "--scale", 2, "--json").records
    given = drawn["picture"], "--tree", drawn["tree_file"]
    (record,) = sprig("edit", *given, "--to", "a star", "--out", "out", "--json").records
    new = read_tree(record["versions"][0]["tree_file"])
    assert (layout(new.tree), new.caption) == (layout(read_tree(given[2]).tree), "a star")
    save(blocks(), "a.png")
    assert sprig("edit", "a.png", "--region", "8,0,40,16", model=v01_export).code == 0
    changed, region = (pixels("edited.png") != blocks()).any(2), hole((8, 0, 40, 16))
    assert changed[region].any()
    assert not changed[~region].any()


@pytest.mark.parametrize(
    "command",
    [
        "parse a.png --out a.png",
        "parse a.png --out link.png",
        "score a.png --out in/../a.png",
        "score in --own-captions --out in/metadata.jsonl",
        "inpaint a.png --mask mask.png --out mask.png",
        "edit a.png --to ring --out a.png",
    ],
)
def test_no_input_is_overwritten(sprig, command):
    for name in ("a.png", "in/a.png"):
        save(blocks(), name)
    save(hole((0, 0, 9, 9)), "mask.png")
    Path("in/metadata.jsonl").write_text('{"file_name": "a.png", "text": "a ring"}\n')
    Path("link.png").symlink_to("a.png")
    before = contents()
    done = sprig(*command.split())
    assert done.code == 1
    assert "is an input" in done.err
    assert before.items() <= contents().items()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("sample", "give a prompt"),
        ("sample ring --out a.jpg", "a folder or a .png file"),
        ("sample ring --out a.png/b.png", "a.png is a file"),
        ("sample ring --n 999 --scale 32", "sheet's limit"),
        ("sample ring --device tpu", "not a device"),
        ("parse a.png a.png --out b.png", "must be a folder"),
        ("parse a.png --draws 2", "need --json"),
        ("score a.png --caption a --own-captions", "not both"),
        ("inpaint a.png --mask a.png --mask a.png", "but 2 masks"),
        ("inpaint a.png --mask gone.png", "gone.png: no such"),
        ("edit a.png", "say what to change"),
        ("edit a.png --replace 8,8", "--replace needs --to"),
        ("edit a.png --add ring --remove 8,8", "--add does not go with --remove"),
        ("edit a.png --remove 8.5,8", "a region is"),
        ("edit a.png --region 0,0,99,99", "leaves the 48×32 canvas"),
        ("edit a.png --to ring --tree a.png", "not valid JSON"),
        ("export --out .", "already exists"),
    ],
)
def test_a_mistake_gets_one_line_and_writes_nothing(sprig, command, message):
    save(blocks(), "a.png")
    done = sprig(*command.split())
    assert (done.code, done.err.count("\n")) == (1, 1)
    assert message in done.err
    assert list(Path().iterdir()) == [Path("a.png")]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_names_and_captions_stay_text(sprig):
    for name in (os.fsdecode(b"\x1b[2Jcaf\xe9.png"), "é" * 125 + ".png"):
        save(blocks(), f"in/{name}")
    for command in ("score", "parse"):
        done = sprig(command, "in", "--caption", "[red]\x1b[0m\n", "--out", command)
        assert done.code == 0
        assert "\x1b" not in done.out + done.err
        assert "[red]" in done.out
        assert len(list(Path(command).glob("*.png"))) == 2
