"""What the tests and the docstring examples share."""

import os
import shutil
from pathlib import Path

import matplotlib as mpl
import matplotlib.pyplot as plt
import pytest
from hypothesis import settings

mpl.use("agg")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _isolated(tmp_path_factory, monkeypatch):
    """Keep each test away from the user's download cache, and close its figures."""
    monkeypatch.setenv("CELLSTATE_CACHE", str(tmp_path_factory.getbasetemp() / "empty_cache"))
    yield
    plt.close("all")


@pytest.fixture(scope="session")
def data_dir():
    """The folder of real data. Tests that use it are skipped without it."""
    if not os.environ.get("CELLSTATE_DATA"):
        pytest.skip("set CELLSTATE_DATA to run the tests on real data")
    return Path(os.environ["CELLSTATE_DATA"]).resolve()


@pytest.fixture
def filled_cache(data_dir, tmp_path, monkeypatch):
    """A download cache that already holds every published file."""
    cache = tmp_path / "cache"
    cache.mkdir()
    for file in (data_dir / "upstream").iterdir():
        shutil.copyfile(file, cache / file.name)
    monkeypatch.setenv("CELLSTATE_CACHE", str(cache))
    return cache
