import shutil
import zipfile

import pytest
from typer.testing import CliRunner

from sprig.cli import build_app
from tests.datasets.helpers import FIXTURES


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SPRIG_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def original(tmp_path):
    """The first three scenes of a dataset that SPRIG v0.1 wrote."""
    with zipfile.ZipFile(FIXTURES / "v0.1-dataset.zip") as archive:
        archive.extractall(tmp_path / "original")
    return tmp_path / "original"


@pytest.fixture
def format_1(tmp_path):
    return shutil.copytree(FIXTURES / "format-1", tmp_path / "format-1")


@pytest.fixture(scope="session")
def sprig_data():
    app = build_app()
    return lambda *args: CliRunner().invoke(app, ["data", *map(str, args)], catch_exceptions=False)
