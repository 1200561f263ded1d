"""wandb only ever runs offline here. The online choice is tested against a stand-in."""

import select
import socket
import subprocess
import sys
from pathlib import Path
from unittest.mock import MagicMock

import psutil
import pytest

from sprig.train.compose import load_settings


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
    summary = subprocess.check_output(
        [Path(sys.executable).parent / "wandb", "leet", "inspect", "--summary", folders[-1]],
        env=home | {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false"},
        text=True,
    )
    assert "trainer/global_step" in summary
    assert f"{run.rows()[-1]['val/bpd']:.5f}"[:5] in summary


def test_the_run_outlives_wandb(run, unbroken):
    process = run.start("logger.mode=offline", run.hold(3))
    [service] = psutil.Process(run.held()).children()
    service.kill()
    run.release()
    ended = run.wait(process)
    assert ended.status == 0 and "Traceback" not in ended.output, ended.output
    run.assert_same_as(unbroken)


class WandbError(Exception):
    pass


@pytest.fixture
def wandb(monkeypatch):
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    monkeypatch.delenv("WANDB_MODE", raising=False)
    stand_in = MagicMock(Error=WandbError)
    monkeypatch.setattr("sprig.train.wandb_run.wandb", stand_in)
    return stand_in


def dashboard(folder, *overrides):
    from sprig.train.wandb_run import Dashboard

    return Dashboard(load_settings([f"run_dir={folder}", *overrides]))


def modes(wandb):
    return [call.kwargs["mode"] for call in wandb.init.call_args_list]


def test_a_logged_in_user_is_online_unless_they_say_otherwise(wandb, tmp_path):
    dashboard(tmp_path)
    dashboard(tmp_path, "logger.mode=offline")
    assert modes(wandb) == ["online", "offline"]
    wandb.login.assert_called_once_with(prompt=False, verify=False)


def test_an_unreachable_server_means_offline(wandb, tmp_path):
    wandb.init.side_effect = [WandbError("timed out"), MagicMock()]
    dashboard(tmp_path)
    assert modes(wandb) == ["online", "offline"]
