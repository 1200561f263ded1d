"""`sprig-train --multirun`: Hydra's sweeper, with each run a command of its own."""

import re
import signal
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from hydra import initialize_config_module
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from omegaconf import DictConfig, OmegaConf

from sprig.errors import SprigError
from sprig.train.compose import key_of, load_settings, one_line_errors, quote, quoted, search_path
from sprig.train.records import is_run

STOPS = [
    getattr(signal, name) for name in ("SIGTERM", "SIGINT", "SIGUSR1") if hasattr(signal, name)
]
FOLDERS = [
    "hydra.sweep.dir=${run_dir}",
    # Named by the swept values and not numbered, so that a wider sweep finds its earlier runs.
    "hydra.sweep.subdir='${sprig_folder:${hydra.job.override_dirname}}'",
    "hydra.job.config.override_dirname.item_sep=_",
    "hydra.output_subdir=null",
    "hydra/job_logging=none",
]


def sweep(overrides: Sequence[str], config_dir: Path | None) -> int:
    """A run that fails does not stop the others, but a signal does."""
    overrides = [quoted(override, sweeps=True) for override in overrides]
    own = [override for override in overrides if not override.lstrip("+").startswith("hydra")]
    with one_line_errors(overrides):
        parsed = OverridesParser.create().parse_overrides(own)
        fixed = [each for each in parsed if not each.is_sweep_override()]
        firsts = [
            f"{each.get_key_element()}={next(each.sweep_string_iterator())}"
            for each in parsed
            if each.is_discrete_sweep() and "glob(" not in str(each.input_line)
        ]
    if len(firsts) + len(fixed) == len(own):  # a typo gets one line, and leaves no folder
        first = load_settings([*firsts, *(str(each.input_line) for each in fixed)], config_dir)
        if is_run(first.run_dir):
            raise SprigError(f"{first.run_dir} is one run's folder; choose a run_dir for the sweep")
    unswept = ",".join(quote(each.key_or_group) for each in fixed)
    options = ["--config-dir", str(config_dir.resolve())] if config_dir else []
    failed: list[str] = []

    def job(_: DictConfig) -> None:
        state = HydraConfig.get()
        given = [each for each in state.overrides.task if key_of(each) != "run_dir"]
        if _run([*options, *given, f"run_dir={state.runtime.output_dir}"]):
            failed.append(state.runtime.output_dir)

    OmegaConf.register_new_resolver("sprig_folder", _folder_name, replace=True)
    exclude = f"hydra.job.config.override_dirname.exclude_keys=[{unswept}]"
    # Not through `hydra.main`, whose argument parser Python 3.14 rejects.
    with one_line_errors(overrides), initialize_config_module("sprig.conf", version_base="1.3"):
        hydra = GlobalHydra.instance().hydra
        assert hydra is not None
        hydra.multirun("train", job, [*FOLDERS, exclude, *search_path(config_dir), *overrides])
    if failed:
        raise SprigError(f"these runs failed: {', '.join(failed)}")
    return 0


def _folder_name(values: str) -> str:
    """seed=0_optim.lr_scale=2 gives seed-0_optim.lr_scale-2; "=" is trouble in an override."""
    return re.sub(r"[^\w.-]", "-", re.sub(r"['+~]", "", values)) or "run"


def _run(arguments: list[str]) -> int:
    """A new process, because Lightning starts the other ranks by repeating the command line."""
    received = []

    def pass_on(number: int, frame: object) -> None:
        received.append(number)
        process.send_signal(number)

    # In a session of its own, or it would get a terminal's Ctrl-C twice and stop without saving.
    command = [sys.executable, "-m", "sprig.train.main", *arguments]
    with subprocess.Popen(command, start_new_session=True) as process:
        before = [signal.signal(number, pass_on) for number in STOPS]
        status = process.wait()
    for number, handler in zip(STOPS, before, strict=True):
        signal.signal(number, handler)
    if received:
        sys.exit(128 + received[0])
    return status
