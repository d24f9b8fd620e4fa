import pytest

from samebits.suite.user.starter import write_starter


@pytest.fixture
def project(tmp_path):
    """A user's folder: one pinned case, and a config that runs it on one adapter."""
    folder = tmp_path / "mon projet d'été"
    write_starter(folder)
    (folder / "run.yaml").write_text("suites: suite.yaml\nadapters: lavapipe\nbrowser: false\n")
    return folder
