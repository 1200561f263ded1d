import resource
from contextlib import contextmanager

import psutil
from hypothesis import strategies as st


@st.composite
def damaged(draw, data: bytes):
    """`data` cut short, or with a stretch overwritten, lost or inserted."""
    near_end = st.integers(max(0, len(data) - 200), len(data) - 1)
    at = draw(st.integers(0, len(data) - 1) | near_end)
    junk = draw(st.binary(min_size=1, max_size=8) | st.text(":-[]{}${}&*!#\t\n 09").map(str.encode))
    lost = draw(st.sampled_from([0, len(junk), 40, len(data)]))
    return data[:at] + junk * draw(st.integers(0, 1)) + data[at + lost :]


@contextmanager
def memory_cap(extra=2**29):
    """Allocating over `extra` more bytes fails."""
    limits = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + extra, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, limits)
