"""What only wandb can show: boxes that can be switched by name, and a table of samples."""

from collections.abc import Sequence
from typing import Any

from lightning.pytorch.loggers import WandbLogger
from torch import Tensor

from sprig.grammar.tree import ParseNode
from sprig.model.objects import Found
from sprig.model.sprig import SprigModel
from sprig.train.dashboard import BOXES, TABLE
from sprig.viz.picture import to_picture

Derived = tuple[Tensor, Sequence[ParseNode]]
"""Pictures uint8 [n, H, W, 3], and a tree of each."""


def log_boxes(
    logger: WandbLogger, model: SprigModel, parsed: Derived, scale: int, step: int
) -> None:
    found = [model.find_objects(*pair) for pair in zip(*parsed, strict=True)]
    if not any(found):
        return
    names = {each.kind: model.object_name(each) for own in found for each in own}

    def box(each: Found) -> dict[str, Any]:
        edges = zip(("minX", "minY", "maxX", "maxY"), each.ink, strict=True)
        position = {name: scale * edge for name, edge in edges}
        about = {"class_id": each.kind, "box_caption": names[each.kind]}
        return {"position": position, "domain": "pixel", **about}

    boxes = [{"parse": {"box_data": list(map(box, own)), "class_labels": names}} for own in found]
    logger.log_image(BOXES, [to_picture(image, scale) for image in parsed[0]], step, boxes=boxes)


def log_samples(
    logger: WandbLogger,
    model: SprigModel,
    drawn: Derived,
    prompts: Sequence[str],
    scale: int,
    step: int,
) -> None:
    import wandb

    rows = [
        [
            prompt,
            wandb.Image(to_picture(image, scale)),
            ", ".join(map(model.object_name, model.find_objects(image, tree))),
            len(tree.leaves()),
        ]
        for prompt, image, tree in zip(prompts, *drawn, strict=True)
    ]
    logger.log_table(TABLE, ["prompt", "sample", "objects drawn", "leaves"], rows, step=step)
