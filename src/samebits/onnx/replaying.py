"""Checks a claim about a model by importing that model afresh. Nothing of the signer's runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from samebits import hub
from samebits.errors import InputError, SamebitsError
from samebits.evidence.format.inference import HUB, Inference
from samebits.evidence.verify.rules import some
from samebits.onnx.comparing import Given, Untrue, difference
from samebits.onnx.declaring import IMPORTER_VERSION
from samebits.onnx.files import ModelFiles, is_hub_file
from samebits.onnx.receipts import inference_of, values_of
from samebits.onnx.session import InferenceSession
from samebits.runtime.choosing import quickest
from samebits.runtime.device import Device
from samebits.terminal import progress


@dataclass(frozen=True)
class Replay:
    """It has either a `fault`, or the run that `confirmed` the claim, with all its values.

    `replaced` are the inputs that stood in the place of weights of the model's own. `compared`
    has each of the verifier's files, with the names of the claim's tensors that it holds.
    """

    device: str | None = None
    origin: str | None = None
    fault: str | None = None
    output: str | None = None
    confirmed: Inference | None = None
    replaced: tuple[str, ...] = ()
    compared: tuple[tuple[Path, tuple[str, ...]], ...] = ()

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
        (Given.read(path), sides)
        for path, sides in (
            (inputs, (claim.inputs, claim.outputs)),
            (outputs, (claim.outputs, claim.inputs)),
        )
        if path
    ]
    try:
        held = [(file.path, list(file.matched("the receipt", *sides))) for file, sides in given]
        feed = feed_of(claim, {x.sha256: x.data for _, tensors in held for x in tensors})
        session = open_model(claim, copy, folders, quickest(device))
        progress(f"replaying {session.name} on {session.device.name}")
        compared = tuple((path, tuple(x.name for x in tensors)) for path, tensors in held)
        return replace(judged(claim, session, feed, session.run(None, feed)), compared=compared)
    except Untrue as error:
        return Replay(fault=str(error), output=error.output)
    except (SamebitsError, OSError) as error:
        return Replay(fault=f"it cannot be replayed: {error}")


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
    if claim.files != session.files:
        how = _other_file(claim.files, session.files)
        raise Untrue(f"{session.name} is another model than the signer's: {how}")
    return session


def _other_file(claimed: Mapping[str, str], here: Mapping[str, str]) -> str:
    """The model's own file comes first, since it says which others there are."""
    names = [ModelFiles.main, *sorted(claimed.keys() | here.keys())]
    name = next(name for name in names if claimed.get(name) != here.get(name))
    if name not in claimed:
        return f"it has {name}, which the signer leaves out"
    if name not in here:
        return f"it has no {name}"
    return f"its {name} has the SHA-256 {here[name]}, not {claimed[name]}"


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
            raise Untrue(f"the output {x.name!r} differs here: {difference(said, x)}", x.name)
    for name in claimed:
        raise Untrue(f"the model has no output {name!r}", name)
