"""Real models reach one digest, wherever and however they are trained."""

import io
import os
import subprocess
import sys

import pytest
import torch
from torch import nn

import samebits.torch as sbt
from samebits.resources import ROOT
from samebits.torch import recording
from samebits.torch.recording import recorder
from tests.conftest import SOFTWARE_ADAPTERS
from tests.torch import models

ALL = [f"{name}-{optimizer}" for name in models.NAMES for optimizer in models.OPTIMIZERS]

# What `python -m tests.torch.models samebits NAME...` prints. torch's formulas are part of each.
DIGESTS = dict(map(str.split, (ROOT / "tests/torch/digests.txt").read_text("utf-8").splitlines()))


def or_long(names, *usual):
    return [x if x in usual else pytest.param(x, marks=pytest.mark.long) for x in names]


def elsewhere(device, names, **settings):
    command = [sys.executable, "-m", "tests.torch.models", device, *names]
    environment = os.environ | {"SAMEBITS_DEVICE": "cpu", **settings}
    printed = subprocess.check_output(command, cwd=ROOT, env=environment, text=True)
    return dict(map(str.split, printed.splitlines()))


@pytest.mark.parametrize("name", ALL)
def test_one_digest_with_or_without_stopping_and_resuming(name):
    run = models.Run(*name.split("-"))
    run.train(2)
    parts = {part: getattr(run, part).state_dict() for part in ("model", "optimizer", "schedule")}
    torch.save([parts, torch.samebits.get_rng_state()], file := io.BytesIO())
    run.train(models.STEPS - 2)
    resumed = models.Run(*name.split("-"))
    parts, random = torch.load(io.BytesIO(file.getvalue()))
    for part, state in parts.items():
        getattr(resumed, part).load_state_dict(state)
    torch.samebits.set_rng_state(random)
    resumed.train(models.STEPS - 2)
    assert sbt.digest(run.model) == sbt.digest(resumed.model) == DIGESTS[name]


@pytest.mark.parametrize("name", or_long(ALL, "mlp-sgd"))
@pytest.mark.parametrize("device", or_long(["reference", "lavapipe"], "reference", "lavapipe"))
def test_one_digest_on_other_devices(device, name):
    sbt.use(device)
    assert models.trained(name) == DIGESTS[name]


@pytest.mark.long
@pytest.mark.parametrize("adapter", SOFTWARE_ADAPTERS[1:])
def test_one_digest_on_the_other_adapters(adapter):
    sbt.use(adapter)
    assert models.trained("mlp-adamw") == DIGESTS["mlp-adamw"]


@pytest.mark.parametrize(
    "names", or_long([("mlp-sgd", "mlp-adamw"), ALL], ("mlp-sgd", "mlp-adamw"))
)
def test_one_digest_with_other_threads_and_instructions(names):
    settings = {"SAMEBITS_THREADS": "3", "OMP_NUM_THREADS": "1", "ATEN_CPU_CAPABILITY": "default"}
    assert elsewhere("samebits", names, **settings) == {name: DIGESTS[name] for name in names}


def test_one_digest_wherever_a_step_is_cut(monkeypatch):
    monkeypatch.setattr(recording, "_CUT_WORK", 5000)
    monkeypatch.setattr(recording, "_CUT_CALLS", 3)
    graphs = recorder.graphs
    assert models.trained("mlp-adamw") == DIGESTS["mlp-adamw"] and recorder.graphs > graphs + 5


@pytest.mark.long
def test_the_control_torch_s_own_digests_differ():
    plain, vectors = (elsewhere("cpu", ALL, ATEN_CPU_CAPABILITY=x) for x in ("default", "avx2"))
    assert list(plain) == ALL and not set(plain.values()) & set(vectors.values())


@pytest.mark.parametrize("name", or_long(ALL, *ALL[1::2]))
def test_the_loss_tracks_torch_s_and_the_step_is_compiled_once(name):
    ours, theirs = (models.Run(*name.split("-"), device) for device in ("samebits", "cpu"))
    theirs.model.load_state_dict(ours.model.state_dict())
    for module in (*ours.model.modules(), *theirs.model.modules()):
        if isinstance(module, nn.Dropout):  # The two draw other values.
            module.p = 0.0
    losses = ours.train(4)
    graphs = recorder.graphs
    losses += ours.train(6)
    assert recorder.graphs == graphs
    assert losses == pytest.approx(theirs.train(10), rel=1e-3) and losses[-2] < losses[0]
