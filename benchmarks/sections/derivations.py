"""`Derivations` on a small grammar, on v0.1's and on a large one, with random scores."""

from collections.abc import Iterator

import torch

from benchmarks.timing import DEVICE, Row, measure
from benchmarks.workloads import ON_GPU
from sprig import Derivations, get_lattice

# The canvas's side, nonterminals and rules.
GRAMMARS = {"small": (32, 16, 8), "v0.1's": (64, 1024, 64), "large": (96, 2048, 128)}
BATCH = 32 if ON_GPU else 2


def _rows(name: str, side: int, symbols: int, rank: int) -> Iterator[Row]:
    lattice = get_lattice((side, side), device=DEVICE)
    sizes = (BATCH, lattice.n_leaves, symbols), (BATCH, symbols, rank), *[(rank, symbols)] * 2
    scores = [torch.randn(size, device=DEVICE, requires_grad=True) for size in sizes]
    tasks = {
        "log_z": torch.no_grad()(Derivations.log_z),
        "log_z and back": lambda derivations: derivations.log_z().sum().backward(),
        "marginals": Derivations.marginals,
        "best": Derivations.best,
        "sample": Derivations.sample,
    }
    subject = f"{name}: {side}×{side}, S = {symbols:,}, R = {rank}"
    for task, call in tasks.items():
        yield measure(subject, task, BATCH, lambda call=call: call(Derivations(lattice, *scores)))


def rows() -> Iterator[Row]:
    torch.manual_seed(0)
    for name, sizes in GRAMMARS.items():
        yield from _rows(name, *sizes)
