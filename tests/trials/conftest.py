import pytest

from pbo_vbt.trials import store


@pytest.fixture
def small_files(monkeypatch):
    """Close files at 2 KiB, so that a small study has many."""
    monkeypatch.setattr(store, "FILE_BYTES", 2048)
    monkeypatch.setattr(store, "SMALL_BYTES", 0)
