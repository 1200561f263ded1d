"""A new model from its settings."""

import math
import re
import sys
from collections.abc import Mapping
from importlib import import_module
from inspect import isabstract
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from sprig.errors import SprigError
from sprig.model.config import BUILT_IN, DEFAULT_KIND, ModelConfig
from sprig.model.memory import require_memory
from sprig.model.sprig import SprigModel


def model_class(kind: object) -> type[SprigModel]:
    """The class that a `model.kind` names.

    The name may come from someone else's file. So it can only import an installed module that is
    not a program, and nothing in it is called until it is known to be a model.
    """
    path = BUILT_IN.get(kind, kind) if isinstance(kind, str) else ""
    if not re.fullmatch(r"\w{1,100}(\.\w{1,100}){1,16}", path):
        raise SprigError(
            f"model.kind={kind!r:.200} must be {', '.join(BUILT_IN)} or the import path of a "
            "SprigModel subclass at the top level of a module, like my_package.toy.ToyModel"
        )
    module, _, name = path.rpartition(".")
    packages = module.split(".")
    if packages[0] in sys.stdlib_module_names or "__main__" in packages:
        raise SprigError(
            f"model.kind={kind} must be in a module that can be imported, "
            "not in a script or the standard library"
        )
    try:
        found = vars(import_module(module)).get(name)
    except ImportError as error:
        raise SprigError(
            f"model.kind={kind} cannot be imported ({error}): if you trust that code, "
            "install it or add its folder to PYTHONPATH"
        ) from error
    if not (isinstance(found, type) and issubclass(found, SprigModel)):
        raise SprigError(f"model.kind={kind}: {module} has no SprigModel subclass called {name}")
    if isabstract(found):
        raise SprigError(f"model.kind={kind} lacks {', '.join(sorted(found.__abstractmethods__))}")
    return found


def _class_and_config(settings: Mapping[str, Any]) -> tuple[type[SprigModel], ModelConfig]:
    model_type = model_class(settings.get("kind", DEFAULT_KIND))
    return model_type, model_type.config_class.from_dict(settings)


def model_outline(settings: Mapping[str, Any]) -> SprigModel:
    """The model with its tensors' shapes but no storage."""
    model_type, config = _class_and_config(settings)
    with torch.device("meta"):
        return model_type(config)


class _OverBudget(Exception):
    pass


class _Budget(TorchFunctionMode):
    """Stops torch's constructors before they have made more than `values` in all."""

    _MAKERS = "empty", "zeros", "ones", "full", "rand", "randn", "randint", "linspace", "arange"

    def __init__(self, values: int) -> None:
        super().__init__()
        self.left = values

    def __torch_function__(
        self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if getattr(func, "__name__", "") in self._MAKERS:
            size = next((arg for arg in args if isinstance(arg, tuple | list)), args)
            self.left -= math.prod(max(1, side) for side in size if isinstance(side, int))
            if self.left < 0:
                raise _OverBudget
        return func(*args, **kwargs or {})


def model_to_fill(settings: Mapping[str, Any], values: int) -> SprigModel:
    """A model for stored tensors of this many values, or its outline if it is far larger.

    An outline would always do, but torch takes two seconds to load what the meta device needs.
    """
    model_type, config = _class_and_config(settings)
    try:
        with torch.random.fork_rng([]), _Budget(2 * values + 2**22):
            return model_type(config)
    except _OverBudget:
        return model_outline(settings)


def build_model(settings: Mapping[str, Any]) -> SprigModel:
    """An untrained model, drawn from torch's global generator."""
    outline = model_outline(settings)
    needed = sum(tensor.nbytes for tensor in outline.state_dict().values())
    require_memory(needed, torch.device("cpu"), "a model of this size")
    return type(outline)(outline.config)
