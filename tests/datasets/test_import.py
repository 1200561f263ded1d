import json
import os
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
JSONL = "".join(json.dumps({"file_name": k, "text": v}) + "\n" for k, v in CAPTIONS.items())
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
    assert found.problems == []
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
        ("csv", "d.png,", "line 5 (d.png) has no caption"),
        ("csv", "", "d.png has no caption"),
        ("csv", "d.png,x\n../outside.png,x", "line 6 (../outside.png) is not in the folder"),
        ("jsonl", '{"file_name": "d.png", "text": 3}', "line 4 (d.png) has a caption that is not"),
        ("jsonl", '{"file_name": "d.png", "text": "\\ud83d"}', "half a Unicode character"),
        ("jsonl", '{"file_name": "d.png", "te', "line 4 is not one line of JSON"),
    ],
)
def test_a_bad_row_is_named_and_the_rest_are_kept(folder, table, row, message):
    draw(folder / "d.png", 3)
    draw(folder.parent / "outside.png", 4)
    (folder / f"metadata.{table}").write_text((CSV if table == "csv" else JSONL) + row)
    found = read_captions(folder)
    assert message in found.problems[0]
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
            "bare\\x1b[31m.png has no caption",
            "long.png: its caption is cut at 64 tokens",
            "1 of 5 images were centre-cropped and resized to 48×48",
        ):
            assert message in result.stderr
    assert sum(map(len, stored(tmp_path / "set").values())) == 5


def test_with_no_good_picture_there_is_no_dataset(sprig_data, tmp_path):
    (tmp_path / "a.png").write_text("not a picture")
    (tmp_path / "a.txt").write_text("a caption")
    with pytest.raises(SprigError, match="no dataset was written"):
        sprig_data("import", tmp_path, "--out", tmp_path / "set", *OPTIONS)
    assert contents(tmp_path / "set") == {}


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


def test_split_folders_are_kept(sprig_data, tmp_path):
    names = ["train/a.png", "train/b.png", "validation/c.png", "test/d.png"]
    for index, name in enumerate(names):
        draw(tmp_path / "in" / name, index)
        (tmp_path / "in" / name).with_suffix(".txt").write_text("a caption")
    sprig_data("import", tmp_path / "in", "--out", tmp_path / "set", *OPTIONS)
    files = {name: list(split) for name, split in stored(tmp_path / "set").items()}
    assert files == {"train": names[:2], "val": names[2:3], "test": names[3:]}


def test_changed_pictures_are_not_taken_for_the_finished_import(sprig_data, folder, tmp_path):
    (folder / "metadata.csv").write_text(CSV)
    sprig_data("import", folder, "--out", tmp_path / "set", *OPTIONS)
    draw(folder / "a.png", 9)
    with pytest.raises(SprigError, match="holds another dataset"):
        sprig_data("import", folder, "--out", tmp_path / "set", *OPTIONS)
