"""Prompts to start from."""

from pathlib import Path

from sprig.caption_limits import NO_ENCODER
from sprig.data.store.reader import Dataset
from sprig.eval.origin import training_data
from sprig.model.sprig import SprigModel
from sprig.tasks.reading import read

MOST, LONGEST, SEARCHED = 6, 80, 200
SCENES = (
    "a red circle to the left of a blue square",
    "a large striped green diamond on a black background",
    "could I have three tiny golden stars?",
    "an orange cross inside a blue frame",
    "on top, a crimson dot; below it, a purple ring",
    "cyan ring + red star + big checkered pink square",
)


def example_prompts(model: SprigModel, path: Path | None) -> list[str]:
    """Captions that a run was trained on if they are at hand, or else prompts for scenes."""
    if model.config.encoder == NO_ENCODER:
        return []
    data = training_data(path)
    # An export does not say. One that has discovered its own objects is not of scenes.
    of_scenes = not model.object_pictures() if data is None else data.path is None
    prompts = list(SCENES if of_scenes else ())
    for folder in data.folders()[:1] if data else ():
        split = next(iter(Dataset(folder).splits.values()))
        prompts = [split.example(row, 0).caption for row in range(min(len(split), SEARCHED))]
    short = [prompt for prompt in dict.fromkeys(prompts) if 0 < len(prompt) <= LONGEST][:MOST]
    return [prompt for prompt in short if not ((said := read(model, prompt)) and said.refusal)]
