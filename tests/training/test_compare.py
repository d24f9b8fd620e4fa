"""`samebits compare LOG LOG` names the step, and then the operation or the input."""

import json

import numpy as np
import pytest

import samebits as sb
from tests.training.runs import SIGNER, Forger, Run, batch, flip


class OtherBatch(Run):
    def batch(self, step):
        return batch(step) + np.float32(step == 5) * (np.arange(20).reshape(4, 5) == 7)


class OtherRate(Run):
    def rate(self, step):
        return 0.5 if step == 4 else super().rate(step)


class OtherFunction(Run):
    def activation(self, step, x):
        return sb.sin(x) if step >= 7 else sb.tanh(x)


@pytest.mark.parametrize(
    ("run", "step", "kind", "words"),
    [
        (
            OtherBatch,
            5,
            "input",
            ["host value 0", "1 element of float32[4, 5], first in element 7"],
        ),
        (OtherRate, 4, "input", ["multiply", "model.weight: 0.0250000004 against 0.5"]),
        (OtherFunction, 7, "operation", ["the loss", ", tanh; the second, node", ", sin"]),
        (lambda: Run(seed=2), 0, "operation", ["uniform with", '"key": [2, 0]']),
    ],
)
def test_where_two_runs_part(honest, tmp_path, cli, run, step, kind, words):
    other = run().write(tmp_path / "other")
    code, out, _ = cli("compare", honest, other, "--key", SIGNER, "--json")
    parting = json.loads(out)["parting"]
    assert (code, parting["step"], parting["kind"]) == (3, step, kind)
    assert all(each in parting["detail"] for each in words), parting["detail"]


def test_withheld_batches_are_told_apart_by_hash(honest, tmp_path, cli):
    other, page = OtherBatch().write(tmp_path / "other", batches=None), tmp_path / "page.html"
    _, out, _ = cli("compare", honest, other, "--key", SIGNER, "--report", page)
    assert out.startswith("THE RUNS PART at step 5") and "float32[4, 5], and is withheld" in out
    assert page.read_text(encoding="utf-8").count("<polyline") == 2


def test_the_same_work_with_two_results(honest, log, cli):
    forger = Forger(log)
    forger.change(8, root="0" * 64)
    code, out, _ = cli("compare", honest, forger.sign(), "--key", SIGNER)
    assert code == 3 and "at step 8" in out and "one is false" in out


def test_runs_that_agree(honest, log, tmp_path, cli):
    assert cli("compare", honest, log, "--key", SIGNER)[1].startswith("SAME: ")
    short = Run().write(tmp_path / "short", 4, finished=False)
    code, out, _ = cli("compare", honest, short, "--key", SIGNER)
    assert code == 0 and out.startswith("SAME AS FAR AS") and "3 steps, UNFINISHED" in out


def test_what_cannot_be_compared(honest, log, cli):
    assert cli("compare", honest, "--key", SIGNER)[0] == 2
    assert cli("compare", honest, log)[0] == 1
    flip(log / "log.jsonl", 40)
    assert cli("compare", honest, log, "--key", SIGNER)[0] == 1
