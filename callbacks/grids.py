"""Pictures of the reported weights. Prompts, seeds and images are the same each time."""

from collections.abc import Mapping, Sequence

import torch
from lightning.pytorch import Trainer
from PIL import Image
from pydantic import Field, PositiveInt
from pydantic.dataclasses import dataclass
from torch import Tensor

from sprig.callbacks.ema import reported_model
from sprig.eval.scenes.prompts import PROMPT_BANK
from sprig.model.sprig import SprigModel
from sprig.train.callback import StepCallback
from sprig.train.module import SprigModule
from sprig.validation import STRICT
from sprig.viz.grid import image_grid
from sprig.viz.overlay import parse_overlay

SEEDS = 4
PARSES = 8
TILE_PX = 128


def _scale(model: SprigModel) -> int:
    return max(1, TILE_PX // max(model.config.canvas))


def prompt_grid(model: SprigModel, prompts: Sequence[str]) -> Image.Image:
    images, _ = model.sample(*model.encode(prompts), 0, 0, 1)
    return image_grid(images, 8, prompts, _scale(model))


def layout_material_grid(model: SprigModel, prompt: str) -> Image.Image:
    """A row shares its layout seed, and a column its material seed."""
    emb, emb_len = model.encode([prompt])
    pairs = [(layout, material) for layout in range(SEEDS) for material in range(SEEDS)]
    images = [model.sample(emb, emb_len, *pair, 1)[0][0] for pair in pairs]
    labels = [f"layout {layout}: {prompt}" for layout in range(SEEDS)]
    return image_grid(images, SEEDS, labels, _scale(model))


def parse_grid(model: SprigModel, batch: Mapping[str, Tensor]) -> Image.Image:
    images, emb, emb_len = (batch[key][:PARSES] for key in ("image", "emb", "emb_len"))
    pairs = zip(images, model.map_parse(images, emb, emb_len), strict=True)
    return image_grid([parse_overlay(*pair, 2 * _scale(model)) for pair in pairs], 4)


def atlas_grid(model: SprigModel, prompt: str) -> Image.Image:
    texels = model.texel_pictures(*model.encode([prompt]))
    return image_grid(texels, max(8, round(len(texels) ** 0.5)), scale=3)


@dataclass(config=STRICT)
class Grids(StepCallback):
    """Every `every` steps and after the last, on the first rank.

    `prompts` default to the prompt bank. `prompt` is for the atlas and for layout × material.
    """

    every: PositiveInt = 5000
    prompts: tuple[str, ...] | None = Field(default=None, min_length=1)
    prompt: str = "a red circle to the left of a blue square"

    @torch.no_grad()
    def after_step(self, trainer: Trainer, run: SprigModule) -> None:
        if not (trainer.is_global_zero and run.due(self.every)):
            return
        model = reported_model(trainer, run)
        run.pictures.update(
            prompts=prompt_grid(model, self.prompts or PROMPT_BANK),
            layout_material=layout_material_grid(model, self.prompt),
            parses=parse_grid(model, next(run.validation_batches())),
            atlas=atlas_grid(model, self.prompt),
        )
