"""Opening a command's model with as little waiting as may be."""

import gc
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sprig.model.sprig import SprigModel


def open_model(path: Path | None, device: str, captions: Iterable[str | None]) -> SprigModel:
    """The model, ready for the captions that the command was given."""
    # What imports make is there to stay, so the collector need not go over it, now or at exit.
    gc.disable()
    try:
        from sprig.model.load import load_sprig
        from sprig.tasks.captions import recall

        model = load_sprig(path, device=device)
        recall(model, [caption for caption in captions if caption is not None])
    finally:
        gc.freeze()
        gc.enable()
    return model
