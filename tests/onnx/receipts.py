"""A small model with a receipt, and the means to sign any claim with the tests' key."""

import base64
import json

import numpy as np
import onnx
from onnx import numpy_helper

from samebits.evidence.signing.envelope import Envelope, Statement
from samebits.plan import sha256_hex
from tests.evidence.runs import KEY
from tests.onnx.models import model
from tests.values import floats

WEIGHT = floats(1, (20, 16))
INPUTS = {"ids": np.int64([[3, 19, 0]]), "scale": np.float32([0.5])}
COMMIT = "0123456789" * 4
PUBLISHED = f"owner/name@{COMMIT}:onnx/model.onnx"


def save_model(path, weight=WEIGHT, **options):
    proto = model("""
        g (int64[1, N] ids, float[1] scale) => (float[1, N, 16] rows, int64[1, N] best) {
            picked = Gather(weight, ids)
            rows = Mul(picked, scale)
            best = ArgMax <axis = -1, keepdims = 0> (rows)
        }
    """)
    proto.graph.initializer.append(numpy_helper.from_array(weight, "weight"))
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(proto, path, **options)
    return path


def nudged(values, at=0):
    """With the last bit of one element changed."""
    changed = np.array(values)
    changed.reshape(-1).view(f"u{changed.itemsize}")[at] ^= 1
    return changed


def statement_of(data):
    return json.loads(base64.b64decode(json.loads(data)["payload"]))


def resigned(data, change):
    """The receipt as a signer who lies would make it. `change` edits its predicate and files."""
    statement = statement_of(data)
    files = {each["name"]: each["digest"]["sha256"] for each in statement["subject"]}
    kind = change(statement["predicate"], files)
    kind = kind if isinstance(kind, str) else statement["predicateType"]
    return Envelope.sign(Statement(files, kind, statement["predicate"]), KEY).to_bytes()


def held(values):
    data = values.tobytes()
    return {"sha256": sha256_hex(data), "data": base64.b64encode(data).decode()}
