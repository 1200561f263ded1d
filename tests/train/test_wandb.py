"""wandb only ever runs offline here. The online choice is tested against a stand-in."""

import json
import select
import socket
import subprocess
import sys
from pathlib import Path
from unittest.mock import MagicMock

import psutil
import pytest
import torch

from sprig import SprigError, load_sprig
from sprig.callbacks.wandb_media import log_boxes
from sprig.data.scenes import make_scene
from sprig.train import dashboard
from sprig.train.compare import variant_of
from sprig.train.loggers import Wandb

PROMPTS = ["a red circle", "a blue square"]


def leet(*words, env):
    offline = env | {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false"}
    command = [Path(sys.executable).parent / "wandb", "leet", *words]
    return subprocess.check_output(command, env=offline, text=True)


@pytest.fixture
def server():
    """Stands where wandb's server would. Nothing may call it."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        assert select.select([listener], [], [], 0)[0] == []


def test_with_no_login_it_logs_offline_under_one_id(run, server):
    # An empty home has no key, and "online" is the mode of a user who sets none.
    home = {"HOME": str(run.folder), "WANDB_CONFIG_DIR": str(run.folder), "WANDB_BASE_URL": server}
    home["WANDB_DATA_DIR"] = str(run.folder / "data")
    env = home | {"NETRC": str(run.folder / "none"), "WANDB_API_KEY": "", "WANDB_MODE": "online"}
    for steps in (3, 6):
        output = run.train("logger.mode=auto", f"trainer.max_steps={steps}", env=env)
        assert "wandb: offline" in output
    folders = sorted(run.dir.glob("wandb/offline-run-*"))
    assert {folder.name.split("-")[-1] for folder in folders} == {
        (run.dir / "wandb-id").read_text()
    }
    assert len(list(folders[-1].glob("files/media/images/pictures/*.png"))) == 4
    (table,) = folders[-1].glob("files/media/table/found/*.json")
    assert [row[0] for row in json.loads(table.read_text())["data"]] == PROMPTS
    summary = leet("inspect", "--summary", folders[-1], env=home)
    assert f"{run.rows()[-1]['val/bpd']:.5f}"[:5] in summary
    keys = "trainer/global_step,train/loss"
    segments = [json.loads(leet("history", "--keys", keys, each, env=home)) for each in folders]
    rows = [row for segment in segments for row in segment["rows"]]
    assert {row["trainer/global_step"] for row in rows if "train/loss" in row} == set(range(1, 7))
    assert [row["_step"] for row in rows] == sorted({row["_step"] for row in rows})


def test_the_run_outlives_wandb(run, unbroken):
    process = run.start("logger.mode=offline", run.hold(3))
    [service] = psutil.Process(run.held()).children()
    service.kill()
    run.release()
    ended = run.wait(process)
    assert ended.status == 0 and "Traceback" not in ended.output, ended.output
    run.assert_same_as(unbroken)


@pytest.fixture
def stand_in(monkeypatch):
    import wandb

    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    monkeypatch.delenv("WANDB_MODE", raising=False)
    for name in ("init", "login", "teardown"):
        monkeypatch.setattr(wandb, name, MagicMock())
    wandb.init.return_value.starting_step = 0
    return wandb


def modes(wandb):
    return [call.kwargs["mode"] for call in wandb.init.call_args_list]


def test_a_logged_in_user_is_online_unless_they_say_otherwise(stand_in, tmp_path):
    for mode in ("auto", "offline"):
        Wandb(tmp_path, mode).log_metrics({"x": 1}, 1)
    assert modes(stand_in) == ["online", "offline"]
    stand_in.login.assert_called_once_with(prompt=False, verify=False)
    assert {call.kwargs["resume"] for call in stand_in.init.call_args_list} == {"allow"}


def test_an_unreachable_server_means_offline(stand_in, tmp_path):
    stand_in.init.side_effect = [stand_in.Error("timed out"), MagicMock()]
    Wandb(tmp_path).log_metrics({"x": 1}, 1)
    assert modes(stand_in) == ["online", "offline"]


def test_the_last_upload_is_given_up_and_said_to_be(stand_in, tmp_path, caplog):
    logger = Wandb(tmp_path)
    logger.experiment.finish.side_effect = TimeoutError("no answer")
    logger.finalize("success")
    given = stand_in.Settings(**stand_in.init.call_args.kwargs["settings"])
    assert 0 < given.finish_timeout <= 60 and given.finish_timeout_raises
    assert "wandb sync" in caplog.text


def test_objects_are_boxes_that_wandb_accepts(tmp_path):
    from wandb.sdk.data_types.helper_types.bounding_boxes_2d import BoundingBoxes2D

    model, scene, logger = load_sprig(), make_scene(0, 0, tier=0), MagicMock()
    image = torch.tensor(scene.image)[None]
    trees = model.map_parse(image, torch.zeros(1, 1, model.config.emb_dim), torch.tensor([1]))
    log_boxes(logger, model, (image, trees), 4, 7)
    (boxes,) = logger.log_image.call_args.kwargs["boxes"]
    assert BoundingBoxes2D(boxes["parse"], "parse").validate(boxes["parse"])
    (box,) = boxes["parse"]["box_data"]
    edges = [box["position"][name] / 4 for name in ("minX", "minY", "maxX", "maxY")]
    assert edges == pytest.approx(scene.objects[0]["bbox"], abs=1.5)


@pytest.fixture
def api(stand_in, monkeypatch):
    """wandb's client, which here answers for itself."""
    client = MagicMock(default_entity="team")
    client._service_api = service = client.__dict__["_service_api"] = MagicMock()
    service.app_url = "http://127.0.0.1/"
    service.execute_graphql.return_value = {"upsertView": {"view": {"id": "1", "name": "nw-a-v"}}}
    monkeypatch.setattr(stand_in, "Api", lambda: client)
    return service


def test_the_dashboard_plots_what_a_run_logs(api, unbroken):
    assert dashboard.save_dashboard("sprig") == "http://127.0.0.1/team/sprig?nw=a"
    spec = json.loads(api.execute_graphql.call_args.kwargs["variables"]["spec"])
    sections = spec["section"]["panelBankConfig"]["sections"]
    panels = [panel["config"] for section in sections for panel in section["panels"]]
    plotted = {key for panel in panels for key in panel.get("metrics", ())}
    logged = {key for row in unbroken.rows() for key in row}
    assert {key for key in plotted - logged if not key.startswith(("strict/", "speed/"))} == set()
    assert {key for key in logged if key.startswith(("limits/", "alarms/"))} <= plotted
    assert any(dashboard.VARIANT in panel.get("groupBy", "") for panel in panels)


def test_seeds_share_a_variant():
    configs = [{"name": "a", "seed": seed, "optim": {"lr": lr}} for lr in (1, 2) for seed in (0, 1)]
    first, second, third, _ = map(variant_of, configs)
    assert first == second != third


def test_a_dashboard_that_was_not_saved_is_an_error(api, stand_in):
    api.execute_graphql.side_effect = stand_in.Error("no such project")
    with pytest.raises(SprigError, match="did not save the dashboard: no such project"):
        dashboard.save_dashboard("sprig")
    stand_in.login.return_value = False
    with pytest.raises(SprigError, match="wandb login"):
        dashboard.save_dashboard("sprig")
