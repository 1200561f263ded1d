import pytest

from sprig.files import atomic_file, atomic_folder


def test_a_file_is_replaced_whole_or_not_at_all(tmp_path):
    target = tmp_path / "new/a.txt"
    with atomic_file(target) as path:
        path.write_text("first")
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
