"""The kernels compile for real GPUs, as a training step launches them."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

pytest.importorskip("triton")

# The most instructions that each kernel's inner loops may hold together, on sm_90.
BUDGETS = {
    "emission: forward": 421,
    "emission: backward": 830,
    "inside: mix": 2150,
    "inside: mix_gradient": 2800,
    "inside: product": 819,
    "inside: product, max": 191,
    "inside: gradient": 746,
    "inside: forward_level": 1027,
    "inside: forward_level, max": 485,
    "inside: backward_level": 738,
    "inside: transfer_gradient": 178,
}
GPUS = ["sm_90", "gfx942"]


def test_main64_compiles_lean_without_spills_or_host_reads():
    env = {name: value for name, value in os.environ.items() if name != "TRITON_INTERPRET"}
    env["TRITON_DEFAULT_FP_FUSION"] = "0"  # Triton 3.10's default, which a launch must overrule
    command = [sys.executable, "-m", "benchmarks.compiled", "--json", *GPUS]
    builds = json.loads(subprocess.check_output(command, env=env, cwd=Path(__file__).parents[2]))
    assert list(builds) == GPUS
    for architecture, build in builds.items():
        assert set(build) == set(BUDGETS)
        for name, variants in build.items():
            for code in variants:
                where = architecture, name
                assert (code["spilled_bytes"], code["spill_instructions"]) == (0, 0), where
                kib = 56 if name == "inside: mix_gradient" else 48
                assert code["shared_bytes"] <= kib * 1024, where
                assert code["fuses"], where
        # A warp works alone and keeps components inside its threads, whatever its width.
        assert not any(code["shared_bytes"] for code in build["emission: forward"])
    # 16 exps and 4 reciprocals, with and without tails: no thread repeats another's work.
    (loop,) = builds["sm_90"]["emission: forward"][0]["loops"]
    assert (loop["special"], loop["memory"]) == (40, 12)
    for name, variants in builds["sm_90"].items():
        for code in variants:
            assert 0 < sum(loop["instructions"] for loop in code["loops"]) <= BUDGETS[name], name
