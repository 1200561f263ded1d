"""Machines that lack a cache, a C compiler or Triton, and what an import leaves alone."""

import importlib.util
import os
import platform
import re
import subprocess
import sys
import sysconfig
from contextlib import contextmanager
from pathlib import Path

import numba
import numpy as np
import pytest
import torch

import sprig
from sprig import SprigError
from sprig.kernels.dispatch import implementation

SOURCE = """
from sprig.kernels.simd import kernel

@kernel
def double(x):
    x[0] *= 2
"""


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Imports and runs a kernel afresh, and says whether it came from the cache."""
    (tmp_path / "doubling.py").write_text(SOURCE)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    for name in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "home"))

    def run():
        spec = importlib.util.spec_from_file_location("doubling", tmp_path / "doubling.py")
        module, x = importlib.util.module_from_spec(spec), np.array([21.0])
        monkeypatch.setitem(sys.modules, "doubling", module)
        spec.loader.exec_module(module)
        module.double(x)
        assert x[0] == 42
        return bool(module.double.stats.cache_hits)

    return run


@contextmanager
def full_disk():
    resource = pytest.importorskip("resource")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_a_cpu_kernel_runs_with_nowhere_to_write(start, tmp_path):
    (tmp_path / "__pycache__").touch()
    (tmp_path / "home").touch()
    with pytest.warns(UserWarning, match="no folder to write to.*NUMBA_CACHE_DIR"):
        assert not start()


def test_a_cpu_kernel_runs_on_a_full_disk(start, tmp_path):
    with pytest.warns(UserWarning, match="NUMBA_CACHE_DIR"), full_disk():
        cached = start()
    assert not cached
    assert not list((tmp_path / "__pycache__").iterdir())


def test_a_damaged_cache_file_is_replaced(start, tmp_path):
    assert [start(), start()] == [False, True]
    (path,) = (tmp_path / "__pycache__").iterdir()
    whole = path.read_bytes()
    code = whole.index(b"\x7fELF" if sys.platform == "linux" else b"double") + 20
    for damaged in (b"", whole[:500], whole[:code] + b"\xff" * 64 + whole[code + 64 :]):
        path.write_bytes(damaged)
        assert [start(), start()] == [False, True]


def test_a_missing_triton_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "triton", None)
    monkeypatch.delitem(sys.modules, "sprig.kernels.inside.triton", raising=False)
    with pytest.raises(SprigError, match=r"pip install triton.*SPRIG_BACKEND=reference"):
        implementation("sprig.kernels.inside", "triton")


@pytest.fixture
def first_launch(tmp_path, monkeypatch):
    """A launch that builds a C module with Triton's own builder, as a real first launch does."""
    triton = pytest.importorskip("triton")
    from triton.runtime.build import compile_module_from_src

    from sprig.kernels.triton_launch import launch

    source = """#include <Python.h>
        static PyModuleDef module = {PyModuleDef_HEAD_INIT, "stub"};
        PyMODINIT_FUNC PyInit_stub(void) { return PyModule_Create(&module); }"""
    kernel = {(1,): lambda *_, **__: compile_module_from_src(source, "stub")}
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "cache"))
    with triton.knobs.runtime.scope(), triton.knobs.cache.scope():
        triton.knobs.runtime.interpret = False
        yield lambda: launch(kernel, (1,), torch.zeros(1))


def test_a_missing_c_compiler_is_named(first_launch, monkeypatch, tmp_path):
    monkeypatch.delenv("CC", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SprigError, match=r"a C compiler.*apt install gcc.*SPRIG_BACKEND"):
        first_launch()


def test_missing_python_headers_are_named(first_launch, monkeypatch, tmp_path):
    monkeypatch.setattr(sysconfig, "get_paths", lambda *_, **__: {"include": str(tmp_path)})
    with pytest.raises(SprigError, match=r"Python\.h.*apt install python3\.\d+-dev"):
        first_launch()


def test_triton_builds_without_a_writable_cache(first_launch, tmp_path):
    (tmp_path / "cache").touch()
    with pytest.warns(UserWarning, match="TRITON_CACHE_DIR"):
        first_launch()
    assert list(Path(os.environ["TRITON_CACHE_DIR"]).glob("*/stub*"))


ALLOCATOR_CHECK = """
import ctypes, os, sys
before = dict(os.environ)
from sprig.process import tune_process
assert "torch" not in sys.modules
import sprig.model.memory, sprig.kernels.threads, sprig.kernels.linear
assert not [n for n in os.environ.keys() - before if n.startswith(("GOMP", "OMP", "MALLOC", "THP"))]
libc = ctypes.CDLL(None)
libc.malloc.restype = ctypes.c_void_p

def is_mapped_alone():
    block = libc.malloc(30 * 2**20)  # never freed, which would move glibc's threshold
    return bool(ctypes.c_size_t.from_address(block - 8).value & 2)

assert is_mapped_alone()
tune_process()
assert not is_mapped_alone()
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="reads glibc's chunk headers")
def test_only_tune_process_changes_the_allocator():
    env = {k: v for k, v in os.environ.items() if not k.startswith(("MALLOC", "GOMP", "THP"))}
    subprocess.run([sys.executable, "-c", ALLOCATOR_CHECK], env=env, check=True)


def test_the_kernels_use_nothing_private_in_torch():
    package = Path(sprig.__file__).parent
    files = [*(package / "kernels").rglob("*.py"), *(package / "model").rglob("*.py")]
    private = re.compile(r"\btorch(?:\.\w+)*\._[A-Za-z]\w*")
    assert [name for file in files for name in private.findall(file.read_text("utf-8"))] == []
