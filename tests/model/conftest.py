"""A small seeded Llama, whose sizes are multiples of nothing that the kernels like."""

import json
import shutil
from pathlib import Path

import pytest

import samebits as sb
from benchmarks.seeded_model import write_model


@pytest.fixture(scope="session")
def seeded(tmp_path_factory):
    """Its folder. No test changes it."""
    return write_model(tmp_path_factory.mktemp("models") / "seeded-small")


@pytest.fixture(scope="session")
def cpu(seeded):
    return sb.Model(seeded, device="cpu")


@pytest.fixture
def folder(seeded, tmp_path):
    """A copy for a test to change."""
    return Path(shutil.copytree(seeded, tmp_path / "mon modèle"))


@pytest.fixture
def edit(folder):
    """Lays settings over one of the copy's JSON files, and returns the copy."""

    def edit(file="config.json", **settings):
        path = folder / file
        document = json.loads(path.read_bytes()) if path.exists() else {}
        path.write_text(json.dumps(document | settings))
        return folder

    return edit


@pytest.fixture(scope="session")
def second(seeded):
    """The model in `numerics` 2."""
    return sb.Model(seeded, device="cpu", numerics=2)
