"""The models, batches and operations that the benchmarks time."""

from dataclasses import replace
from itertools import cycle
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from benchmarks.baseline.model import Baseline
from benchmarks.timing import DEVICE, Work
from sprig.data.scenes import split_scene
from sprig.encoder import get_encoder
from sprig.model.build import build_model
from sprig.model.sprig import SprigModel
from sprig.train.optim import GuardedAdamW, update_average

Batch = dict[str, Tensor]

ON_GPU = DEVICE.type == "cuda"
TOKENS = 24
# The experiments' models. Reading them from conf/ would need Hydra; a test keeps them equal.
MODELS: dict[str, dict[str, Any]] = {
    "main64": {},
    "smoke": {"emb_dim": 512, "symbols": 128, "rank": 16, "texels": 32, "width": 128, "heads": 8},
    "bind64": {"kind": "bind"},
}
LARGE_BATCH = 256 if ON_GPU else 32
# The baseline takes too long, or too much memory, at the large batch.
SHARED_BATCH = dict.fromkeys(MODELS, 32) if ON_GPU else {"main64": 2, "smoke": 8, "bind64": 1}


def new_model(name: str, device: torch.device | str = DEVICE, **changes: Any) -> SprigModel:
    torch.manual_seed(0)
    model = build_model(MODELS[name] | changes).to(device)
    model.objective = replace(model.objective, bf16_networks=name == "main64")
    return model


def scene_batch(model: SprigModel, size: int, first: int = 0) -> Batch:
    """Real scenes with synthetic embeddings. Every caption is distinct and has 24 tokens."""
    config = model.config
    scenes = [split_scene(0, "train", first + index, config.canvas) for index in range(size)]
    captions = [f"{index} {scene.caption}" + " ." * TOKENS for index, scene in enumerate(scenes)]
    emb, emb_len = get_encoder("synthetic", TOKENS, width=config.emb_dim)(captions)
    image = torch.from_numpy(np.stack([scene.image for scene in scenes]))
    batch = {"image": image, "emb": emb, "emb_len": emb_len}
    return {name: tensor.to(model.device) for name, tensor in batch.items()}


def training_step(model: SprigModel | Baseline, batches: list[Batch], rate: float = 0.0) -> Work:
    """Loss, backward, clipping, AdamW and the weight average, on each batch in turn.

    At rate 0 the optimiser does all its work but the weights stay, so repeats are the same job.
    """
    weights, upcoming = list(model.parameters()), cycle(batches)
    average = [weight.detach().clone() for weight in weights]
    if isinstance(model, Baseline):
        optimizer = torch.optim.AdamW(weights, rate, (0.9, 0.95), weight_decay=0.0)
    else:
        optimizer = GuardedAdamW(model.parameter_groups())
        for group in optimizer.param_groups:
            group["lr"] = rate * (10 if group["name"] == "tables" else 1)

    def step() -> None:
        optimizer.zero_grad()
        loss = model.loss(next(upcoming))[0]
        loss.backward()
        if isinstance(optimizer, GuardedAdamW):
            optimizer.guard(loss.detach(), 1.0)
        else:
            nn.utils.clip_grad_norm_(weights, 1.0)
        optimizer.step()
        update_average(average, weights, 1000, 0.9999)

    return step


def train(model: SprigModel, steps: int, size: int) -> None:
    """A short run at the smoke experiment's rates, after which posteriors are peaked."""
    step = training_step(model, [scene_batch(model, size, i * size) for i in range(steps)], 1e-3)
    for _ in range(steps):
        step()


def warm_up() -> None:
    """Compile or load the kernels, so that no first call pays for that."""
    model = new_model("smoke")
    for name in ("step", "map_parse", "sample"):
        operation(name, model, scene_batch(model, 1))()


def operation(name: str, model: SprigModel | Baseline, batch: Batch) -> Work:
    """A contract by name. `sample` draws a picture per row, all of the first caption."""
    if name == "step":
        return training_step(model, [batch])
    if name == "sample":
        caption = batch["emb"][:1], batch["emb_len"][:1]
        return lambda: model.sample(*caption, 0, 1, len(batch["image"]))
    return torch.no_grad()(lambda: getattr(model, name)(**batch))
