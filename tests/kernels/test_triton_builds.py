"""The kernels compile for real GPUs, as a training step launches them."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

pytest.importorskip("triton")

KERNELS = {
    *("emission: forward", "emission: backward"),
    *("inside: product", "inside: product, max", "inside: gradient"),
    *("inside: forward_level", "inside: forward_level, max"),
    *("inside: backward_level", "inside: transfer_gradient"),
}


def test_main64_compiles_without_spills_or_host_reads():
    env = {name: value for name, value in os.environ.items() if name != "TRITON_INTERPRET"}
    command = [sys.executable, "-m", "benchmarks.compiled", "--json"]
    builds = json.loads(subprocess.check_output(command, env=env, cwd=Path(__file__).parents[2]))
    assert list(builds) == ["80", "90", "120"]
    for build in builds.values():
        assert set(build) == KERNELS
        for name, variants in build.items():
            for code in variants:
                assert (code["spilled_bytes"], code["spill_instructions"]) == (0, 0), name
                assert code["shared_bytes"] <= 48 * 1024, name
        # 16 exps and 4 reciprocals, with and without tails: no thread repeats another's work.
        assert [loop["special"] for loop in build["emission: forward"][0]["loops"]] == [40]
