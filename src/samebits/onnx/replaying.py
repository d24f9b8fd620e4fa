"""Checks a claim about a model by importing that model afresh. Nothing of the signer's runs."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from samebits import hub
from samebits.errors import InputError, SamebitsError
from samebits.evidence.format.inference import HUB, ITEM_BYTES, Inference, Tensor
from samebits.evidence.render.tensors import element, form, position
from samebits.evidence.verify.rules import some
from samebits.onnx.declaring import IMPORTER_VERSION
from samebits.onnx.files import is_hub_file
from samebits.onnx.npz import read_arrays
from samebits.onnx.receipts import inference_of, tensor_of, values_of
from samebits.onnx.session import InferenceSession
from samebits.runtime.choosing import quickest
from samebits.runtime.device import Device
from samebits.terminal import progress


class Untrue(SamebitsError):
    """What is here is not what the claim says. `output` names an output that differs."""

    def __init__(self, message: str, output: str | None = None) -> None:
        super().__init__(message)
        self.output = output


@dataclass(frozen=True)
class Replay:
    """It has either a `fault`, or the run that `confirmed` the claim, with all its values.

    `replaced` are the inputs that stood in the place of weights of the model's own.
    """

    device: str | None = None
    origin: str | None = None
    fault: str | None = None
    output: str | None = None
    confirmed: Inference | None = None
    replaced: tuple[str, ...] = ()

    @property
    def description(self) -> str:
        """The model that ran."""
        altered = f", ALTERED by inputs that replace its own {some(self.replaced)}"
        return f"{self.origin}{altered * bool(self.replaced)}"


def replay_receipt(
    claim: Inference,
    *,
    copy: str | None,
    folders: Sequence[Path],
    device: str,
    inputs: Path | None,
    outputs: Path | None,
) -> Replay:
    """`inputs` and `outputs` are the verifier's files, each array of which must be the claim's."""
    given = [
        (path, sides, read_arrays(path, sides[0][0].name if len(sides[0]) == 1 else None))
        for path, sides in (
            (inputs, (claim.inputs, claim.outputs)),
            (outputs, (claim.outputs, claim.inputs)),
        )
        if path
    ]
    try:
        feed = feed_of(claim, {x.sha256: x.data for each in given for x in _matched(*each)})
        session = open_model(claim, copy, folders, quickest(device))
        progress(f"replaying {session.name} on {session.device.name}")
        return judged(claim, session, feed, session.run(None, feed))
    except Untrue as error:
        return Replay(fault=str(error), output=error.output)
    except (SamebitsError, OSError) as error:
        return Replay(fault=f"it cannot be replayed: {error}")


def _matched(
    path: Path, sides: Sequence[Sequence[Tensor]], arrays: Mapping[str, NDArray[Any]]
) -> Iterable[Tensor]:
    if not arrays:
        raise InputError(f"{path} holds no array")
    known = {x.name: x for side in reversed(sides) for x in side}
    for name, values in arrays.items():
        if name not in known:
            raise Untrue(f"{path} holds {name!r}, and the receipt has only {some(list(known))}")
        if (here := tensor_of(name, values)) != known[name]:
            raise Untrue(f"{name!r} in {path} is not the receipt's: {_how(known[name], here)}")
        yield here


def feed_of(claim: Inference, supplied: Mapping[str, bytes | None]) -> dict[str, NDArray[Any]]:
    """`supplied` has withheld values, by their hashes."""
    feed = {}
    for x in claim.inputs:
        data = (x.data or supplied.get(x.sha256)) if x.size else b""
        if data is None or len(data) != x.size:
            raise InputError(f"it withholds the input {x.name!r}; give that with --inputs")
        try:
            feed[x.name] = values_of(replace(x, data=data))
        except ValueError:  # It has no elements, and other sizes that NumPy cannot hold.
            raise InputError(f"its input {x.name!r} has a shape that no array has") from None
    return feed


def open_model(
    claim: Inference, copy: str | Path | None, folders: Sequence[Path], device: Device
) -> InferenceSession:
    """The verifier's `copy`, or else the model that is named. Its files must be the claim's."""
    if claim.importer > IMPORTER_VERSION:
        raise InputError(f"it needs version {claim.importer} of the importer; upgrade samebits")
    session = InferenceSession(
        copy or _find(claim, folders),
        device=device,
        seed=claim.seed or 0,
        importer_version=claim.importer,
    )
    for name in sorted(claim.files.keys() | session.files.keys()):
        if (here := session.files.get(name)) != (claimed := claim.files.get(name)):
            raise Untrue(
                f"{session.name} is another model than the signer's: its {name} has the SHA-256 "
                f"{here or 'of no file'}, not {claimed or 'of no file'}"
            )
    return session


def _find(claim: Inference, folders: Sequence[Path]) -> str | Path:
    """A `Path` is only ever a file, and a name with a commit is only ever Hugging Face's."""
    if claim.source == HUB:
        if is_hub_file(claim.model) and hub.names_hub_commit(claim.model.partition(":")[0]):
            return claim.model
        raise Untrue(f"{claim.model} names no file of one commit on {HUB}")
    try:
        return next(filter(Path.is_file, (folder / claim.model for folder in folders)))
    except (StopIteration, OSError):
        raise InputError(f"there is no file {claim.model}; name a copy with --model") from None


def judged(
    claim: Inference,
    session: InferenceSession,
    feed: Mapping[str, NDArray[Any]],
    outputs: Sequence[NDArray[Any]],
) -> Replay:
    """Of a run of `session` on `feed`, which gave these outputs."""
    here = inference_of(session, feed, outputs)
    replaced = tuple(x.name for x in session.get_overridable_initializers() if x.name in feed)
    replay = Replay(session.device.name, here.origin, replaced=replaced)
    try:
        _require_same(claim, here)
    except Untrue as error:
        return replace(replay, fault=str(error), output=error.output)
    return replace(replay, confirmed=here)


def _require_same(claim: Inference, here: Inference) -> None:
    if claim.seed is None and here.seed is not None:
        raise Untrue("the model draws random values, and the claim has no seed")
    if set(claim.inputs) != set(here.inputs):
        raise Untrue("its inputs are not values of their types")
    claimed = {x.name: x for x in claim.outputs}
    for x in here.outputs:
        if (said := claimed.pop(x.name, None)) is None:
            raise Untrue(f"it leaves out the model's output {x.name!r}", x.name)
        if x != said:
            raise Untrue(f"the output {x.name!r} differs here: {_how(said, x)}", x.name)
    for name in claimed:
        raise Untrue(f"the model has no output {name!r}", name)


def _how(claimed: Tensor, here: Tensor) -> str:
    if (here.type, here.shape) != (claimed.type, claimed.shape):
        return f"it is {form(here)}, not {form(claimed)}"
    if claimed.data is None or here.data is None:
        return f"its SHA-256 is {here.sha256}, not {claimed.sha256}"
    word = f"<u{ITEM_BYTES[here.type]}"
    wrong = np.flatnonzero(np.frombuffer(here.data, word) != np.frombuffer(claimed.data, word))
    at = int(wrong[0])
    return (
        f"its value at {position(here, at)} is {element(here, at)}, not {element(claimed, at)} "
        f"({len(wrong):,} of {here.count:,} differ)"
    )
