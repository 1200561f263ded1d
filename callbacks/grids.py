"""Pictures of the reported weights. Prompts, seeds and images are the same each time."""

from itertools import islice
from typing import Any, cast, override

import torch
from lightning.pytorch import LightningModule, Trainer
from lightning.pytorch.loggers import WandbLogger
from PIL import Image
from pydantic import Field, PositiveInt
from pydantic.dataclasses import dataclass
from torch import Tensor

from sprig.callbacks.ema import reported_model
from sprig.callbacks.wandb_media import Derived, log_boxes, log_samples
from sprig.eval.scenes.prompts import PROMPT_BANK
from sprig.model.sprig import SprigModel
from sprig.train.callback import StepCallback
from sprig.train.inputs import held_out_batches, shows_scenes
from sprig.train.module import SprigModule
from sprig.validation import STRICT
from sprig.viz.grid import image_grid
from sprig.viz.objects import object_sheet
from sprig.viz.overlay import parse_overlay

SEEDS = 4
PARSES = 8
SAMPLES = 32
TILE_PX = 128
SCENE_PROMPT = "a red circle to the left of a blue square"


def _scale(model: SprigModel) -> int:
    return max(1, TILE_PX // max(model.config.canvas))


def layout_material_grid(
    model: SprigModel, emb: Tensor, emb_len: Tensor, label: str
) -> Image.Image:
    """A row shares its layout seed, and a column its material seed."""
    pairs = [(layout, material) for layout in range(SEEDS) for material in range(SEEDS)]
    images = [model.sample(emb, emb_len, *pair, 1)[0][0] for pair in pairs]
    labels = [f"layout {layout}: {label}".removesuffix(": ") for layout in range(SEEDS)]
    return image_grid(images, SEEDS, labels, _scale(model))


def parse_grid(model: SprigModel, parsed: Derived) -> Image.Image:
    pairs, scale = zip(*parsed, strict=True), 2 * _scale(model)
    return image_grid([parse_overlay(*p, scale, model.find_objects(*p)) for p in pairs], 4)


@dataclass(config=STRICT, eq=False)
class Grids(StepCallback):
    """Every `every` steps and after the last, on the first rank.

    `prompts` default to the held-out pictures' captions, or for generated scenes to the prompt
    bank. `prompt` is for the atlas and for layout × material. With no held-out pictures, the
    step's own batch stands in.
    """

    every: PositiveInt = 5000
    prompts: tuple[str, ...] | None = Field(default=None, min_length=1)
    prompt: str | None = None

    @override
    def start(self, trainer: Trainer, run: SprigModule) -> None:
        self.drawn_at = run.global_step

    @override
    def on_train_batch_start(
        self, trainer: Trainer, pl_module: LightningModule, *given: Any
    ) -> None:
        self.batch = given[0]

    @override
    def after_step(self, trainer: Trainer, run: SprigModule) -> None:
        if run.due(self.every):
            self._draw(trainer, run)

    @override
    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        """Early stopping ends a run after its last step's callbacks."""
        if trainer.global_step != self.drawn_at:
            self._draw(trainer, cast(SprigModule, pl_module))

    @torch.no_grad()
    def _draw(self, trainer: Trainer, run: SprigModule) -> None:
        self.drawn_at = run.global_step
        if not trainer.is_global_zero:
            return
        model = reported_model(trainer, run)
        batches = list(islice(held_out_batches(trainer, model), 4)) or [self.batch]
        captions = [caption for batch in batches for caption in batch.get("caption", ())]
        own = list(dict.fromkeys(captions))[:SAMPLES]
        prompts, prompt = self.prompts, self.prompt
        if shows_scenes(trainer):
            prompts, prompt = prompts or PROMPT_BANK, SCENE_PROMPT if prompt is None else prompt
        elif prompt is None and (prompts or own):
            prompt = max((prompts or own)[:2], key=bool)
        # A loader may give embeddings alone, whose words we cannot know.
        emb, emb_len = (batches[0][key][:SAMPLES] for key in ("emb", "emb_len"))
        one: tuple[Tensor, Tensor]
        one = (emb[:1], emb_len[:1]) if prompt is None else model.encode([prompt])
        each = SAMPLES // len(own) if own and not prompts else 1
        labels = [text for text in prompts or own for _ in range(each)]
        told = model.encode(prompts or own) if labels else (emb, emb_len)
        drawn = model.sample(told[0], told[1], n=each)
        shown = [batches[0][key][:PARSES] for key in ("image", "emb", "emb_len")]
        parsed, scale = (shown[0], model.map_parse(*shown)), _scale(model)
        for logger in trainer.loggers:
            if isinstance(logger, WandbLogger):
                log_boxes(logger, model, parsed, 2 * scale, run.global_step)
                log_samples(logger, model, drawn, labels or [""] * len(emb), scale, run.global_step)
        run.pictures.update(
            prompts=image_grid(drawn[0], 8, labels or None, scale),
            layout_material=layout_material_grid(model, *one, prompt or ""),
            parses=parse_grid(model, parsed),
        )
        if objects := model.object_pictures():
            run.pictures["objects"] = object_sheet(objects)
        elif (texels := model.texel_pictures(*one)) is not None:
            run.pictures["atlas"] = image_grid(texels, max(8, round(len(texels) ** 0.5)), scale=3)
