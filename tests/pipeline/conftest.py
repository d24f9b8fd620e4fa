import os

import pytest

from samebits.cases.user.starter import write_starter

FAULT = """
import os, signal, sys

def hook(event, arguments):
    if event == {event!r} and any(str(a).endswith({name!r}) for a in arguments):
        path = str(arguments[0])
        {action}

sys.addaudithook(hook)
"""


@pytest.fixture
def fault(tmp_path, monkeypatch):
    """Has whichever job first does `event` to the file `name` do `action` just before."""

    def inject(event, name, action):
        text = FAULT.format(event=event, name=name, action=action)
        with (tmp_path / "sitecustomize.py").open("a") as file:
            file.write(text)
        monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)

    return inject


@pytest.fixture
def project(tmp_path):
    """A user's folder: one pinned case, and a config that runs it on one adapter."""
    folder = tmp_path / "mon projet d'été"
    write_starter(folder)
    (folder / "run.yaml").write_text("suites: suite.yaml\nadapters: lavapipe\nbrowser: false\n")
    return folder
