import pytest

CLASSIFIER_STEPS = 250


@pytest.fixture(scope="module", autouse=True)
def own_cache(tmp_path_factory):
    """One cache for all of these tests, so that the probe is trained once."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPRIG_CACHE", str(tmp_path_factory.getbasetemp() / "eval-cache"))
        yield
