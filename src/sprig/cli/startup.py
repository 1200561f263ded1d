"""Opening a command's model with as little waiting as may be."""

import atexit
import gc
import os
import sys
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from sprig.cli.terminal import silence

if TYPE_CHECKING:
    from sprig.model.sprig import SprigModel

_FEW_REGIONS = 4000  # three pictures at 64×64


def open_model(path: Path | None, device: str, captions: Iterable[str | None]) -> SprigModel:
    """The model, ready for the captions that the command was given."""
    # What imports make is there to stay, so the collector need not go over it, now or at exit.
    gc.disable()
    atexit.unregister(_hide_leak_report)
    atexit.register(_hide_leak_report)  # before the libraries' handlers, so it runs after them
    try:
        from sprig.model.load import load_sprig
        from sprig.tasks.captions import check_captions, recall

        given = [caption for caption in captions if caption is not None]
        check_captions(given)
        model = load_sprig(path, device=device)
        recall(model, given)
    finally:
        gc.freeze()
        gc.enable()
    return model


def kernels_for(model: SprigModel, jobs: float) -> AbstractContextManager[None]:
    """Plain torch where the whole command then takes less than numba does to load or compile."""
    from sprig.kernels import use_backend

    is_small = model.quick_in_torch and jobs * model.lattice.n_regions <= _FEW_REGIONS
    if is_small and model.device.type == "cpu" and not os.environ.get("SPRIG_BACKEND"):
        return use_backend("reference")
    return nullcontext()


def _hide_leak_report() -> None:
    """Triton's nanobind lists frozen objects as leaks, and has no switch for that in Python.

    Unfreezing them would cost a second. The list goes straight to descriptor 2 once the
    interpreter has ended, so Python's own messages move to a copy of it, and are still seen.
    """
    if "triton" in sys.modules and sys.stderr is sys.__stderr__ and sys.stderr is not None:
        sys.stderr.flush()
        sys.stderr = os.fdopen(os.dup(2), "w", 1, errors="backslashreplace", closefd=False)
        silence(2)
