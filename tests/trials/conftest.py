import pytest

from pbo_vbt.trials import folder


@pytest.fixture
def small_files(monkeypatch):
    """Close files at 2 KiB, so that a small study has many."""
    monkeypatch.setattr(folder, "FILE_BYTES", 2048)
    monkeypatch.setattr(folder, "SMALL_BYTES", 0)
