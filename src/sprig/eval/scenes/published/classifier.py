"""A small CNN that names the shape and colour of a single object, held-out pairs included."""

from functools import cache
from random import Random

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sprig.data.scenes.vocab import CELL, COLORS, SHAPES
from sprig.eval.batches import Images
from sprig.eval.cache import cached_tensors
from sprig.eval.progress import track
from sprig.eval.scenes import fresh_scene

BATCH = 64
SCENES = 24_000
CROP = 24
"""The network pools over positions, so it can learn from crops at a seventh of the cost."""
LEARNING_RATE = 5e-3

_COLORS = list(COLORS)


def _block(inputs: int, outputs: int) -> list[nn.Module]:
    convolution = nn.Conv2d(inputs, outputs, 3, padding=1, padding_mode="replicate", bias=False)
    return [convolution, nn.BatchNorm2d(outputs), nn.ReLU()]


class ObjectClassifier(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        pool = nn.MaxPool2d(2)
        self.blocks = nn.Sequential(*_block(3, 24), pool, *_block(24, 48), pool, *_block(48, 96))
        self.shape_head, self.color_head = nn.Linear(96, len(SHAPES)), nn.Linear(96, len(COLORS))

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """u8 [B, H, W, 3] -> logits of shapes and of colours."""
        features = self.blocks(images.permute(0, 3, 1, 2) / 127.5 - 1).amax((2, 3))
        return self.shape_head(features), self.color_head(features)

    @torch.no_grad()
    def name(self, images: Images) -> list[dict[str, str]]:
        return [
            {"color": _COLORS[int(color.argmax())], "shape": SHAPES[int(shape.argmax())]}
            for part in torch.from_numpy(images).split(BATCH)
            for shape, color in zip(*self(part), strict=True)
        ]


@cache
def load_classifier(steps: int) -> ObjectClassifier:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        classifier = ObjectClassifier()
        classifier.load_state_dict(
            cached_tensors("classifier", steps, lambda: _train(classifier, steps))
        )
    return classifier.eval()


@torch.enable_grad()
def _train(classifier: ObjectClassifier, steps: int) -> dict[str, Tensor]:
    crops, labels = _training_set(min(SCENES, steps * BATCH))
    optimiser = torch.optim.AdamW(classifier.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, LEARNING_RATE, steps)
    for _ in track(range(steps), "training the classifier"):
        rows = torch.randint(len(crops), (BATCH,))
        shapes, colors = classifier(crops[rows])
        loss = F.cross_entropy(shapes, labels[rows, 0]) + F.cross_entropy(colors, labels[rows, 1])
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    return {name: tensor.contiguous() for name, tensor in classifier.state_dict().items()}


def _training_set(n: int) -> tuple[Tensor, Tensor]:
    """Crops u8 [n, CROP, CROP, 3] around one object each, and their (shape, colour) [n, 2]."""
    rng, crops, labels = Random("classifier"), [], []
    for _ in track(range(n), "drawing the classifier's scenes"):
        scene = fresh_scene(rng, 0, (64, 64), held_out=True)
        (obj,) = scene.objects
        x, y = (min(max(at - rng.randint(0, CROP - CELL), 0), 64 - CROP) for at in obj["cell"][:2])
        crops.append(scene.image[y : y + CROP, x : x + CROP].copy())
        labels.append((SHAPES.index(obj["shape"]), _COLORS.index(obj["color"])))
    return torch.from_numpy(np.stack(crops)), torch.tensor(labels)
