"""A failed command changes nothing, and none replaces what is not its own."""

import errno
import io
import json
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stdout
from itertools import count
from pathlib import Path
from threading import Barrier

import pytest

from sprig.cli.outputs import Outputs
from sprig.cli.results_folder import RECORD
from tests.tasks.helpers import blocks, contents, hole, save

EACH = [["parse"], ["score"], ["inpaint", "--mask", "mask.png"]]


@pytest.fixture(autouse=True)
def inputs(sprig):
    for seed, name in enumerate(["a.png", "b.png", "other/a.png"]):
        save(blocks(seed), name)
    save(hole((0, 0, 9, 9)), "mask.png")


def names(folder):
    return {path.name for path in Path(folder).iterdir()} - {RECORD}


@pytest.mark.parametrize("given", [["typo.png"], ["a.png", "typo.png"]])
def test_a_failing_score_keeps_the_earlier_table(sprig, given):
    sprig("score", "a.png", "b.png", "--out", "s.jsonl")
    before = contents()
    done = sprig("score", *given, "--out", "s.jsonl", "--json")
    assert (done.code, len(done.records), contents()) == (1, len(given) - 1, before)
    assert "Wrote" not in done.err
    sprig("score", *given, "--out", "new/s.jsonl")
    assert Path("new").exists() == ("a.png" in given)


@pytest.mark.parametrize("command", EACH)
def test_a_failing_run_adds_to_a_folder_but_replaces_nothing(sprig, command):
    sprig(*command, "a.png", "--out", "out")
    before = contents()
    done = sprig(*command, "a.png", "b.png", "typo.png", "--caption", "x", "--out", "out", "--json")
    assert (done.code, len(done.records), contents()) == (1, 2, before)
    assert "keeps its earlier results" in done.err and "out" not in done.records[0]
    done = sprig(*command, "a.png", "b.png", "typo.png", "--out", "out", "--json")
    assert before.items() - contents().items() == {
        (Path("out", RECORD), before[Path("out", RECORD)])
    }
    assert Path(done.records[1]["out"]).is_file()


@pytest.mark.parametrize("released", [False, True])
def test_parse_keeps_the_tree_of_a_sample(sprig, released):
    sprig("sample", "x", "--out", "out")
    if released:
        Path("out", RECORD).unlink()
    tree = Path("out/x.0.tree.json").read_bytes()
    for caption in ("x", "y"):
        done = sprig("parse", "out/x.0.png", "--caption", caption, "--out", "out", "--json")
        assert done.records[0]["tree_file"] == str(Path("out/x.0-2.tree.json"))
        assert json.loads(Path("out/x.0-2.tree.json").read_text())["caption"] == caption
    assert (Path("out/x.0.tree.json").read_bytes(), len(names("out"))) == (tree, 5)


@pytest.mark.parametrize("command", [*EACH, ["edit", "--to", "x"]])
def test_the_users_files_stay_whatever_their_names(sprig, command):
    sprig(*command, "a.png", "--out", "out")
    for name in names("out"):
        Path("out", name).write_text("changed since")
        Path("other", name.upper()).write_text("mine")
    for folder in ("out", "other"):
        before = {name: data for name, data in contents(folder).items() if name.name != RECORD}
        done = sprig(*command, "a.png", "--out", folder, "--json")
        assert done.code == 0 and Path(done.records[0]["out"]).name.startswith("a-2.")
        assert before.items() < contents(folder).items()


def test_a_result_is_replaced_whole_and_only_by_its_own_input(sprig):
    sprig("parse", "a.png", "--draws", 2, "--out", "out")
    sprig("parse", "other/a.png", "--out", "out")
    sprig("parse", Path("other/../a.png").absolute(), "--out", "out")
    assert names("out") == {"a.parse.png", "a.tree.json", "a-2.parse.png", "a-2.tree.json"}


def test_a_result_is_no_input_unless_named_and_is_then_kept(sprig):
    for _ in range(2):
        assert len(sprig("parse", "other", "--out", "other", "--json").records) == 1
    overlay = Path("other/a.parse.png").read_bytes()
    sprig("parse", "other/a.png", "other/a.parse.png", "--scale", 1, "--out", "other")
    assert Path("other/a.parse.png").read_bytes() == overlay


def test_sampling_twice_leaves_the_second_run_and_what_the_user_made(sprig):
    sprig("sample", "grid", "y", "--n", 2, "--out", "out")
    assert "grid.1.png" in names("out")
    shutil.copy("out/y.0.png", "out/y.7.png")
    Path("out/y.1.png").write_text("retouched")
    for folder in ("out", "fresh"):
        sprig("sample", "y", "--seed", 1, "--out", folder)
    assert contents("fresh").items() < contents("out").items()
    assert names("out") - names("fresh") == {"y.1.png", "y.7.png"}
    before = contents()
    done = sprig("sample", "y", "--n", 2, "--out", "out")
    assert (done.code, contents()) == (1, before)
    assert "y.1.png is in the way" in done.err


def test_samples_without_a_record_are_never_mixed_with_others(sprig):
    sprig("sample", "x", "--out", "out")
    Path("out", RECORD).unlink()
    before = contents()
    assert (sprig("sample", "y", "--out", "out").code, contents()) == (1, before)
    assert sprig("sample", "x", "--out", "out").code == 0


def test_a_record_cannot_name_files_elsewhere_and_a_damaged_one_is_said(sprig):
    sprig("sample", "x", "--out", "out")
    shutil.copy("out/grid.png", "kept.png")
    record = json.loads(Path("out", RECORD).read_text())
    record["files"]["../kept.png"] = record["files"]["grid.png"]
    Path("out", RECORD).write_text(json.dumps(record))
    assert sprig("sample", "y", "--out", "out").code == 0 and Path("kept.png").exists()
    Path("out", RECORD).write_text(json.dumps(record)[:-9])
    assert f"{RECORD} is damaged" in sprig("sample", "y", "--out", "out").err


@pytest.mark.parametrize("fault", ["full", "Ctrl-C", "kill"])
@pytest.mark.parametrize("out", ["out", "new/out", "s.png", None])
def test_a_fault_at_any_step_changes_nothing(monkeypatch, fault, out):
    def run(text):
        with Outputs("sample", out and Path(out), default="s.png") as outputs:
            for stem in ("same", text):
                outputs.begin(stem)
                outputs.write(".png", text)
            outputs.finish()

    def failing(function):
        def call(*arguments):
            if next(calls) == step:
                if fault == "kill":
                    signal.raise_signal(signal.SIGTERM)
                raise OSError(errno.ENOSPC, "full") if fault == "full" else KeyboardInterrupt
            return function(*arguments)

        return call

    if out != "new/out":
        run("first")
    before = contents()
    for name in ("fsync", "rename", "replace"):
        monkeypatch.setattr(os, name, failing(getattr(os, name)))
    for step in count():  # noqa: B007 (`failing` reads it)
        calls = count()
        try:
            run("second")
            break
        except (OSError, KeyboardInterrupt, SystemExit) as error:
            assert fault != "full" or error.filename == str(Path(out or "s-2.png"))
            assert contents() == before
    assert step > 1 and b"second" in contents().values()


@pytest.mark.parametrize("out", ["s.jsonl", "maps", None])
def test_a_closed_pipe_still_writes_the_outputs(sprig, out):
    reader, writer = os.pipe()
    os.close(reader)
    with io.TextIOWrapper(io.FileIO(writer, "w")) as pipe, redirect_stdout(pipe):
        done = sprig("score", "a.png", "b.png", "--json", *(["--out", out] if out else []))
    assert done.code == (0 if out else 1) and "error" not in done.err
    if out:
        assert len(names(out) if out == "maps" else Path(out).read_text().splitlines()) == 2


@pytest.mark.parametrize(("out", "default"), [(None, "s.png"), (None, "s"), (Path("s"), "")])
def test_commands_at_once_neither_share_a_name_nor_mix_a_folder(out, default):
    barrier = Barrier(4)

    def run(text):
        with Outputs("sample", out, default=default) as outputs:
            for stem in ("same", text):
                outputs.begin(stem)
                outputs.write(".png", text)
            barrier.wait()
            outputs.finish()
        return outputs.out

    with ThreadPoolExecutor(4) as pool:
        written = dict(zip(pool.map(run, "wxyz"), "wxyz", strict=True))
    assert len(written) == (1 if out else 4)
    for path, text in written.items():
        held = {file.read_text() for file in path.glob("*.png")} or {path.read_text()}
        assert len(held) == 1 and (out or held == {text})


def test_a_command_ends_quietly_with_triton_imported(v01_export):
    pytest.importorskip("triton")
    script = "import triton; from sprig.cli import main; main()"
    arguments = "score", "a.png", "--model", v01_export, "--out", "/dev/stdout"
    done = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"Wrote /dev/stdout\n")
    assert json.loads(done.stdout.splitlines()[-1])["file"] == "a.png"
