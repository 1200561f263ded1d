import errno
import os
import stat
from pathlib import Path

import pytest

from sprig.files import atomic_file, atomic_folder, cached

FULL = OSError(errno.ENOSPC, "No space left on device")


def write(target, text):
    with atomic_file(target) as path:
        path.write_text(text)


def test_a_file_is_replaced_whole_or_not_at_all(tmp_path):
    target = tmp_path / "new/a.txt"
    write(target, "first")
    with pytest.raises(KeyboardInterrupt), atomic_file(target) as path:
        path.write_text("sec")
        raise KeyboardInterrupt
    assert [path.read_text() for path in target.parent.iterdir()] == ["first"]


def test_a_folder_is_replaced_whole_or_not_at_all(tmp_path):
    for name in ("old", "new"):
        with atomic_folder(tmp_path / "out") as folder:
            (folder / name).touch()
    with pytest.raises(KeyboardInterrupt), atomic_folder(tmp_path / "out") as folder:
        (folder / "half").touch()
        raise KeyboardInterrupt
    assert sorted(tmp_path.rglob("*")) == [tmp_path / "out", tmp_path / "out/new"]


@pytest.mark.parametrize("renames", range(4))
def test_ctrl_c_among_a_folders_renames_takes_them_back(tmp_path, monkeypatch, renames):
    for name in "ab":
        (tmp_path / name).write_text("old")
    rename, calls = Path.rename, iter(range(99))

    def interrupted(source, target):
        rename(source, target)
        if next(calls) == renames:
            raise KeyboardInterrupt

    monkeypatch.setattr(Path, "rename", interrupted)
    with pytest.raises(KeyboardInterrupt), atomic_folder(tmp_path) as folder:
        for name in "bc":
            (folder / name).write_text("new")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a": "old", "b": "old"}


def test_a_folder_that_filled_meanwhile_is_kept(tmp_path):
    out = tmp_path / "out"
    with pytest.raises(OSError, match="not empty"), atomic_folder(out, replace=False) as folder:
        (folder / "mine").touch()
        write(out / "theirs", "")
    assert sorted(tmp_path.rglob("*")) == [out, out / "theirs"]


def test_the_working_folder_stays_the_same_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with atomic_folder(".") as folder:
        (folder / "a").touch()
    assert list(Path().iterdir()) == [Path("a")]


@pytest.mark.parametrize("atomic", [atomic_file, atomic_folder])
def test_a_failure_names_the_users_path_and_leaves_nothing(tmp_path, monkeypatch, atomic):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(OSError, match=r"No space left on device: 'a/b/c'$"), atomic("a/b/c"):
        raise FULL
    with pytest.raises(OSError, match="too long"), atomic("a/b/" + "c" * 300):
        pass
    with pytest.raises(OSError, match=r"'an input'$"), atomic("a/b/c"):
        Path("an input").read_text()
    assert not list(tmp_path.iterdir())
    Path("file").touch()
    with pytest.raises(NotADirectoryError, match=r"'file/b/c'$"), atomic("file/b/c"):
        pass


def test_a_link_is_followed_and_the_mode_stays(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    link.symlink_to(real)
    write(link, "first")
    real.chmod(0o640)
    write(link, "second")
    assert link.is_symlink() and real.read_text() == "second"
    assert stat.S_IMODE(real.stat().st_mode) == 0o640


def test_a_pipe_or_the_standard_output_is_written_to_and_not_replaced(tmp_path, capfd):
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        write(pipe, "sent")
        assert reader.read() == "sent" and pipe.is_fifo()
    (link := tmp_path / "out").symlink_to("/dev/fd/1")
    print("before", flush=True)
    write(link, "after")
    assert capfd.readouterr().out == "before\nafter"


def test_an_entry_is_made_once_and_again_when_damaged_or_under_another_key(tmp_path, monkeypatch):
    monkeypatch.setenv("SPRIG_CACHE", str(tmp_path))
    assert cached("a/b", lambda: b"one") == cached("a/b", lambda: b"two") == b"one"
    whole = (tmp_path / "a/b").read_bytes()
    for damaged in (b"", whole[:-1], whole[:-1] + b"f", whole + b"\0"):
        (tmp_path / "a/b").write_bytes(damaged)
        assert cached("a/b", lambda: b"two") == b"two"
    assert cached("a/b", lambda: b"three", key="other") == b"three"


@pytest.mark.parametrize("fault", ["a file in the way", "no home", "a full disk"])
def test_the_cache_is_never_needed(tmp_path, monkeypatch, fault):
    def full(_):
        raise FULL

    monkeypatch.chdir(tmp_path)
    Path("file").touch()
    folder = {"a file in the way": "file/cache", "no home": "~no-such-user/cache"}
    monkeypatch.setenv("SPRIG_CACHE", folder.get(fault, "cache"))
    if fault == "a full disk":
        monkeypatch.setattr(os, "fsync", full)
    with pytest.warns(UserWarning, match="not cached"):
        assert cached("a/b", lambda: b"made") == b"made"
    assert list(tmp_path.iterdir()) == [tmp_path / "file"]
