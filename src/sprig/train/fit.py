"""One run, from validated settings to an exit status. Every refusal comes before long work."""

import logging
import sys
import warnings
from contextlib import ExitStack
from typing import cast

import torch
from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.fabric.utilities.warnings import PossibleUserWarning
from lightning.pytorch import Trainer
from lightning.pytorch.callbacks import EarlyStopping, Timer

from sprig.data.datamodule import SprigDataModule
from sprig.errors import SprigError
from sprig.model.checkpoint import list_checkpoints
from sprig.model.memory import require_memory
from sprig.model.sprig import SprigModel
from sprig.train import assemble
from sprig.train.callback import RunStoppedError, find_callback
from sprig.train.checkpoints import RunCheckpoints
from sprig.train.cluster import hardware, is_first_rank
from sprig.train.compare import variant_of
from sprig.train.dashboard import VARIANT
from sprig.train.loggers import RunFolderLogger
from sprig.train.module import SprigModule, check_precision
from sprig.train.run_folder import check_same_run, find_resume, locked, record_start
from sprig.train.settings import RunSettings, described

log = logging.getLogger(__name__)

COPIES_OF_WEIGHTS = 5  # with their gradient, Adam's two moments and the average
TRAINING_OVER_SCORING = 2.5  # memory per image, as measured for main64 on a CPU


def fit(settings: RunSettings) -> int:
    _quieten_lightning()
    try:
        with ExitStack() as cleanup:
            _fit(settings, cleanup)
    except RunStoppedError as stop:
        if is_first_rank():
            print(stop, file=sys.stderr)
        # Launchers kill every rank once one fails, which would cut the first one's last writes.
        return stop.status if is_first_rank() else 0
    except MisconfigurationException as error:
        raise SprigError(" ".join(str(error).split())) from error
    except torch.OutOfMemoryError as error:
        raise SprigError(
            "the GPU ran out of memory; raise trainer.accumulate_grad_batches"
        ) from error
    return 0


def _fit(settings: RunSettings, cleanup: ExitStack) -> None:
    run_dir, existed = settings.run_dir, settings.run_dir.exists()
    machine = hardware(settings.trainer)
    if not (first := is_first_rank()):
        logging.getLogger("sprig").setLevel(logging.ERROR)
    elif existed:
        cleanup.enter_context(locked(run_dir))
    resume = find_resume(run_dir)
    model = assemble.starting_model(settings, resume)
    # With every default filled in, the stored config still names this model when defaults change.
    settings = settings.model_copy(update={"model": model.config.to_dict()})
    data = assemble.build_data(settings, model)
    identity = data.identity if isinstance(data, SprigDataModule) else None
    changes = check_same_run(resume, settings, identity) if resume else {}
    if resume and settings.init_from is None:
        settings = RunSettings(
            **settings.model_dump() | {"init_from": resume.settings["init_from"]}
        )
    checkpoints, loggers = RunCheckpoints(settings, identity), assemble.build_loggers(settings)
    callbacks = [checkpoints, *assemble.build_callbacks(settings, model)]
    trainer = assemble.build_trainer(settings, machine, callbacks, loggers)
    run = SprigModule(model, settings.seed, **settings.optim.model_dump())
    check_precision(trainer)
    if isinstance(data, SprigDataModule):
        _check_batch_size(data.settings.batch_size, model, trainer)
    step, saved = (resume.step, resume.path) if resume else (0, None)
    if 0 <= trainer.max_steps <= step:
        log.info("%s is already at step %d; raise trainer.max_steps to go on", run_dir, step)
        return
    if resume and resume.finished and not changes:
        log.info("%s has finished, at step %d; change what stopped it to go on", run_dir, step)
        return

    if isinstance(data, SprigDataModule):
        data.device = trainer.strategy.root_device
        data.prepare_data()
    if first:
        if not existed:  # only now, so that a refused command leaves no folder behind
            cleanup.enter_context(locked(run_dir))
        cast(RunFolderLogger, loggers[0]).forget_after(step or -1)
        record_start(settings, step, changes)
        config = settings.model_dump(mode="json")
        for logger in loggers:
            logger.log_hyperparams(config | {VARIANT: variant_of(config)})
    if changes:
        log.info("Changed since the checkpoint: %s", described(changes))
    if saved:
        log.info("Resuming at step %d from %s", step, saved)
    else:
        log.info("Starting at step 0 in %s", run_dir)
    checkpoints.listen(trainer)
    trainer.fit(run, datamodule=data, ckpt_path=saved, weights_only=True)
    log.info("Finished at step %d%s", trainer.global_step, _ending(trainer, settings))


def _ending(trainer: Trainer, settings: RunSettings) -> str:
    timer, early = find_callback(trainer, Timer), find_callback(trainer, EarlyStopping)
    reason = ""
    if early and early.stopping_reason_message:
        reason = f" (early stopping on {early.monitor})"
    elif timer and (left := timer.time_remaining()) is not None and left <= 0:
        reason = " (trainer.max_time is used up)"
    if not list_checkpoints(settings.run_dir):
        return f"{reason}; nothing was saved"
    return f"{reason}; the model is in {settings.run_dir}"


def _check_batch_size(size: int, model: SprigModel, trainer: Trainer) -> None:
    passes = trainer.accumulate_grad_batches
    if size % (trainer.world_size * passes):
        raise SprigError(
            f"data.batch_size={size} is the whole step's batch, and does not divide among "
            f"{trainer.world_size} processes × trainer.accumulate_grad_batches={passes}"
        )
    images = size // (trainer.world_size * passes)
    weights = sum(parameter.nbytes for parameter in model.parameters())
    per_image = int(TRAINING_OVER_SCORING * model.bytes_per_image())
    require_memory(
        COPIES_OF_WEIGHTS * weights + images * per_image,
        trainer.strategy.root_device,
        "lower data.batch_size or raise trainer.accumulate_grad_batches: "
        f"a training pass of {images} images",
    )


def _quieten_lightning() -> None:
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    # Advice on workers and epochs, which an endless loader indexed by step does not need.
    warnings.filterwarnings("ignore", category=PossibleUserWarning)
    for message in (
        "You have overridden `on_(before|after)_batch_transfer`",
        "Checkpoint directory .* exists and is not empty",
        "Be aware that when using `ckpt_path`, callbacks",  # changes are printed and recorded
        r"`isinstance\(treespec, LeafSpec\)` is deprecated",
        "`broadcast_buffers` is deprecated",  # torch 2.11 lacks its replacement
    ):
        warnings.filterwarnings("ignore", message)
