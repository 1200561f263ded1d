"""Models by their Hub id. The Hub here is a server on this machine, which the tests start."""

import hashlib
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from huggingface_hub import ModelCard, constants

from sprig import SprigError, load_sprig, sample
from sprig.model.export import export_model
from tests.tasks.helpers import blocks, tiny_model

COMMIT = "a" * 40


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.asked.append(self.path)
        repository, _, rest = self.path[1:].partition("/resolve/")
        revision, _, name = rest.partition("/")
        folder = self.server.repositories.get(repository)
        body, fault = b"", None
        if folder is None:
            fault = "RepoNotFound"
        elif revision not in ("main", "v1", COMMIT):
            fault = "RevisionNotFound"
        elif not (folder / name).is_file():
            fault = "EntryNotFound"
        else:
            body = (folder / name).read_bytes()
        self.send_response(404 if fault else 200)
        self.send_header("X-Error-Code", fault or "")
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("ETag", hashlib.sha256(body).hexdigest())
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(v01_export, tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.asked, server.repositories = [], {"someone/tiny": v01_export}
        address = f"http://127.0.0.1:{server.server_port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, address)
        settings = {"ENDPOINT": address, "HUGGINGFACE_CO_URL_TEMPLATE": template}
        settings |= {"HF_HUB_CACHE": str(tmp_path / "cache"), "HF_HUB_OFFLINE": False}
        settings |= {"HF_HUB_DISABLE_TELEMETRY": True, "HF_HUB_DISABLE_IMPLICIT_TOKEN": True}
        settings |= {"HF_HUB_ETAG_TIMEOUT": constants.DEFAULT_ETAG_TIMEOUT}  # whatever the shell's
        for name, value in settings.items():
            monkeypatch.setattr(constants, name, value)
        monkeypatch.chdir(tmp_path)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def go_down(hub):
    hub.RequestHandlerClass = lambda *_: None  # hangs up without an answer


def test_an_id_loads_the_export_and_then_needs_no_network(hub, v01, sprig):
    expected = sample(v01, "a ring")
    for name in ("someone/tiny", Path("hf://someone/tiny"), "someone/tiny@v1"):
        assert sample(load_sprig(name), "a ring") == expected
    assert {path.rpartition("/")[2] for path in hub.asked} == {"config.json", "model.safetensors"}
    go_down(hub)
    assert sprig("sample", "a ring", "--out", "a.png", model="someone/tiny").code == 0


def test_the_published_layout_loads(hub, tmp_path):
    model = tiny_model("v0.1", canvas=32, blocks=4, atlas_width=256)
    hub.repositories["someone/v0.1"] = export_model(model, tmp_path / "release", release=True)
    assert load_sprig("someone/v0.1").n_symbols == model.n_symbols


@pytest.mark.parametrize("name", ["runs/smoek", "smoke", "./a/b", "a/b/c", "old/last.ckpt"])
def test_a_mistyped_path_asks_no_server(hub, sprig, name):
    Path("runs").mkdir()
    with pytest.raises(SprigError, match=r"no such file or folder$"):
        load_sprig(name)
    assert sprig("inspect", model=name).err.rstrip().endswith("no such file or folder")
    assert not hub.asked


def test_each_failure_names_its_cause(hub, tmp_path):
    (tmp_path / "other").mkdir()
    (tmp_path / "other/config.json").write_text("{}")
    hub.repositories |= {"someone/empty": tmp_path, "someone/other": tmp_path / "other"}
    for name, cause in {
        "runs/smoke": "runs/smoke: no such file or folder, and no such model on the",
        "someone/tiny@v2": "has no revision v2",
        "someone/empty": "has no config.json",
        "someone/other": "not the config of a SPRIG model",
    }.items():
        with pytest.raises(SprigError, match=cause):
            load_sprig(name)
    go_down(hub)
    with pytest.raises(SprigError, match=r"^runs/smoke: no such file or folder, .* not be asked"):
        load_sprig("runs/smoke")


def test_the_card_is_one_and_its_snippet_runs(exported, model, capsys):
    card = ModelCard.load(exported / "README.md")
    assert card.data.library_name == "sprig" and f"`{model.config.kind}`" in card.text
    names, code = {}, re.search(r"```python\n(.*?)```", card.text, re.S)[1]
    exec(code.replace("MODEL", str(exported)), names)
    assert names["image"].size == blocks().size and "bits per subpixel" in capsys.readouterr().out
