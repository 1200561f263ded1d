import threading

import pytest
import torch

from sprig.kernels import threads
from sprig.kernels.emission import cpu
from tests.kernels import cases


@pytest.fixture(params=["0", "1"], ids=["pool", "openmp"])
def three_threads(request, monkeypatch):
    monkeypatch.setenv("SPRIG_SHARE_OPENMP", request.param)
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    yield
    torch.set_num_threads(before)


def test_results_do_not_depend_on_the_threads(three_threads):
    emission, incoming = cases.random_emission(2, 5, 21, 32, 8), torch.ones(2, 5, 21)
    tiles = emission.tiles(cpu.tile_size())
    together = cpu.forward(emission, tiles, None), cpu.backward(emission, tiles, incoming)
    torch.set_num_threads(1)
    alone = cpu.forward(emission, tiles, None), cpu.backward(emission, tiles, incoming)
    torch.testing.assert_close(together, alone, atol=0, rtol=0)


def test_tasks_run_at_once_and_a_failure_on_another_thread_is_raised(three_threads):
    meeting, caller = threading.Barrier(3, timeout=30), threading.current_thread()

    def task(_):
        meeting.wait()
        if threading.current_thread() is not caller:
            raise RuntimeError("failed")

    with pytest.raises(RuntimeError, match="failed"):
        threads.for_each(task, 3)
    assert not meeting.broken


def test_threads_are_kept_between_calls(three_threads):
    meeting, seen = threading.Barrier(3, timeout=30), set()

    def task(_):
        meeting.wait()
        seen.add(threading.get_native_id())

    for _ in range(4):
        threads.for_each(task, 3)
    assert len(seen) == 3
