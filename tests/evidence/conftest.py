import pytest

from samebits.pins import Pins
from tests.evidence.runs import EDITIONS


@pytest.fixture
def test_edition(monkeypatch):
    """Makes the commands take the tiny suite of `runs` for the built-in one."""
    monkeypatch.setattr(Pins, "editions", EDITIONS)


@pytest.fixture
def save(tmp_path):
    """Writes bytes to a file of that name, and returns its path."""

    def write(data, name="evidence.zip"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
        return path

    return write
