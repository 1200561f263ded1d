"""Compile Triton kernels with no GPU, exactly as a launch would, and read their machine code."""

import re
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import triton
from triton.backends.compiler import GPUTarget
from triton.runtime import JITFunction, driver


@contextmanager
def compiling_for(architecture: str, variants: bool = True) -> Iterator[dict[str, Any]]:
    """Turn launches into compilations for sm_90, gfx942 and so on. Yields the kernels.

    Without `variants`, a kernel is compiled only for its first launch in each semiring.
    """
    kernels: dict[str, Any] = {}
    run, seen = JITFunction.run, set()

    def compile_only(function: Any, *arguments: Any, **options: Any) -> None:
        identity = function, options.get("MAXIMUM")
        if identity in seen and not variants:
            return
        seen.add(identity)
        kernel = run(function, *arguments, **options | {"warmup": True})
        kernels[kernel.hash] = kernel

    if architecture.startswith("gfx"):
        target = GPUTarget("hip", architecture, 64 if architecture.startswith("gfx9") else 32)
    else:
        target = GPUTarget("cuda", int(architecture.removeprefix("sm_")), 32)
    absent_gpu = SimpleNamespace(
        get_current_device=lambda: architecture,
        get_current_stream=lambda device: 0,
        get_current_target=lambda: target,
    )
    with (
        patch.object(JITFunction, "run", compile_only),
        patch.object(driver, "_active", absent_gpu),
    ):
        yield kernels


@dataclass(frozen=True)
class Loop:
    """Instructions in the body of an innermost loop, over all its branches."""

    instructions: int
    special: int  # exp, log and reciprocals
    memory: int  # global loads, stores and atomics


@dataclass(frozen=True)
class MachineCode:
    registers: int
    spilled_bytes: int
    spill_instructions: int
    shared_bytes: int
    fuses: bool  # multiplications with additions
    loops: list[Loop]


def _innermost_loops(listing: str) -> list[Loop]:
    opcodes: list[str] = []
    labels: dict[str, int] = {}
    spans: dict[int, int] = {}
    for line in listing.splitlines():
        if label := re.match(r"(\.L_x_\d+):", line):
            labels[label[1]] = len(opcodes)
        elif instruction := re.match(r"\s+/\*[0-9a-f]+\*/\s+(?:@\S+\s+)?(\w+)", line):
            opcodes.append(instruction[1])
            target = re.search(r"BRA.*(\.L_x_\d+)", line)
            if target and target[1] in labels:  # a branch backwards closes a loop
                spans[labels[target[1]]] = len(opcodes)
    bodies = [
        opcodes[begin:end]
        for begin, end in spans.items()
        if not any(begin < other and spans[other] <= end for other in spans)
    ]
    memory = ("LDG", "STG", "RED", "REDG", "ATOMG")
    loops = [Loop(len(b), b.count("MUFU"), sum(map(b.count, memory))) for b in bodies]
    return [loop for loop in loops if loop.memory]


def _output(*command: str) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def _inspect_amd(kernel: Any) -> MachineCode:
    listing = kernel.asm["amdgcn"]
    used = {name: int(value) for name, value in re.findall(r"\.(\w+): +(\d+)\n", listing)}
    return MachineCode(
        used["vgpr_count"],
        used["private_segment_fixed_size"],
        used["vgpr_spill_count"],
        kernel.metadata.shared,
        kernel.metadata.enable_fp_fusion,
        [],
    )


def inspect(kernel: Any) -> MachineCode:
    """Loops are read for NVIDIA only."""
    if "amdgcn" in kernel.asm:
        return _inspect_amd(kernel)
    tools = triton.knobs.nvidia
    with tempfile.NamedTemporaryFile(suffix=".cubin") as cubin:
        cubin.write(kernel.asm["cubin"])
        cubin.flush()
        usage = _output(tools.cuobjdump.path, "-res-usage", cubin.name)
        listing = _output(tools.nvdisasm.path, "-c", cubin.name)
    used = {name: int(value) for name, value in re.findall(r"(REG|STACK|LOCAL):(\d+)", usage)}
    return MachineCode(
        used["REG"],
        used["STACK"] + used["LOCAL"],
        len(re.findall(r"\b(?:STL|LDL)\b", listing)),
        kernel.metadata.shared,
        kernel.metadata.enable_fp_fusion,
        _innermost_loops(listing),
    )
