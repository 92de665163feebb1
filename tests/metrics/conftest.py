import pytest

from secondguess.metrics import selective


@pytest.fixture(autouse=True)
def plain_kernel(monkeypatch):
    """These tests are of the kernel that small inputs get, unless they choose the other."""
    monkeypatch.setattr(selective, "COMPILED_FROM_ROWS", 1000)
