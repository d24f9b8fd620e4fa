"""Whatever graph a replay accepts, with whatever indices, has the reference's bits on a device."""

import subprocess
import sys

import pytest

from samebits.resources import ROOT

INDEXED = ("gather", "scatter", "searchsorted", "paste", "rope", "attention")


def mutate(*arguments):
    command = [sys.executable, "-m", "tests.training.mutating", *arguments]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert not done.returncode, done.stdout + done.stderr[-2000:]


def test_the_primitives_that_take_indices():
    mutate("cpu", "24", "attend", *INDEXED)


@pytest.mark.long
def test_every_primitive():
    mutate("cpu", "100")
    mutate("lavapipe", "12", *INDEXED)
