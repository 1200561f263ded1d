"""Tree files, tied to the weights whose symbols and texels they name."""

from pathlib import Path

import torch

from sprig.errors import SprigError
from sprig.files import atomic_file
from sprig.grammar.tree_json import SavedTree, read_tree
from sprig.model.export import checksum
from sprig.model.load import load_sprig
from sprig.model.sprig import SprigModel
from sprig.tasks.inputs import Source, pixels
from sprig.tasks.parsed_image import ParsedImage, parsed_images
from sprig.tasks.parsing import parse

ONCE_SHIPPED = {"bind:8baf6fa3"}
"""The weights of earlier releases, whose tree files the shipped model still takes."""


def model_id(model: SprigModel) -> str:
    state, apart = model.state_dict().items(), model.incidental_parts
    weights = {name: x.cpu() for name, x in state if name.partition(".")[0] not in apart}
    weights |= {name: torch.tensor(value) for name, value in model.retired_buffers.items()}
    return f"{model.config.kind}:{checksum({}, weights):08x}"


def save_tree(model: SprigModel, parsed: ParsedImage, path: str | Path) -> None:
    with atomic_file(path) as partial:
        partial.write_text(SavedTree(parsed.tree, parsed.caption, model_id(model)).to_json())


def load_parsed(model: SprigModel, image: Source, tree: str | Path) -> ParsedImage:
    """A picture and the tree file that was written for it.

    A tree of weights that were once shipped gives the caption, and the picture is parsed again.
    """
    saved = read_tree(tree)
    if saved.model == model_id(model):
        return parsed_images(pixels(model, image), [saved.tree], saved.caption)[0]
    if saved.model in ONCE_SHIPPED and model_id(model) == model_id(load_sprig()):
        return parse(model, image, saved.caption)
    raise SprigError(
        f"{tree} was made by other weights ({saved.model:.40}), whose symbols mean nothing to "
        "these: name that model, or parse the picture again"
    )
