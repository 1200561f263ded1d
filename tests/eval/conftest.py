import pytest

PROBE_STEPS = 250


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    """One cache for all of these tests, so that the probe is trained once."""
    monkeypatch.setenv("SPRIG_CACHE", str(tmp_path_factory.getbasetemp() / "eval-cache"))
