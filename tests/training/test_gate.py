"""The gate holds each published log to its pin."""

import json
import shutil

import pytest

from samebits.evidence.signing.keys import public_line
from samebits.gate.logs import FOLDER, check_logs, log_pins
from samebits.pins import Pins
from tests.training.runs import KEY, Forger, flip


def resigned(log):
    forger = Forger(log)
    forger.change(5, loss="00000000")
    forger.sign()


def appended(path):
    path.write_bytes(path.read_bytes() + b"\n")


CHANGES = {
    "step 9: checkpoints": lambda log: flip(log / "checkpoints" / "00000009.safetensors", -1),
    "it has no pin, or another": resigned,
    "other: it has no pin": lambda log: (
        shutil.copytree(log, log.with_name("other")),
        shutil.copy(log.with_suffix(".pub"), log.with_name("other.pub")),
    ),
    "log.jsonl is missing": shutil.rmtree,
    "cannot read the key": lambda log: log.with_suffix(".pub").unlink(),
    "batches.bin is missing": lambda log: (log / "batches.bin").unlink(),
    "model.pt is missing, or was added": lambda log: (log / "model.pt").touch(),
    "it is unfinished": lambda log: appended(log / "log.jsonl"),
    "bytes that are not signed": lambda log: appended(log / "batches.bin"),
}


@pytest.mark.parametrize("fault", CHANGES)
def test_a_published_log_that_changed(honest, tmp_path, fault):
    log = shutil.copytree(honest, tmp_path / FOLDER / "fit")
    log.with_suffix(".pub").write_bytes(public_line(KEY.public_key()))
    (tmp_path / "pins").mkdir()
    document = {"pinsVersion": 1, "logs": log_pins(tmp_path)}
    (tmp_path / "pins" / "logs.json").write_text(json.dumps(document))
    assert list(check_logs(Pins(tmp_path))) == [None]
    CHANGES[fault](log)
    assert any(fault in str(found) for found in check_logs(Pins(tmp_path)))
