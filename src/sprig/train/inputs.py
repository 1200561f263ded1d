"""Anyone's loader as the model's batches, and what callbacks need from it besides a step's."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, cast

import numpy as np
import torch
from lightning.pytorch import LightningDataModule, Trainer
from lightning.pytorch.utilities import move_data_to_device
from lightning.pytorch.utilities.model_helpers import is_overridden
from torch import Tensor

from sprig.data.datamodule import SprigDataModule
from sprig.data.given import as_bytes
from sprig.errors import SprigError
from sprig.model.sprig import SprigModel

Batch = dict[str, Any]


def as_batch(batch: Any) -> Batch:
    """`image` as uint8 [B, H, W, 3], with `emb` and `emb_len` or else a list of `caption`s."""
    if isinstance(batch, Sequence) and len(batch) in (1, 2):
        batch = dict(zip(("image", "caption"), batch, strict=False))
    elif not isinstance(batch, Mapping):
        batch = {"image": batch}
    image = batch.get("image")
    if not isinstance(image, Tensor) or image.ndim != 4:
        raise SprigError(
            "a batch must be pictures, (pictures, captions), or a dict with an `image`; "
            "the pictures are a tensor [B, H, W, 3] or [B, 3, H, W]"
        )
    image = as_bytes(image)
    if "emb" in batch:
        return {**batch, "image": image}
    if "caption" not in batch and "text" in batch:
        raise SprigError("the batch has `text`, but captions are read from `caption`")
    captions = list(batch.get("caption", [""] * len(image)))
    if len(captions) != len(image) or not all(isinstance(caption, str) for caption in captions):
        raise SprigError("a batch needs one string for each picture; turn class numbers into words")
    return {**batch, "image": image, "caption": captions}


def embedded(model: SprigModel, batch: Batch) -> Batch:
    if "emb" in batch:
        return batch
    emb, emb_len = model.encode(batch["caption"])
    return batch | {"emb": emb, "emb_len": emb_len}


def own_data(trainer: Trainer) -> SprigDataModule | None:
    data = cast(Any, trainer).datamodule
    return data if isinstance(data, SprigDataModule) else None


def shows_scenes(trainer: Trainer) -> bool:
    """Whether the run's pictures are the scene generator's, which the judge can read."""
    data = own_data(trainer)
    return data is not None and data.shows_scenes


def training_examples(trainer: Trainer, n: int) -> tuple[Tensor, list[str]]:
    """n training images, uint8 [n, H, W, 3], or all, and their captions. Every rank calls this."""
    if data := own_data(trainer):
        examples = data.examples(n)
        pixels = np.stack([example.image for example in examples])
        return torch.from_numpy(pixels), [example.caption for example in examples]
    trainer.fit_loop.setup_data()
    images: list[Tensor] = []
    captions: list[str] = []
    for batch in map(as_batch, cast(Any, trainer.train_dataloader)):
        images += batch["image"]
        captions += batch.get("caption", [""] * len(batch["image"]))
        if len(images) >= n:
            break
    return torch.stack(images[:n]), captions[:n]


def held_out_batches(trainer: Trainer, model: SprigModel) -> Iterator[Batch]:
    """The validation batches on the model's device; none if the run has no validation data."""
    data, loader = cast(Any, trainer).datamodule, trainer.val_dataloaders
    if isinstance(data, SprigDataModule):
        loader = data.val_batches()
    elif loader is None and is_overridden("val_dataloader", data, LightningDataModule):
        loader = data.val_dataloader()
    for batch in [] if loader is None else loader:
        yield embedded(model, move_data_to_device(as_batch(batch), model.device))
