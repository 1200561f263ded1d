import errno
import hashlib
import json
import os
import shutil
import signal
import subprocess
import sys
import tracemalloc
from collections import namedtuple

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sprig.data.scene_sets import ready_pool, write_scenes
from sprig.data.scenes import split_scene
from sprig.data.store import checksums, writer
from sprig.data.store.manifest import Format
from sprig.data.store.reader import Dataset
from sprig.encoder import get_encoder
from sprig.errors import SprigError
from tests.datasets.helpers import SMALL, contents, module

SIZES = {"train": 40, "val": 3}


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(writer, "CHUNK", 16)


def read_all(root):
    splits = Dataset(root).splits.values()
    return [split.example(i) for split in splits for i in range(len(split))]


def test_the_command_writes_the_v01_layout(sprig_data, tmp_path, small_chunks):
    result = sprig_data("scenes", "--out", tmp_path, "--train", 20, "--encoder", "synthetic-8")
    assert "20 train, 2 val, 2 test, 2 parse_eval, 2 val_fast" in result.stdout
    assert "train: 16 of 20" in result.stderr
    scenes, encoder = [split_scene(0, "train", i) for i in range(20)], get_encoder("synthetic-8")
    files = contents(tmp_path)
    assert files["t5/null.f16"] == encoder([""])[0].numpy().tobytes()
    assert files["train/images.u8"] == b"".join(scene.image.tobytes() for scene in scenes)
    lines, tokens = (np.frombuffer(files[f"train/{f}_offsets.i64"], "<i8") for f in ("meta", "emb"))
    assert len(lines) == len(tokens) == 21
    emb = np.frombuffer(files["train/emb.f16"], "<f2").reshape(-1, 8)
    for i, scene in enumerate(scenes):
        assert json.loads(files["train/meta.jsonl"][lines[i] : lines[i + 1]]) == scene.record
        assert np.array_equal(emb[tokens[i] : tokens[i + 1]], encoder([scene.caption])[0][0])
        assert i in np.frombuffer(files[f"train/tier_idx/tier{scene.tier}.i64"], "<i8")


def test_any_number_of_workers_writes_the_same_bytes(tmp_path, small_chunks):
    for workers in (0, 1, 3):
        write_scenes(tmp_path / str(workers), SIZES, SMALL, workers=workers)
    assert contents(tmp_path / "0") == contents(tmp_path / "1") == contents(tmp_path / "3")


def test_a_full_disk_at_any_write_is_resumed_to_the_same_bytes(tmp_path, monkeypatch, small_chunks):
    write_scenes(tmp_path / "unbroken", SIZES, SMALL)
    append, root = writer._append, tmp_path / "broken"
    # A chunk is ten writes; with ten or more allowed, a try gets one chunk further.
    for allowed in (0, 4, 9, 10, 13, 19):
        left = iter(range(allowed))

        def until_full(path, data, left=left):
            if next(left, None) is None:
                append(path, data[: len(data) // 2])
                raise OSError("No space left on device")
            return append(path, data)

        monkeypatch.setattr(writer, "_append", until_full)
        with pytest.raises(OSError, match="No space"):
            write_scenes(root, SIZES, SMALL)
        with pytest.raises(SprigError, match="unfinished"):
            Dataset(root)
    appended = []
    monkeypatch.setattr(writer, "_append", lambda *args: appended.append(args) or append(*args))
    write_scenes(root, SIZES, SMALL)
    assert {path.relative_to(root).parts[0] for path, _ in appended} == {".partial-val"}
    assert contents(root) == contents(tmp_path / "unbroken")


KILLED = """
import os, signal, sys
from sprig.cli import main
from sprig.data.store import writer
append, writes = writer._append, iter(range(12))
def then_killed(path, data):
    if next(writes, None) is None:
        os.kill(os.getpid(), signal.SIGKILL)
    return append(path, data)
writer.CHUNK, writer._append = 16, then_killed
main()
"""


def test_a_killed_command_is_continued(sprig_data, tmp_path, small_chunks):
    command = ["scenes", "--train", "40", "--encoder", "synthetic-8", "--workers", "0", "--out"]
    killed = subprocess.run([sys.executable, "-c", KILLED, "data", *command, tmp_path / "a"])
    assert killed.returncode == -signal.SIGKILL
    assert not (tmp_path / "a/train").exists()
    for name in "ab":
        assert sprig_data(*command, tmp_path / name).exit_code == 0
    assert contents(tmp_path / "a") == contents(tmp_path / "b")


def test_nothing_is_written_over(tmp_path, original):
    write_scenes(tmp_path / "set", SIZES, SMALL)
    before = contents(tmp_path)
    with pytest.raises(SprigError, match=r"another dataset \(seed: 0 -> 1\)"):
        write_scenes(tmp_path / "set", SIZES, SMALL, seed=1)
    with pytest.raises(SprigError, match="not empty"):
        write_scenes(original, SIZES, SMALL)
    assert contents(tmp_path) == before


def test_a_dataset_too_large_for_the_disk_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: namedtuple("Usage", "free")(50e9))
    with pytest.raises(SprigError, match=r"need about 89\.7 GB"):
        write_scenes(tmp_path / "set", {"train": 2_000_000}, Format())
    assert not (tmp_path / "set").exists()


def test_the_number_of_scenes_must_be_asked_for(sprig_data, tmp_path):
    command = ("scenes", "--out", tmp_path / "set", "--encoder", "synthetic-8")
    with pytest.raises(SprigError, match="--train 2000000, about 95 GB"):
        sprig_data(*command)
    assert not (tmp_path / "set").exists()
    sprig_data(*command, "--train", 2)
    assert "already complete" in sprig_data(*command).stderr


def test_a_failure_before_the_first_image_leaves_nothing(tmp_path, monkeypatch):
    with pytest.raises(SprigError, match="emb_dim is 9"):
        write_scenes(tmp_path / "a/set", SIZES, SMALL.model_copy(update={"emb_dim": 9}))
    assert not (tmp_path / "a").exists()


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")  # noqa: PTH110
def test_a_full_disks_error_names_the_file(tmp_path):
    (tmp_path / "images.u8").symlink_to("/dev/full")
    with pytest.raises(OSError, match=r"No space left.*images\.u8"):
        writer._append(tmp_path / "images.u8", b"pixels")


@pytest.mark.parametrize("fault", ["damaged", "unwritable", "small", "full"])
def test_a_pool_needs_no_cache(tmp_path, monkeypatch, fault):
    cached = ready_pool(3, SMALL, 0)
    whole, append, usage = contents(cached), writer._append, shutil.disk_usage
    (cached / "train/images.u8").write_bytes(b"")

    def full(path, data):
        if path.is_relative_to(tmp_path):
            raise OSError(errno.ENOSPC, "No space left on device")
        return append(path, data)

    if fault == "unwritable":
        monkeypatch.setenv("SPRIG_CACHE", str(cached / "manifest.json"))
    elif fault == "small":
        monkeypatch.setattr(
            shutil,
            "disk_usage",
            lambda p: usage(p)._replace(free=0) if tmp_path in p.parents else usage(p),
        )
    elif fault == "full":
        monkeypatch.setattr(writer, "_append", full)
    pool = ready_pool(3, SMALL, 0)
    assert contents(pool) == whole
    assert (pool == cached) == (fault == "damaged")


def test_format_1_opens(format_1):
    examples = read_all(format_1)
    assert Dataset(format_1).format == Format(canvas=(32, 48), encoder="synthetic-8", emb_dim=8)
    assert [example.record["idx"] for example in examples] == [*range(6), 2_000_000, 2_000_001]
    pixels = b"".join(example.image.tobytes() for example in examples[:6])
    assert hashlib.sha256(pixels).hexdigest()[:16] == "5d1dace6373a7e6f"
    for example in examples:
        assert np.allclose(example.emb, get_encoder("synthetic-8")([example.caption])[0][0])


def flip(path, at):
    data = bytearray(path.read_bytes())
    data[at] ^= 1
    path.write_bytes(data)


def test_any_changed_bit_is_noticed(tmp_path):
    write_scenes(tmp_path, {"train": 5}, SMALL)
    for name, data in contents(tmp_path).items():
        places = {0, len(data) // 2, len(data) - 2} if data and name != "manifest.json" else ()
        for at in places:
            flip(tmp_path / name, at)
            with pytest.raises(SprigError, match=tmp_path.name):
                read_all(tmp_path)
            flip(tmp_path / name, at)
    assert len(read_all(tmp_path)) == 5


def test_identity_is_by_content(tmp_path, format_1, original):
    data_format = Dataset(format_1).format
    for name, seed in {"same": 0, "other": 1}.items():
        write_scenes(tmp_path / name, {"train": 6, "val": 2}, data_format, seed)
    assert Dataset(tmp_path / "same").identity == Dataset(format_1).identity
    assert Dataset(tmp_path / "other").identity != Dataset(format_1).identity
    for root in (format_1, original):
        seen = {Dataset(root).identity}
        assert Dataset(shutil.copytree(root, tmp_path / f"{root.name} copy")).identity in seen
        for name in ("train/images.u8", "train/emb.f16", "t5/null.f16"):
            flip(root / name, 10)
            seen.add(Dataset(root).identity)
        assert len(seen) == 4


def test_a_large_dataset_without_checksums_is_read_once_for_its_identity(original, monkeypatch):
    reads, read = [], checksums.file_crcs
    monkeypatch.setattr(checksums, "file_crcs", lambda *args: reads.append(1) or read(*args))
    monkeypatch.setattr(checksums, "_WORTH_CACHING", 0)
    first, once = Dataset(original).identity, len(reads)
    assert (Dataset(original).identity, len(reads)) == (first, once)
    flip(original / "train/images.u8", 10)
    changed = Dataset(original).identity
    monkeypatch.setenv("SPRIG_CACHE", str(original / "t5/null.f16/no folder"))
    with pytest.warns(UserWarning, match="not cached"):
        assert Dataset(original).identity == changed != first


def test_a_half_written_format_1_is_finished_as_format_1(tmp_path, format_1):
    whole = contents(format_1)
    lengths = {name[6:]: len(data) for name, data in whole.items() if name.startswith("train/")}
    progress = writer.Progress(tried=6, written=6, lengths=lengths)
    (format_1 / "train/.progress.json").write_text(progress.model_dump_json())
    data_format = Dataset(format_1).format
    (format_1 / "train").rename(format_1 / ".partial-train")
    shutil.rmtree(format_1 / "val")
    begun = json.loads(whole["manifest.json"]) | {"complete": False, "splits": {}}
    (format_1 / "manifest.json").write_text(json.dumps(begun))
    write_scenes(format_1, {"train": 6, "val": 2}, data_format)
    assert contents(format_1) == whole


def test_the_originals_dataset_opens_and_trains(original):
    examples = read_all(original)
    assert examples[2].caption == "a scene with two shapes on a black background"
    assert [(example.tier, len(example.emb)) for example in examples] == [(3, 12), (2, 39), (1, 12)]
    batch = module(Format(), path=original, batch_size=2, empty_share=1).batch(0)
    assert batch["emb"][1].numpy().tobytes() == (original / "t5/null.f16").read_bytes()
    assert sorted(batch["idx"].tolist()) == [0, 1]


def test_the_originals_three_caption_layout_opens(original):
    split = original / "train"
    lines = [json.dumps({"captions": [f"{i}a", f"{i}b", f"{i}c"]}) + "\n" for i in range(3)]
    (split / "meta.jsonl").write_text("".join(lines))
    np.cumsum([0, *map(len, lines)]).tofile(split / "meta_offsets.i64")
    for variant in range(3):
        np.full((3, 768), variant, "<f2").tofile(split / f"emb{variant}.f16")
        np.arange(4).tofile(split / f"emb{variant}_offsets.i64")
    example = Dataset(original).splits["train"].example(1, 2)
    assert (example.caption, example.emb.mean()) == ("1c", 2)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"encoder": "google-t5/t5-small", "emb_dim": 512}, "t5-base.*but the model has.*t5-small"),
        ({"encoder": "google/flan-t5-base"}, "but the model has encoder=google/flan-t5-base"),
        ({"canvas": (128, 128)}, r"canvas=\(64, 64\), but the model has canvas=\(128, 128\)"),
    ],
)
def test_another_encoder_or_canvas_is_refused(original, change, message):
    with pytest.raises(SprigError, match=message):
        module(Format(**change), path=original)


def test_a_later_format_is_refused(format_1):
    (format_1 / "manifest.json").write_text('{"version": 3, "shards": []}')
    with pytest.raises(SprigError, match="dataset format 3; this SPRIG reads 1 to 2"):
        Dataset(format_1)


@pytest.mark.parametrize("fixture", ["original", "format_1"])
def test_every_missing_or_shortened_file_is_refused_on_opening(request, fixture):
    root = request.getfixturevalue(fixture)
    for name, data in contents(root).items():
        lengths = {0, len(data) // 2, len(data) - 8, len(data) - 64 * 64 * 3, len(data) - 2}
        if fixture == "format_1" and name.endswith("meta_offsets.i64"):
            lengths.remove(len(data) - 8)  # that is the original's form of the same file
        for length in [None, *(n for n in lengths if n >= 0)] if data else []:
            os.truncate(root / name, length) if length is not None else (root / name).unlink()
            with pytest.raises(SprigError, match=root.name):
                Dataset(root)
            (root / name).write_bytes(data)


def test_embeddings_that_are_not_finite_are_refused_through_a_worker(original):
    (original / "train/emb.f16").write_bytes(b"\xff" * (original / "train/emb.f16").stat().st_size)
    with pytest.raises(SprigError, match=r"^\S+emb\.f16 is damaged[^\n]*$"):
        next(module(Format(), path=original, workers=1).batches())


@pytest.mark.parametrize("fixture", ["original", "format_1"])
def test_damage_anywhere_is_harmless_or_one_clear_line(request, fixture):
    root = request.getfixturevalue(fixture)
    whole, data_format = contents(root), Dataset(root).format
    huge = st.sampled_from([b"\xff" * 8, b"\xff" * 7 + b"\x7f", b"99999999999", b"[" * 3000])

    @settings(max_examples=150, derandomize=True, deadline=None, database=None)
    @given(st.sampled_from(sorted(whole)), st.floats(0, 1), st.binary() | huge, st.booleans())
    def damage(name, where, junk, insert):
        at = int(where**3 * len(whole[name]))
        rest = whole[name][at if insert else at + len(junk) :]
        (root / name).write_bytes(whole[name][:at] + junk + rest)
        tracemalloc.reset_peak()
        try:
            data = module(data_format, path=root, object_weight=2)
            assert data.batch(0)["emb"].isfinite().all()
            assert data.val_batches()[0]["image"].shape[1:3] == data_format.canvas
        except SprigError as error:
            assert root.name in str(error)
            assert "\n" not in str(error)
        finally:
            (root / name).write_bytes(whole[name])
        assert tracemalloc.get_traced_memory()[1] < 50e6

    tracemalloc.start()
    try:
        damage()
    finally:
        tracemalloc.stop()
