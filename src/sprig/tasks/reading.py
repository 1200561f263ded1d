"""How a model reads a prompt, and the refusal of one that it cannot draw."""

import warnings
from collections.abc import Iterable

from sprig.errors import CaptionChanged, Undrawable
from sprig.model.reading import Reading
from sprig.model.sprig import SprigModel
from sprig.tasks.captions import encode


def read(model: SprigModel, prompt: str) -> Reading | None:
    """None from a model that cannot say."""
    return model.read(*encode(model, [prompt])) if model.reads_back else None


def readings(model: SprigModel, prompts: Iterable[str], anyway: bool = False) -> dict[str, str]:
    """How each prompt is read, if the model can say. With `anyway`, a refusal is only a warning."""
    found = {prompt: reading for prompt in prompts if (reading := read(model, prompt))}
    causes = {prompt: reading.refusal for prompt, reading in found.items() if reading.refusal}
    if causes and not anyway:
        raise Undrawable(causes, next(iter(found.values())).repertoire)
    for prompt, cause in causes.items():
        warnings.warn(CaptionChanged(prompt, f"asks for {cause}"), stacklevel=3)
    return {prompt: reading.text for prompt, reading in found.items()}
