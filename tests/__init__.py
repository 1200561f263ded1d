from pathlib import Path

import torch

DATA = Path(__file__).parent / "data"
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
"""Where the Triton kernels and the reference cases run."""
