"""How a model reads a prompt, and the refusal of one that it cannot draw."""

from sprig.errors import Undrawable
from sprig.model.reading import Reading
from sprig.model.sprig import SprigModel
from sprig.tasks.captions import encode


def read(model: SprigModel, prompt: str) -> Reading | None:
    """None from a model that cannot say."""
    return model.read(prompt, *encode(model, [prompt])) if model.reads_back else None


def check_drawable(model: SprigModel, caption: str) -> None:
    """Raise `Undrawable` if the model knows that it would draw something else."""
    reading = read(model, caption)
    if reading and reading.refusal:
        raise Undrawable({caption: reading.refusal}, reading.repertoire)
