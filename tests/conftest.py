import os

import pytest


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Tests never read or write the user's cache."""
    os.environ["SPRIG_CACHE"] = str(tmp_path_factory.mktemp("cache"))
