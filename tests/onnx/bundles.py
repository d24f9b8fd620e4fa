"""A suite of the small model, and its bundle as any signer could make it, with no adapter."""

import numpy as np

from samebits.cases.user import check_suite
from samebits.evidence.format.bundle import assemble_bundle
from samebits.evidence.format.outcomes import make_record
from samebits.evidence.signing.sign import sign_members, zip_members
from samebits.plan import Result
from tests.evidence.runs import GPU, KEY
from tests.onnx.receipts import INPUTS, save_model

CASE = "tiny:rows"
SUITE = """\
version: 2
suite: tiny
cases:
  - name: rows
    model: model.onnx
    inputs: in.npz
"""


def save_suite(folder):
    save_model(folder / "model.onnx")
    np.savez(folder / "in.npz", **INPUTS)
    (path := folder / "suite.yaml").write_text(SUITE, encoding="utf-8")
    return path


def members_of(path, claim=None):
    suite = check_suite(path, locked=False)
    (case,), pin = suite.cases, suite.pins.cases[CASE]
    record = make_record(CASE, case.plan, pin, GPU, result=Result(case.expected, pin.output.count))
    models = {CASE: claim or suite.models[CASE].claim}
    return assemble_bundle([record], [suite.pins], [case.plan], models=models).members()


def signed(members):
    return zip_members(sign_members(members, KEY))


def bundle_of(path, claim=None):
    return signed(members_of(path, claim))
