"""One run, from validated settings to an exit status. Every refusal comes before long work."""

import logging
import sys
from contextlib import ExitStack

import torch
from lightning.pytorch import Trainer

from sprig.data.datamodule import SprigDataModule
from sprig.errors import SprigError
from sprig.model.memory import require_memory
from sprig.train.callback import RunStoppedError, build_callbacks
from sprig.train.hardware import build_trainer
from sprig.train.logbook import Logbook
from sprig.train.module import SprigModule
from sprig.train.run_folder import Resume, check_same_run, find_resume, locked, write_config
from sprig.train.settings import RunSettings
from sprig.train.start import starting_model
from sprig.train.survival import Checkpoints, SkippedSteps

log = logging.getLogger(__name__)

COPIES_OF_WEIGHTS = 5  # with their gradient, Adam's two moments and the average
TRAINING_OVER_SCORING = 2.5  # memory per image, as measured for main64 on a CPU


def build_run(settings: RunSettings, resume: Resume | None = None) -> SprigModule:
    model = starting_model(settings, resume)
    config = model.config
    # With every default filled in, the stored config still names this model when defaults change.
    settings = settings.model_copy(update={"model": config.to_dict()})
    if resume is not None:
        check_same_run(resume, settings)
    data = SprigDataModule(
        settings.data,
        canvas=config.canvas,
        encoder=config.encoder,
        emb_dim=config.emb_dim,
        max_tokens=config.max_tokens,
        seed=settings.seed,
    )
    if data.settings.object_weight != 1 and config.kind != "v0.1":
        raise SprigError(f"data.object_weight is for v0.1 models, not a {config.kind} model")
    data.start_step = 0 if resume is None else resume.step
    return SprigModule(model, data, settings)


def fit(settings: RunSettings) -> int:
    trainer = build_trainer(settings)
    if not trainer.is_global_zero:
        logging.getLogger("sprig").setLevel(logging.ERROR)
    try:
        with ExitStack() as cleanup:
            _fit(trainer, settings, cleanup)
    except RunStoppedError as stop:
        if trainer.is_global_zero:
            print(stop, file=sys.stderr)
        # Launchers kill every rank once one fails, which would cut the first one's last writes.
        return stop.status if trainer.is_global_zero else 0
    except torch.OutOfMemoryError as error:
        raise SprigError(
            "the GPU ran out of memory; raise trainer.accumulate_grad_batches"
        ) from error
    return 0


def _fit(trainer: Trainer, settings: RunSettings, cleanup: ExitStack) -> None:
    run_dir = settings.run_dir
    existed = run_dir.exists()
    if trainer.is_global_zero and existed:
        cleanup.enter_context(locked(run_dir))
    resume = find_resume(run_dir)
    run = build_run(settings, resume)
    _check_batch_size(run, trainer)
    skipped = SkippedSteps()
    checkpoints = Checkpoints(skipped)
    trainer.callbacks += build_callbacks(settings.callbacks, run)  # type: ignore[attr-defined]
    trainer.callbacks += [skipped, Logbook(cleanup), checkpoints]  # type: ignore[attr-defined]
    if resume is not None and resume.step >= trainer.max_steps:
        log.info("%s is already at step %d; raise trainer.max_steps to go on", run_dir, resume.step)
        return

    run.data.device = trainer.strategy.root_device
    run.data.prepare_data()
    # A refused command leaves no folder behind.
    if trainer.is_global_zero and not existed:
        cleanup.enter_context(locked(run_dir))
    if trainer.is_global_zero:
        write_config(run.settings)
    if resume is not None:
        log.info("Resuming at step %d from %s", resume.step, resume.path)
    else:
        log.info("Starting at step 0 in %s", run_dir)
        if trainer.is_global_zero and settings.init_from is None and run.model.prepare_images:
            run.model.prepare(run.data.images(run.model.prepare_images))

    checkpoints.listen(trainer)
    saved = None if resume is None else resume.path
    trainer.fit(run, datamodule=run.data, ckpt_path=saved, weights_only=True)
    log.info("Finished at step %d; the model is in %s", trainer.global_step, run_dir)


def _check_batch_size(run: SprigModule, trainer: Trainer) -> None:
    size, parts = run.data.settings.batch_size, run.settings.trainer.accumulate_grad_batches
    if size % (trainer.world_size * parts):
        raise SprigError(
            f"data.batch_size={size} is the whole step's batch, and does not divide among "
            f"{trainer.world_size} processes × trainer.accumulate_grad_batches={parts}"
        )
    images = size // (trainer.world_size * parts)
    weights = sum(parameter.nbytes for parameter in run.model.parameters())
    per_image = int(TRAINING_OVER_SCORING * run.model.bytes_per_image())
    require_memory(
        COPIES_OF_WEIGHTS * weights + images * per_image,
        trainer.strategy.root_device,
        "lower data.batch_size or raise trainer.accumulate_grad_batches: "
        f"a training pass of {images} images",
    )
