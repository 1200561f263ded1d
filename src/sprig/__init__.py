"""SPRIG: text-to-image by a probabilistic image grammar."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sprig.errors import SprigError

if TYPE_CHECKING:
    from sprig.grammar.derivations import Derivations
    from sprig.grammar.tree import ParseNode
    from sprig.lattice import get_lattice
    from sprig.model.load import load_sprig
    from sprig.model.sprig import SprigModel
    from sprig.tasks.sampling import sample
    from sprig.train.module import SprigModule

__version__ = "0.4.1"
__all__ = [
    "Derivations",
    "ParseNode",
    "SprigError",
    "SprigModel",
    "SprigModule",
    "get_lattice",
    "load_sprig",
    "sample",
]

# Resolved on first use, so that `sprig --help` does not wait for torch.
_HOMES = {
    "Derivations": "sprig.grammar.derivations",
    "ParseNode": "sprig.grammar.tree",
    "SprigModel": "sprig.model.sprig",
    "SprigModule": "sprig.train.module",
    "get_lattice": "sprig.lattice",
    "load_sprig": "sprig.model.load",
    "sample": "sprig.tasks.sampling",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'sprig' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
