import pytest

from sprig.eval import protocol

CLASSIFIER_STEPS = 250
TINY = protocol.Sizes(4, 2, 6, 8, 3, 2, 4, classifier_steps=CLASSIFIER_STEPS, baseline_steps=4)


@pytest.fixture(scope="module", autouse=True)
def tiny_sizes_and_one_cache(tmp_path_factory):
    """One cache for all of these tests, so that the controls are measured once."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPRIG_CACHE", str(tmp_path_factory.getbasetemp() / "eval-cache"))
        patch.setattr(protocol, "QUICK", TINY)
        yield
