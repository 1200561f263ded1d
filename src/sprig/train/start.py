"""The model that a run starts from: new, another run's weights, or its own checkpoint."""

from dataclasses import replace

import torch

from sprig.errors import SprigError
from sprig.model.build import build_model, model_outline
from sprig.model.load import load_sprig
from sprig.model.sprig import SprigModel
from sprig.train.run_folder import Resume
from sprig.train.settings import RunSettings, differences

SHIPPED = "shipped"


def starting_model(settings: RunSettings, resume: Resume | None) -> SprigModel:
    """On a resume only the shape matters here: Lightning restores the weights."""
    torch.manual_seed(settings.seed)
    if resume is not None:
        model = build_model(settings.model or resume.settings["model"])
    elif settings.init_from is not None:
        model = _source_model(settings)
    elif settings.model is not None:
        model = build_model(settings.model)
    else:
        raise SprigError("this experiment starts from trained weights: give init_from=PATH")
    keys = settings.objective.model_dump(include=set(vars(model.objective)))
    model.objective = replace(model.objective, **keys)
    return model.train()


def _source_model(settings: RunSettings) -> SprigModel:
    path = settings.init_from
    assert path is not None
    if not path.exists() and str(path) != SHIPPED:
        raise SprigError(f"init_from={path}: no such file or folder")
    source = load_sprig(path if path.exists() else None)
    if settings.model is not None:
        wanted = model_outline(settings.model).config.to_dict()
        if changes := differences({"model": source.config.to_dict()}, {"model": wanted}):
            raise SprigError(
                f"init_from={path} is another model ({'; '.join(changes.values())}); "
                "match these settings, or use +experiment=finetune, which takes them from it"
            )
    source.restart()
    return source.requires_grad_()
