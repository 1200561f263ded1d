"""Registers, spills and inner loops of every Triton kernel that main64 launches. Needs no GPU.

A training step at batch 256 and a Viterbi sweep run on torch's meta device, with each launch
compiled and not run. Tensors there have no values, so this also fails if a step ever reads one
back, which on a GPU would make the host wait.
"""

import argparse
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from unittest.mock import patch

import torch

from benchmarks import markdown
from benchmarks.machine_code import MachineCode, compiling_for, inspect
from benchmarks.workloads import TOKENS, Batch, new_model
from sprig.model.sprig import SprigModel

ARCHITECTURES = ("sm_90", "sm_80", "sm_120", "gfx90a", "gfx942")
BATCH = 256


@contextmanager
def on_meta(name: str) -> Iterator[tuple[SprigModel, Batch]]:
    """A model and a batch without values, whose work goes to the Triton kernels."""
    model = new_model(name, "meta")
    with torch.device("meta"):
        image = torch.empty(BATCH, *model.config.canvas, 3, dtype=torch.uint8)
        emb, emb_len = torch.empty(BATCH, TOKENS, model.config.emb_dim), torch.empty(BATCH).int()
    with (
        patch("sprig.kernels.inside.backend_for", lambda _: "triton"),
        patch("sprig.kernels.emission.backend_for", lambda _: "triton"),
    ):
        yield model, {"image": image, "emb": emb, "emb_len": emb_len}


def launch_everything(name: str) -> None:
    with on_meta(name) as (model, batch):
        model.loss(batch)[0].backward()
        with torch.no_grad():
            grammar, texels = model.condition(batch["emb"], batch["emb_len"])
            leaves = texels.observe(batch["image"], None).by_symbol(maximum=True)
            grammar.inside(leaves, maximum=True)


def compiled(name: str, architecture: str) -> dict[str, list[MachineCode]]:
    """Each kernel's variants, by its sizes and strides: all of them on sm_90, and one elsewhere."""
    with compiling_for(architecture, variants=architecture == "sm_90") as kernels:
        launch_everything(name)
    found: dict[str, list[MachineCode]] = {}
    for kernel in kernels.values():
        function, constants = kernel.src.fn, kernel.src.constants
        viterbi = any(
            constants.get((i,)) for i, n in enumerate(function.arg_names) if n == "MAXIMUM"
        )
        label = f"{function.__module__.split('.')[2]}: {kernel.name}{', max' * viterbi}"
        found.setdefault(label, []).append(inspect(kernel))
    return found


def _table(builds: dict[str, dict[str, list[MachineCode]]]) -> str:
    lines, (first, kernels) = [], next(iter(builds.items()))
    for label, variants in kernels.items():
        registers = [max(code.registers for code in build[label]) for build in builds.values()]
        spilled = max(code.spilled_bytes for build in builds.values() for code in build[label])
        largest = max(variants, key=lambda code: sum(loop.instructions for loop in code.loops))
        loops = [f"{loop.instructions} ({loop.special}, {loop.memory})" for loop in largest.loops]
        lines.append((label, " / ".join(map(str, registers)), spilled, "; ".join(loops)))
    registers = f"Registers, {' / '.join(builds)}"
    return markdown.table(("Kernel", registers, "Spilled bytes", f"Inner loops on {first}"), lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="main64", choices=["main64", "bind64"])
    parser.add_argument("--json", action="store_true", help="print every variant")
    parser.add_argument("gpus", nargs="*", default=ARCHITECTURES, help="NVIDIA's or AMD's")
    options = parser.parse_args()
    if os.environ.get("TRITON_INTERPRET") == "1":
        parser.error("nothing is compiled while TRITON_INTERPRET=1")
    builds = {sm: compiled(options.model, sm) for sm in options.gpus}
    print(json.dumps(builds, default=asdict) if options.json else _table(builds))


if __name__ == "__main__":
    main()
