"""From command-line overrides to validated settings.

Hydra's compose API is used in place of `@hydra.main`, which would make an output folder for each
rank and answer a typo with a traceback.
"""

import re
from collections.abc import Sequence
from difflib import get_close_matches
from importlib.resources import files
from pathlib import Path
from typing import Any, cast

import yaml
from hydra import compose, initialize_config_module
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException, MissingConfigException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from sprig.errors import SprigError
from sprig.train.settings import RunSettings, flatten
from sprig.validation import validated

# Hydra's grammar rejects spaces, commas, accents and "=", all of which paths have.
PATH_OVERRIDE = re.compile(r"(\+{0,2}(?:run_dir|init_from|data\.path))=(?!null$|['\"])(.+)")


def experiment_names() -> list[str]:
    folder = files("sprig.conf") / "experiment"
    return sorted(entry.name.removesuffix(".yaml") for entry in folder.iterdir())


def load_settings(overrides: Sequence[str], config_dir: Path | None = None) -> RunSettings:
    """`config_dir` adds a folder of the user's own groups, such as `experiment/mine.yaml`."""
    overrides = [_quote_path(override) for override in overrides]
    if config_dir is not None:
        if not config_dir.is_dir():
            raise SprigError(f"--config-dir {config_dir}: no such folder")
        overrides.append(f"hydra.searchpath=[{_quoted(f'file://{config_dir.resolve()}')}]")
    try:
        values = _compose(overrides)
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
    settings = validated(RunSettings, values)
    if settings.data.get("path") == "":
        raise SprigError("give data.path=DATASET, a folder that `sprig data` wrote")
    return settings


def _compose(overrides: Sequence[str]) -> dict[str, Any]:
    with initialize_config_module("sprig.conf", version_base="1.3"):
        config = compose("train", list(overrides))
    return cast(dict[str, Any], OmegaConf.to_container(config, resolve=True, throw_on_missing=True))


def _quoted(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


def _quote_path(override: str) -> str:
    match = PATH_OVERRIDE.fullmatch(override)
    if match is None:
        return override
    return f"{match[1]}={_quoted(str(Path(match[2]).expanduser()))}"


def _explain(error: Exception, overrides: Sequence[str]) -> str:
    if unknown := re.match(r"Could not override '(.*)'", str(error)):
        key = unknown[1]
        if key == "experiment":
            return "an experiment is added with a plus: +experiment=NAME"
        near = get_close_matches(key, flatten(_compose([])), n=1, cutoff=0.8)
        return f"unknown config key {key}" + (f"; did you mean {near[0]}?" if near else "")
    reason = " ".join(str(error).split("\nSee https://")[0].split())
    return f"cannot read the config ({' '.join(overrides)}): {reason}"
