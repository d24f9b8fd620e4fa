import shutil

import pytest

from tests.training.runs import Run


@pytest.fixture(scope="session")
def honest(tmp_path_factory):
    return Run().write(tmp_path_factory.mktemp("logs") / "honest")


@pytest.fixture
def log(honest, tmp_path):
    """A copy that a test may change."""
    return shutil.copytree(honest, tmp_path / "mon journal d'été")
