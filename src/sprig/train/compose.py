"""From command-line overrides to validated settings.

Hydra's compose API is used in place of `@hydra.main`, which would make an output folder for each
rank, answer a typo with a traceback, and could not start from a run's saved config.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from importlib.resources import files
from pathlib import Path, PurePath
from typing import Any, cast

import yaml
from hydra import compose, initialize_config_module
from hydra.core.config_store import ConfigStore
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from sprig.errors import SprigError
from sprig.train.records import is_run, read_config
from sprig.train.settings import RunSettings, flatten
from sprig.validation import validated

PATHS = ("run_dir", "init_from", "data.path")
GROUPS = ("model", "data", "trainer", "logger", "callbacks")
# Inside a list or a dict: a quoted string, a dict's key, or a bare item, which is captured.
ITEM = re.compile(
    r"""\s*(?:'(?:\\.|[^'])*'|"(?:\\.|[^"])*")|(?<=[{,])\s*\w+:(?!/)|((?:\$\{[^}]*\}|[^][{},])+)"""
)
# ${if_set:KEY's value,A,B} is A, or B if that is null.
OmegaConf.register_new_resolver(
    "if_set", lambda value, a, b: b if value is None else a, replace=True
)


def _of_run(share: float, least: int = 1, *, _root_: DictConfig) -> int:
    """${of_run:0.25} is a quarter of trainer.max_steps, and ${of_run:0.25,60} is at least 60."""
    steps = _root_.trainer.max_steps
    if not isinstance(steps, int) or steps < 1:
        raise SprigError(f"the schedules are shares of trainer.max_steps, so it cannot be {steps}")
    return max(least, round(share * steps))


OmegaConf.register_new_resolver("of_run", _of_run, replace=True)


def experiment_names() -> list[str]:
    folder = files("sprig.conf") / "experiment"
    return sorted(entry.name.removesuffix(".yaml") for entry in folder.iterdir())


def default_config() -> dict[str, Any]:
    return _compose("train", [])


def load_settings(overrides: Sequence[str], config_dir: Path | None = None) -> RunSettings:
    """`config_dir` adds a folder of the user's own groups, such as `experiment/mine.yaml`.

    With the `run_dir` of a run and no experiment, the overrides apply to that run's own config.
    """
    overrides = [quoted(override) for override in overrides]
    with one_line_errors(overrides):
        parsed = OverridesParser.create().parse_overrides(overrides)
        given = {override.key_or_group: override.value() for override in parsed}
        if hydras := [
            key for key in given if re.match("hydra[./]", key) and "searchpath" not in key
        ]:
            raise SprigError(f"{hydras[0]} has no effect without --multirun; use run_dir=FOLDER")
        folder, search = given.get("run_dir"), search_path(config_dir)
        if "experiment" not in given and isinstance(folder, str) and is_run(Path(folder)):
            values = _continued(Path(folder), overrides, search)
        else:
            values = _compose("train", [*overrides, *search])
    settings = validated(RunSettings, values)
    if (path := settings.data.get("path")) == "":
        raise SprigError("give data.path=DATASET, a folder that `sprig data` wrote")
    if isinstance(path, str) and "_target_" not in settings.data:
        settings.data["path"] = str(Path(path).expanduser().absolute())
    return settings


def search_path(config_dir: Path | None) -> list[str]:
    if config_dir is not None and not config_dir.is_dir():
        raise SprigError(f"--config-dir {config_dir}: no such folder")
    return [f"hydra.searchpath=[{quote(f'file://{config_dir.resolve()}')}]"] if config_dir else []


def key_of(override: str) -> str:
    return override.partition("=")[0].lstrip("+~")


def quote(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


def quoted(override: str, sweeps: bool = False) -> str:
    """The override with quotes around what Hydra's grammar rejects: accents, "=", apostrophes.

    A path is always taken as typed. With `sweeps`, commas outside brackets part the values.
    """
    key, _, value = override.partition("=")
    is_path = key_of(override) in PATHS and value != "null"
    if not value or value[0] in "'\"" or (not is_path and _parses(override)):
        return override
    if value[0] in "[{" and not is_path:
        return f"{key}=" + ITEM.sub(lambda item: _quoted_item(item[1]) or item[0], value)
    if sweeps and key_of(override) != "run_dir" and not (is_path and Path(value).exists()):
        return f"{key}=" + ",".join(quoted(f"{key}={x}")[len(key) + 1 :] for x in value.split(","))
    return f"{key}={quote(str(Path(value).expanduser()) if is_path else value)}"


def literal(value: Any, run_dir: str | None = None) -> Any:
    """Resolved settings, so written that OmegaConf reads them back the same.

    Paths inside `run_dir` become interpolations again, and follow the run if it has moved.
    """
    if isinstance(value, Mapping):
        return {key: literal(item, run_dir) for key, item in value.items()}
    if isinstance(value, list):
        return [literal(item, run_dir) for item in value]
    if not isinstance(value, str):
        return value
    if run_dir and PurePath(value).is_relative_to(run_dir):
        return str(PurePath("${run_dir}", PurePath(value).relative_to(run_dir)))
    return value.replace("${", r"\${")


@contextmanager
def one_line_errors(overrides: Sequence[str]) -> Iterator[None]:
    try:
        yield
    except SprigError:
        raise
    except MissingConfigException as error:
        choices = f"; choose from {', '.join(error.options)}" if error.options else ""
        raise SprigError(f"no config named {error.missing_cfg_file}{choices}") from error
    # Hydra reports an experiment file of the wrong shape with plain built-in errors.
    except (
        HydraException,
        OmegaConfBaseException,
        yaml.YAMLError,
        ValueError,
        TypeError,
        OSError,
        RecursionError,
    ) as error:
        raise SprigError(_explain(error, overrides)) from error


def _compose(name: str, overrides: Sequence[str], resolve: bool = True) -> dict[str, Any]:
    with initialize_config_module("sprig.conf", version_base="1.3"):
        config = compose(name, list(overrides))
    values = OmegaConf.to_container(config, resolve=resolve, throw_on_missing=True)
    return cast(dict[str, Any], values)


def _continued(run_dir: Path, overrides: list[str], search: list[str]) -> dict[str, Any]:
    saved = read_config(run_dir)
    old_dir = str(saved.get("run_dir"))
    config = literal(saved)
    for section in config.keys() & {"logger", "callbacks", "trainer"}:
        config[section] = literal(saved[section], old_dir)
    config.get("trainer", {}).setdefault("max_time", None)
    chosen = [each for each in overrides if key_of(each) in GROUPS]
    if chosen:
        fresh = _compose("train", [*chosen, *search], resolve=False)
        config |= {group: fresh.get(group) for group in map(key_of, chosen)}
    # The run's first command may come again, and what it added or deleted is so by now.
    present = flatten(config).keys()
    rest = [
        re.sub(r"^\+(?!\+)", "++", each)
        for each in overrides
        if each not in chosen
        and (each[0] != "~" or any(f"{key}.".startswith(f"{key_of(each)}.") for key in present))
    ]
    ConfigStore.instance().store("saved_run", config)
    return _compose("saved_run", rest)


def _parses(override: str) -> bool:
    try:
        OverridesParser.create().parse_overrides([override])
    except OverrideParseException:
        return False
    return True


def _quoted_item(item: str | None) -> str | None:
    return None if not item or item.isspace() or _parses(f"k=[{item}]") else quote(item.strip())


def _explain(error: Exception, overrides: Sequence[str]) -> str:
    if unknown := re.match(r"Could not override '(.*)'", str(error)):
        key = unknown[1]
        if key == "experiment":
            return "an experiment is added with a plus: +experiment=NAME"
        near = get_close_matches(key, flatten(default_config()), n=1, cutoff=0.8)
        hint = f"did you mean {near[0]}?" if near else f"to add it, write +{key}="
        return f"unknown config key {key}; {hint}"
    reason = " ".join(str(error).split("\nSee https://")[0].split())
    return f"cannot read the config ({' '.join(overrides)}): {reason}"
