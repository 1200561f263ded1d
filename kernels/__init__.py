"""The two hot paths, the inside sweep and emission scoring, behind one dispatch."""

from sprig.kernels.dispatch import backend_for, use_backend

__all__ = ["backend_for", "use_backend"]
