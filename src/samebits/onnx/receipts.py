"""Runs a model, and signs what it was given and what it gave."""

import os
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from numpy.typing import NDArray

from samebits.arrays import host
from samebits.arrays.array import Array
from samebits.atomic import write_atomically
from samebits.dtypes import BY_NAME, NAMES
from samebits.errors import InputError, explained
from samebits.evidence.format.claims import INFERENCE_TYPE
from samebits.evidence.format.inference import ALL_TENSORS, HUB, Inference, Tensor
from samebits.evidence.signing.keys import signing_key
from samebits.evidence.signing.receipts import check_destination, sign_claim
from samebits.onnx.files import is_hub_file
from samebits.onnx.session import InferenceSession
from samebits.plan import sha256_hex
from samebits.terminal import printable


def run_with_receipt(
    session: InferenceSession,
    inputs: Mapping[str, Any],
    receipt: str | os.PathLike[str],
    *,
    key: str | os.PathLike[str] | None = None,
    withhold: Collection[str] = (),
) -> list[NDArray[Any]]:
    """`session.run(None, inputs)`, with a receipt that `key` signs: by default, your own.

    Of the inputs and outputs that are named in `withhold`, the receipt has only the hashes.
    """
    with explained():
        check_destination(Path(receipt))
        signer = signing_key(None if key is None else Path(key))
        require_names(session, withhold)
        outputs = session.run(None, inputs)
        claim = inference_of(session, inputs, outputs)
        write_atomically(Path(receipt), sign_inference(claim, session, signer, withhold))
    return outputs


def names_of(session: InferenceSession) -> list[str]:
    sides = session.get_inputs(), session.get_overridable_initializers(), session.get_outputs()
    return [x.name for side in sides for x in side]


def require_names(session: InferenceSession, withhold: Collection[str]) -> None:
    """A mistyped name would give away what was meant to be withheld."""
    if isinstance(withhold, str):
        raise InputError(f"give the names to withhold in a list, such as [{withhold!r}]")
    for name in sorted(set(withhold) - set(names_of(session))):
        known = ", ".join(repr(x.name) for x in (*session.get_inputs(), *session.get_outputs()))
        raise InputError(f"{session.name} has no {name!r} to withhold; it has {known}")


def sign_inference(
    claim: Inference, session: InferenceSession, key: Ed25519PrivateKey, withhold: Collection[str]
) -> bytes:
    predicate = {"inferenceVersion": 1, "device": printable(session.device.name)}
    held = claim.holding(ALL_TENSORS, but=withhold)
    return sign_claim(INFERENCE_TYPE, claim.files, predicate | held.document(), key)


def inference_of(
    session: InferenceSession, inputs: Mapping[str, Any], outputs: Sequence[NDArray[Any]]
) -> Inference:
    """Of a run that gave all its `outputs`, with every value."""
    taken = (*session.get_inputs(), *session.get_overridable_initializers())
    given = [tensor_of(x.name, inputs[x.name], x.dtype) for x in taken if x.name in inputs]
    made = dict(zip((x.name for x in session.get_outputs()), outputs, strict=True))
    return Inference(
        model=printable(session.name),
        source=HUB if is_hub_file(session.name) else "file",
        files=session.files,
        importer=session.importer_version,
        seed=session.seed if session.is_random else None,
        inputs=tuple(given),
        outputs=tuple(tensor_of(name, values) for name, values in made.items()),
    )


def tensor_of(name: str, x: Any, dtype: np.dtype[Any] | None = None) -> Tensor:
    values = host.words(np.asarray(x) if isinstance(x, Array) else x, dtype)
    data = values.tobytes()
    return Tensor(name, NAMES[values.dtype], values.shape, sha256_hex(data), data)


def values_of(x: Tensor) -> NDArray[Any]:
    assert x.data is not None
    values = np.frombuffer(x.data, BY_NAME[x.type]).reshape(x.shape)
    return np.asarray(values.view(np.uint8) != 0) if x.type == "bool" else values
