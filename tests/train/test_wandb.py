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

from sprig.train.loggers import Wandb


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
    env = home | {"NETRC": str(run.folder / "none"), "WANDB_API_KEY": "", "WANDB_MODE": "online"}
    for steps in (3, 6):
        output = run.train("logger.mode=auto", f"trainer.max_steps={steps}", env=env)
        assert "wandb: offline" in output
    folders = sorted(run.dir.glob("wandb/offline-run-*"))
    assert {folder.name.split("-")[-1] for folder in folders} == {
        (run.dir / "wandb-id").read_text()
    }
    assert len(list(folders[-1].glob("files/media/images/pictures/*.png"))) == 4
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
