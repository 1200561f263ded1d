import pytest

from sprig.cli import main
from sprig.model.export import export_model
from tests.tasks.helpers import SETTINGS, Result, tiny_model


@pytest.fixture(scope="session", params=SETTINGS)
def model(request):
    return tiny_model(request.param)


@pytest.fixture(scope="session")
def exported(model, tmp_path_factory):
    return export_model(model, tmp_path_factory.mktemp("export"))


@pytest.fixture(scope="session")
def v01():
    return tiny_model("v0.1")


@pytest.fixture(scope="session")
def v01_export(v01, tmp_path_factory):
    return export_model(v01, tmp_path_factory.mktemp("export"))


@pytest.fixture
def sprig(request, tmp_path, monkeypatch, capsys):
    """Runs a command in an empty folder; with each kind of model if the test has `exported`."""
    monkeypatch.chdir(tmp_path)
    name = "exported" if "exported" in request.fixturenames else "v01_export"
    default = request.getfixturevalue(name)

    def run(*arguments, model=default):
        with pytest.raises(SystemExit) as stop:
            main([*map(str, arguments), *(["--model", str(model)] if model else [])])
        return Result(stop.value.code, *capsys.readouterr())

    return run
