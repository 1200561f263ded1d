import csv
import json
import os
import re
import shutil
import unicodedata

import numpy as np
import pytest
from PIL import Image

from sprig.data.importing.captions import read_captions
from sprig.data.scenes import make_scene
from sprig.data.store.reader import Dataset
from sprig.errors import SprigError
from tests.datasets.helpers import SMALL, contents, module

CAPTIONS = {"a.png": 'A "red" circle, left; top', "café 2.PNG": "crème brûlée", "in/c.bmp": "007"}
CSV = 'file_name,text\na.png,"A ""red"" circle, left; top"\ncafé 2.PNG,crème brûlée\nin/c.bmp,007\n'
SEMICOLONS = CSV.replace(",", ";").replace("circle;", "circle,")
RECORDS = [{"file_name": name, "text": text} for name, text in CAPTIONS.items()]
JSONL = "".join(json.dumps(record) + "\n" for record in RECORDS)
OPTIONS = ("--encoder", "synthetic-8", "--canvas", 48, "--workers", 0)


def draw(path, index, side=48):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(make_scene(0, index, canvas=(side, side)).image).save(path)


@pytest.fixture
def folder(tmp_path):
    for index, name in enumerate(CAPTIONS):
        draw(tmp_path / "pictures" / name, index)
    (tmp_path / "pictures/._a.png").write_bytes(b"resource fork")
    return tmp_path / "pictures"


def stored(root):
    """By split, each file's example."""
    return {
        name: {split.record(i)["file"]: split.example(i) for i in range(len(split))}
        for name, split in Dataset(root).splits.items()
    }


FORMS = {
    "csv": {"metadata.csv": CSV},
    "Excel": {"metadata.csv": "\ufeff" + CSV.replace("\n", "\r\n") + ",\r\n\r\n"},
    "semicolons": {"metadata.csv": "sep=;\n" + SEMICOLONS.replace("\nin", "\n;\nin")},
    "header case": {"Metadata.CSV": CSV.replace("file_name,text", "File Name , Caption")},
    "title": {"metadata.csv": "My pictures, 2024\n\n" + CSV},
    "old Mac": {"metadata.csv": unicodedata.normalize("NFD", CSV).replace("\n", "\r")},
    "Windows paths": {"metadata.csv": CSV.replace("in/c.bmp", ".\\IN\\c.bmp")},
    "pandas index": {"metadata.csv": "," + CSV.replace("\n", "\n0,", 3)},
    "repeated rows": {"metadata.csv": CSV + "in/c.bmp,007\n"},
    "jsonl": {"metadata.jsonl": JSONL},
    "Notepad jsonl": {"metadata.jsonl": "\ufeff" + JSONL.replace("\n", "\r\n\r\n")},
    "a huge unused cell": {
        "metadata.csv": CSV.replace("text", "text,x") + f"in/c.bmp,,{'x' * 140_000}"
    },
    "a caption of several lines": {"metadata.csv": CSV.replace("circle, ", "circle,\n\n")},
    "json records": {"metadata.json": json.dumps(RECORDS, indent=2)},
    "json under a key": {"metadata.json": json.dumps({"version": 1, "data": RECORDS})},
    "json lines as json": {"metadata.json": JSONL},
    "json as json lines": {"metadata.jsonl": json.dumps(RECORDS, indent=2)},
    "json by name": {"metadata.json": json.dumps(CAPTIONS)},
    "kohya": {"metadata.json": json.dumps({k[:-4]: {"caption": v} for k, v in CAPTIONS.items()})},
    "pandas columns": {
        "metadata.json": json.dumps({k: dict(enumerate(r[k] for r in RECORDS)) for k in RECORDS[0]})
    },
    "pandas rows": {"metadata.json": json.dumps(dict(enumerate(RECORDS)))},
    "pandas split": {
        "metadata.json": json.dumps({"columns": [*RECORDS[0]], "data": [*CAPTIONS.items()]})
    },
    "coco": {
        "metadata.json": json.dumps(
            {
                "images": [{"id": i, "file_name": name} for i, name in enumerate(CAPTIONS)],
                "annotations": [
                    {"image_id": i, "caption": c} for i, c in enumerate(CAPTIONS.values())
                ],
            }
        )
    },
    ".caption": {f"{name[:-4]}.caption": text for name, text in CAPTIONS.items()},
    "sidecars and a table": {
        "a.txt": '\ufeffA "red" circle,\r\nleft; top\r\n',
        "café 2.PNG.TXT": "crème brûlée",
        "in/metadata.csv": "file_name\tprompt\nc.bmp\t007",
    },
}


@pytest.mark.parametrize("form", FORMS)
def test_captions_as_people_save_them(folder, form):
    for name, text in FORMS[form].items():
        (folder / name).write_bytes(text.encode())
    found = read_captions(folder)
    assert found.problems == found.notes == []
    assert found.captions == {folder / name: [caption] for name, caption in CAPTIONS.items()}


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (CSV.encode("cp1252"), "not UTF-8"),
        (CSV.encode("utf-16"), "not UTF-8"),
        ("file_name,text\n".encode("utf-16-le"), "not UTF-8"),
        (b"a.png,a circle\n", "no header row with a file_name column"),
        (b"file_name,label\n", "has file_name, label; choose one with --caption-column"),
        (b"file_name,text,caption\n", "exactly one column"),
        (b'file_name,text\na.png,"open\nin/c.bmp,x\n', "line 2.*quotation marks"),
        (b'file_name,text\na.png,"open\nin/c.bmp,a 5 inch nail"\n', "line 2.*quotation marks"),
        (b'file_name,text\na.png,"open\ngone.png,x\nb.png,"\n', "line 2.*quotation marks"),
        (b'text,file_name\n"open,a.png\nx",in/c.bmp\n', "line 2.*quotation marks"),
        (b'file_name,text,by\na.png,x,"me\nin/c.bmp,y,you"\n', "line 2.*quotation marks"),
    ],
)
def test_a_table_that_cannot_be_read_names_the_cause(folder, data, message):
    (folder / "metadata.csv").write_bytes(data)
    with pytest.raises(SprigError, match=rf"metadata\.csv.*{message}"):
        read_captions(folder)


@pytest.mark.parametrize(
    ("table", "row", "message"),
    [
        ("csv", "d.png,one, two", "line 5 (d.png) has more cells than the header"),
        pytest.param("csv", "d.png," + "x" * 10**7, "past the limit of 100,000", id="huge"),
        ("csv", "d.png,x\n../outside.png,x", "line 6 (../outside.png) is not in the folder"),
        (
            "jsonl",
            '{"file_name": "d.png", "text": true}',
            "line 4 (d.png) has a caption that is not",
        ),
        ("jsonl", '{"file_name": "d.png", "text": "\\ud83d"}', "half a Unicode character"),
        ("jsonl", '{"file_name": "d.png", "te', "line 4 (d.png) is not one line of JSON"),
    ],
)
def test_a_bad_row_is_named_and_the_rest_are_kept(folder, table, row, message):
    draw(folder / "d.png", 3)
    draw(folder.parent / "outside.png", 4)
    (folder / f"metadata.{table}").write_text((CSV if table == "csv" else JSONL) + row)
    found = read_captions(folder)
    assert message in found.problems[0]
    if "outside" not in row:
        with pytest.raises(SprigError, match=re.escape(message)):
            found.of(folder / "d.png")
    assert all(found.captions[folder / name] == [text] for name, text in CAPTIONS.items())


def test_import_then_show_then_train(sprig_data, folder, tmp_path):
    (folder / "metadata.csv").write_text(CSV)
    before = contents(folder)
    result = sprig_data("import", folder, "--out", tmp_path / "set", *OPTIONS)
    assert (result.exit_code, result.stderr) == (0, "")
    assert "2 train, 1 val" in result.stdout
    assert contents(folder) == before
    splits = stored(tmp_path / "set")
    for index, (name, caption) in enumerate(CAPTIONS.items()):
        example = (splits["train"] | splits["val"])[name]
        assert example.caption == caption
        assert np.array_equal(example.image, make_scene(0, index, canvas=(48, 48)).image)

    assert sprig_data("show", tmp_path / "set", "--out", tmp_path / "sheet.png").exit_code == 0
    with Image.open(tmp_path / "sheet.png") as sheet:
        for example in splits["train"].values():
            row = example.image[24].repeat(4, axis=0).tobytes()
            assert row in sheet.tobytes()

    data = module(SMALL, path=tmp_path / "set", curriculum=[{"start": 0, "tiers": [1, 0, 0, 0]}])
    assert set(data.batch(0)["idx"].tolist()) == {0, 1}
    assert data.val_batches()[0]["idx"].tolist() == [2]


def test_bad_files_are_named_and_the_rest_imported(sprig_data, folder, tmp_path):
    draw(folder / "long.png", 3, side=64)
    draw(folder / "bare\x1b[31m.png", 4)
    draw(folder / os.fsdecode(b"latin\xe9.png"), 5)
    (folder / os.fsdecode(b"latin\xe9.txt")).write_text("an odd name")
    (folder / "cut.png").write_bytes((folder / "a.png").read_bytes()[:100])
    (folder / "metadata.csv").write_text(CSV + f"cut.png,x\ngone.png,x\nlong.png,{'word ' * 64}\n")
    for _ in range(2):
        result = sprig_data("import", folder, "--out", tmp_path / "set", *OPTIONS)
        assert result.exit_code == 1
        for message in (
            "cut.png cannot be read",
            "(gone.png) is not in the folder",
            "1 of 6 images have no caption, and were given the empty one: bare\\x1b[31m.png",
            "a caption that is cut at 64 tokens: long.png",
            "1 of 6 images were centre-cropped and resized to 48×48",
        ):
            assert message in result.stderr
    assert sum(map(len, stored(tmp_path / "set").values())) == 6


def test_with_no_good_picture_there_is_no_dataset(sprig_data, tmp_path):
    (tmp_path / "a.png").write_text("not a picture")
    (tmp_path / "a.txt").write_text("a caption")
    with pytest.raises(SprigError, match="no dataset was written"):
        sprig_data("import", tmp_path, "--out", tmp_path / "set", *OPTIONS)
    assert not (tmp_path / "set").exists()


def test_copies_and_second_captions_stay_on_one_side_of_the_split(sprig_data, folder, tmp_path):
    rows = [{"file_name": name, "text": ["one", "two"]} for name in CAPTIONS]
    (folder / "metadata.jsonl").write_text("\n".join(map(json.dumps, rows)))
    shutil.copytree(folder, tmp_path / "all/first")
    shutil.copytree(folder, tmp_path / "all/again")
    result = sprig_data("import", tmp_path / "all", "--out", tmp_path / "set", *OPTIONS)
    assert "8 train, 4 val" in result.stdout
    assert (
        len({example.image.tobytes() for example in stored(tmp_path / "set")["val"].values()}) == 1
    )


@pytest.mark.parametrize(
    ("cell", "captions"),
    [
        (str(["a cat", "it's a pet"]), ["a cat", "it's a pet"]),
        (str(np.array(["a cat " * 20, "a pet"])), [("a cat " * 20).strip(), "a pet"]),
        (repr(np.array(["a cat", "a pet"])), ["a cat", "a pet"]),
        (str(list(np.array(["a cat", "a pet"]))), ["a cat", "a pet"]),
        (str(("a cat", None, float("nan"))), ["a cat"]),
        (json.dumps(["é 🐈", "a/b"]), ["é 🐈", "a/b"]),
        ("[]", [""]),
        ("[sic] a cat", ["[sic] a cat"]),
        ("[2019]", ["[2019]"]),
        ("('a cat')", ["('a cat')"]),
        ("a copy of\nold cat.png, in blue", ["a copy of old cat.png, in blue"]),
    ],
)
def test_what_a_cell_holds(folder, cell, captions):
    with (folder / "metadata.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([["file_name", "text"], ["a.png", cell]])
    assert read_captions(folder).of(folder / "a.png") == captions


def test_numbers_are_captions_as_they_were_written(folder):
    (folder / "metadata.jsonl").write_text('{"file_name": "a.png", "text": [0, 1.50, NaN, null]}')
    assert read_captions(folder).of(folder / "a.png") == ["0", "1.50"]


def test_files_that_may_hold_captions_are_named_if_they_are_not_read(folder):
    files = {"metadata.json": '{"title": "An album"}', "captions.csv": CSV, "README.txt": "Hello"}
    for name, text in (files | {f"{i}.caption": "no picture" for i in range(9)}).items():
        (folder / name).write_text(text)
    found = read_captions(folder)
    assert list(found.captions.values()) == [[""]] * 3
    assert [note.replace(f"{folder}{os.sep}", "").split(" from ")[1] for note in found.notes] == [
        "0.caption, 1.caption, 2.caption and 6 more",
        "captions.csv",
        "metadata.json",
    ]


@pytest.mark.parametrize(
    "layout",
    [
        "train/a validation/b test/c",
        "data/train/a data/val/b data/test/c",
        "cats/Training/a dogs/Valid/b cats/Testing/c",
        "images/train2017/a images/val2017/b images/test2017/c",
        "seg_train/seg_train/a seg_val/x/b seg_test/seg_test/c",
        "trainA/a dev/b testB/c",
        "a valset/b hold-out/c",
        "test tubes/a more/val images/b more/my_test_set/c",
        "test/train/a test/val/b test/test/train/c",
        "train_test_split/a split=val/b split=test/c",
        "train_001 val_001 test_001",
    ],
)
def test_splits_as_people_name_them(tmp_path, layout):
    names = layout.replace(" tubes", "~tubes").replace(" images/b", "~images/b").split()
    files = [tmp_path / f"{name.replace('~', ' ')}.png" for name in names]
    for file in files:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()
    found = read_captions(tmp_path).splits
    assert [found.get(file, "train") for file in files] == ["train", "val", "test"]


@pytest.mark.parametrize(
    "files",
    [
        {"metadata.csv": "file_name,Split\na.png,train\nin/c.bmp,TEST"},
        {"metadata.csv": "file_name,text,set\na.png,x,Lego\nin/c.bmp,y,testing"},
        {"metadata.jsonl": '{"file_name": "in/c.bmp", "text": "x", "is_train": false}'},
        {"metadata.json": json.dumps({"train": RECORDS[:2], "test": RECORDS[2:]})},
        {"test.txt": "in/c\n"},
        {"test.csv": "image,label\nc.bmp,a\n"},
    ],
)
def test_splits_from_tables_and_lists(folder, files):
    for name, text in files.items():
        (folder / name).write_text(text)
    found = read_captions(folder)
    assert found.problems == []
    assert {f.name: split for f, split in found.splits.items() if split != "train"} == {
        "c.bmp": "test"
    }


def test_a_split_that_is_not_understood_is_not_training(folder):
    (folder / "metadata.csv").write_text("file_name,text,split\na.png,x,2\n")
    with pytest.raises(SprigError, match=r"line 2 \(a.png\) has the split '2'"):
        read_captions(folder).of(folder / "a.png")


def test_no_held_out_picture_nor_a_copy_of_one_is_trained_on(sprig_data, tmp_path):
    names = ["data/train/a.png", "data/train/b.png", "data/val/c.png", "data/test/d.png"]
    for index, name in enumerate(names):
        draw(tmp_path / "in" / name, index)
    draw(tmp_path / "in/data/train/copy.png", 3)
    result = sprig_data("import", tmp_path / "in", "--out", tmp_path / "set", *OPTIONS)
    files = {name: list(split) for name, split in stored(tmp_path / "set").items()}
    assert files == {"train": names[:2], "val": names[2:3], "test": names[3:]}
    assert (result.exit_code, result.stderr.count("\n")) == (0, 2)
    assert "4 of 4 images have no caption" in result.stderr
    assert "copies of held-out images were left out: data/train/copy.png" in result.stderr

    shutil.rmtree(tmp_path / "in/data/train")
    sprig_data("import", tmp_path / "in", "--out", tmp_path / "held out", *OPTIONS)
    assert list(stored(tmp_path / "held out")) == ["val", "test"]


def test_changed_pictures_are_not_taken_for_the_finished_import(sprig_data, folder, tmp_path):
    (folder / "metadata.csv").write_text(CSV)
    sprig_data("import", folder, "--out", tmp_path / "set", *OPTIONS)
    draw(folder / "a.png", 9)
    with pytest.raises(SprigError, match="holds another dataset"):
        sprig_data("import", folder, "--out", tmp_path / "set", *OPTIONS)
