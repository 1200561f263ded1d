"""The examples of docs/commands.md, run in order with the shipped model."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from sprig.cli import main

MANUAL = Path(__file__).parents[2] / "docs" / "commands.md"


def test_every_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names, commands = {}, set()
    for language, code in re.findall(r"```(sh|python)\n(.*?)```", MANUAL.read_text("utf-8"), re.S):
        if language == "python":
            exec(code, names)
            continue
        for program, *arguments in map(shlex.split, code.replace("\\\n", "").splitlines()):
            if program == "python":
                subprocess.run([sys.executable, *arguments], check=True)
                continue
            with pytest.raises(SystemExit) as stop:
                main(arguments)
            assert stop.value.code == 0, arguments
            assert (
                "--out" not in arguments or Path(arguments[arguments.index("--out") + 1]).exists()
            )
            commands.add(arguments[0])
    assert commands == {
        "sample",
        "parse",
        "score",
        "inpaint",
        "edit",
        "inspect",
        "outliers",
        "export",
    }
    assert names["best"] == "a red circle"
