import os

import pytest

from tests import DEVICE

if DEVICE == "cpu":  # Triton reads this once, when it is first imported
    os.environ["TRITON_INTERPRET"] = "1"


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Tests never read or write the user's cache."""
    os.environ["SPRIG_CACHE"] = str(tmp_path_factory.mktemp("cache"))
