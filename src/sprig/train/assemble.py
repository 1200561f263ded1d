"""A run's model, data, callbacks, loggers and trainer, each from its section of the settings."""

import logging
import os
from collections.abc import Mapping
from dataclasses import fields, replace
from inspect import signature
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import torch
from hydra.errors import InstantiationException
from hydra.utils import instantiate
from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.pytorch import Callback, LightningDataModule, Trainer
from lightning.pytorch.callbacks import ProgressBar, Timer
from lightning.pytorch.loggers import Logger
from pydantic import TypeAdapter, ValidationError

from sprig.callbacks.validation import Validation
from sprig.data.datamodule import SprigDataModule
from sprig.data.settings import DataSettings
from sprig.data.store.manifest import Format
from sprig.data.store.reader import Dataset
from sprig.errors import SprigError
from sprig.model.build import build_model, model_outline
from sprig.model.load import load_sprig
from sprig.model.sprig import Objective, SprigModel
from sprig.train.checkpoints import AtomicCheckpointIO, BestCheckpoint
from sprig.train.compose import default_config, literal
from sprig.train.loggers import RunFolderLogger, Wandb
from sprig.train.run_folder import Resume
from sprig.train.settings import RunSettings, described, differences
from sprig.validation import complaints

log = logging.getLogger(__name__)

SHIPPED = "shipped"
WANDB = f"{Wandb.__module__}.{Wandb.__name__}"
SET_ELSEWHERE = {"callbacks": "callbacks.NAME", "logger": "logger", "default_root_dir": "run_dir"}


def starting_model(settings: RunSettings, resume: Resume | None = None) -> SprigModel:
    """On a resume only the shape matters here: Lightning restores the weights."""
    torch.manual_seed(settings.seed)
    wanted = _fitted_to_data(settings)
    if resume is not None and resume.path is not None:
        model = build_model(wanted or resume.settings["model"])
    elif settings.init_from is not None:
        model = _source_model(settings.init_from, wanted, settings.frozen or [])
    elif wanted is not None and not settings.frozen:
        model = build_model(wanted)
    else:
        raise SprigError("this experiment starts from trained weights: give init_from=PATH")
    if settings.frozen:
        parts = {name.partition(".")[0] for name in model.state_dict()}
        if unknown := sorted(set(settings.frozen) - parts):
            raise SprigError(f"frozen: this model has no {unknown[0]}, only {sorted(parts)}")
        for name, parameter in model.train().named_parameters():
            parameter.requires_grad_(name.partition(".")[0] not in settings.frozen)
    model.objective = _objective(model.objective, settings.objective)
    return model


def build_data(settings: RunSettings, model: SprigModel) -> LightningDataModule:
    """A DataModule of the user's gets its own keys, and those of ours that it has arguments for."""
    shared = ("canvas", "encoder", "emb_dim", "max_tokens")
    offered = {name: getattr(model.config, name) for name in shared}
    offered["seed"] = settings.seed
    if "_target_" in settings.data:
        taken = signature(_class_of("data", settings.data, LightningDataModule)).parameters
        ours = offered.keys() - settings.data.keys() | DataSettings.model_fields.keys()
        given = offered | settings.data
        return _instance("data", {k: x for k, x in given.items() if k in taken or k not in ours})
    data = SprigDataModule(settings.data, **offered)
    if data.settings.object_weight != 1 and not model.weighs_pixels:
        raise SprigError("this model cannot weight pixels, so data.object_weight must be 1")
    if data.settings.undrawable and not model.learns_refusals:
        raise SprigError("this model learns no refusals, so data.paraphrases.undrawable must be 0")
    return data


def build_callbacks(settings: RunSettings, model: SprigModel) -> list[Callback]:
    """One callback for each entry that is not null, and that the model has a use for."""
    callbacks = []
    for name, entry in settings.callbacks.items():
        if entry is not None:
            kind = _class_of(f"callbacks.{name}", entry, Callback)
            callback = _instance(f"callbacks.{name}", entry)
            if (needs := getattr(kind, "needs", None)) and not hasattr(model, needs):
                log.info("callbacks.%s is left out: this model has no %s", name, needs)
            else:
                callbacks.append(callback)
    return callbacks


def build_loggers(settings: RunSettings) -> list[Logger]:
    """The run folder's logger, then the chosen one. `logger.mode` is about wandb alone."""
    loggers: list[Logger] = [RunFolderLogger(settings.run_dir)]
    if settings.logger is None:
        return loggers
    entry = {"_target_": WANDB} | settings.logger
    mode = entry.pop("mode", "auto")
    if mode not in ("auto", "offline", "disabled"):
        raise SprigError(f"logger.mode={mode!r} must be auto, offline or disabled")
    if not issubclass(_class_of("logger", entry, Logger), Wandb):
        loggers.append(_instance("logger", entry))
    elif mode != "disabled" and os.environ.get("WANDB_MODE") != "disabled":
        loggers.append(_instance("logger", entry | {"run_dir": settings.run_dir, "mode": mode}))
    return loggers


def build_trainer(
    settings: RunSettings,
    hardware: Mapping[str, Any],
    callbacks: list[Callback],
    loggers: list[Logger],
) -> Trainer:
    """`callbacks[0]` stays first."""
    given = settings.trainer.model_dump(exclude={"threads"})
    for key in given:
        if key in SET_ELSEWHERE:
            raise SprigError(f"trainer.{key} cannot be set; use {SET_ELSEWHERE[key]}")
        if key not in signature(Trainer).parameters:
            raise SprigError(f"unknown config key trainer.{key}: Lightning's Trainer has none such")
    given = _instance("trainer", given)
    if not given.get("enable_progress_bar", True):
        callbacks = [each for each in callbacks if not isinstance(each, ProgressBar)]
    arguments: dict[str, Any] = {
        "max_epochs": -1,
        "check_val_every_n_epoch": None,
        "limit_val_batches": 0,
        "enable_model_summary": False,
        "enable_autolog_hparams": False,
        "enable_progress_bar": any(isinstance(each, ProgressBar) for each in callbacks),
    }
    for validation in (each for each in callbacks if isinstance(each, Validation)):
        arguments |= validation.trainer_arguments(settings.trainer.accumulate_grad_batches)
    if given.get("enable_checkpointing", True):
        callbacks = [*callbacks, BestCheckpoint(settings.run_dir)]
    more = given.get("plugins") or []
    plugins = [
        AtomicCheckpointIO(),
        *hardware["plugins"],
        *(more if type(more) is list else [more]),
    ]
    try:
        if (limit := given.pop("max_time")) is not None:
            # Lightning would add it last, after the callbacks that act on a run's last step.
            callbacks = [callbacks[0], Timer(limit), *callbacks[1:]]
        ours = {"callbacks": callbacks, "logger": loggers, "default_root_dir": settings.run_dir}
        return Trainer(**arguments | given | dict(hardware) | ours | {"plugins": plugins})
    except (MisconfigurationException, ValueError, TypeError, RuntimeError) as error:
        raise SprigError(f"trainer: {_one_line(error)}") from error


def _fitted_to_data(settings: RunSettings) -> dict[str, Any] | None:
    """The model's settings, with the dataset's canvas or encoder wherever they say null."""
    model, path = settings.model or {}, settings.data.get("path")
    if not (open_keys := [key for key in Format.model_fields if model.get(key, 0) is None]):
        return settings.model
    if path is None or "_target_" in settings.data:
        names = ", ".join(f"model.{key}" for key in open_keys)
        raise SprigError(f"give data.path=DATASET, or else set {names}")
    return model | Dataset(path).format.model_dump(include=set(open_keys))


def _source_model(path: Path, wanted: Mapping[str, Any] | None, frozen: list[str]) -> SprigModel:
    if not path.exists() and str(path) != SHIPPED:
        raise SprigError(f"init_from={path}: no such file or folder")
    source = load_sprig(path if path.exists() else None)
    if wanted is not None:
        old, new = ({"model": each.config.to_dict()} for each in (source, model_outline(wanted)))
        if (changes := differences(old, new)) and frozen:
            return _around_frozen(build_model(wanted), source, frozen, path)
        if changes:
            raise SprigError(
                f"init_from={path} is another model ({described(changes)}); "
                "match these settings, or use +experiment=finetune, which takes them from it"
            )
    source.restart()
    return source


def _around_frozen(
    model: SprigModel, source: SprigModel, frozen: list[str], path: Path
) -> SprigModel:
    """A new model that takes only the frozen parts of another."""
    theirs = source.state_dict()
    for name, tensor in model.state_dict().items():
        if name.partition(".")[0] in frozen:
            if name not in theirs or theirs[name].shape != tensor.shape:
                raise SprigError(f"init_from={path} has no {name} of shape {list(tensor.shape)}")
            tensor.copy_(theirs[name])
    model.prepare_images = 0
    return model


def _objective(default: Objective, values: Mapping[str, Any]) -> Objective:
    """The standard keys that this model lacks are dropped: `init_from` may bring any model."""
    own = {field.name for field in fields(default)}
    if (others := values.keys() - own) and (odd := others - default_config()["objective"].keys()):
        raise SprigError(f"unknown config key objective.{min(map(str, odd))}")
    given = vars(replace(default, **{key: values[key] for key in values.keys() & own}))
    try:
        objective = TypeAdapter(type(default)).validate_python(given)
    except ValidationError as error:
        raise SprigError(complaints(error, "objective.")) from error
    for key, weight in vars(objective).items():
        if isinstance(weight, float) and not 0 <= weight < float("inf"):
            raise SprigError(f"objective.{key}={weight} must be finite and at least 0")
    return objective


def _class_of(key: str, entry: Mapping[str, Any], base: type) -> type:
    if "_target_" not in entry:
        raise SprigError(f"unknown config key {key}: a new one needs a _target_")
    try:
        kind = resolve_name(str(entry["_target_"]))
    except (ImportError, AttributeError, ValueError) as error:
        raise SprigError(f"{key}: cannot import {entry['_target_']}: {error}") from error
    if not (isinstance(kind, type) and issubclass(kind, base)):
        raise SprigError(f"{key}: {entry['_target_']} is not a {base.__name__}")
    return kind


def _instance(key: str, entry: Mapping[str, Any]) -> Any:
    """Hydra's `instantiate`, with a bad argument as one line."""
    try:
        return instantiate(literal(entry), _convert_="all")
    except InstantiationException as error:
        if isinstance(error.__cause__, ValidationError):
            raise SprigError(complaints(error.__cause__, f"{key}.")) from error
        raise SprigError(f"{key}: {_one_line(error.__cause__ or error)}") from error


def _one_line(error: BaseException) -> str:
    return " ".join(str(error).split())
