"""Imports a bundle's models afresh. That checks the signer's word, and gives the plans' weights."""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from samebits.errors import InputError, SamebitsError
from samebits.evidence.format.bundle import Bundle, blob_member
from samebits.evidence.format.inference import Inference
from samebits.evidence.format.models import Imported
from samebits.kernels.planning import padded
from samebits.onnx.comparing import Given, Untrue
from samebits.onnx.fixing import fixed
from samebits.onnx.npz import read_arrays
from samebits.onnx.replaying import feed_of, judged, open_model
from samebits.pipeline.replay import LIMITS
from samebits.plan import sha256_hex
from samebits.runtime.host import CPU
from samebits.terminal import progress


@dataclass
class Imports:
    """Each model case is `confirmed`, has a `fault`, or is `unchecked` for some reason.

    `data` has what the bundle leaves out and the models gave, by hash.
    """

    confirmed: dict[str, Imported] = field(default_factory=dict)
    faults: dict[str, str] = field(default_factory=dict)
    unchecked: dict[str, str] = field(default_factory=dict)
    data: dict[str, bytes] = field(default_factory=dict)


def import_models(
    bundle: Bundle, *, copy: str | None, inputs: Path | None, folders: Sequence[Path]
) -> Imports:
    """A model's file is the verifier's `copy`, or is looked for in `inputs` and in `folders`.

    If `inputs` is a file, each array in it must be the bundle's.
    """
    claims = {kernel: case.inference for kernel, case in bundle.models.items()}
    wanted = {x.sha256 for claim in claims.values() for x in claim.inputs}
    supplied = {sha256: bundle.files.get(blob_member(sha256)) for sha256 in wanted}
    unlike: dict[str, str] = {}
    if inputs and not inputs.is_dir():
        meant = [x for claim in claims.values() for x in claim.inputs]
        others = [x for claim in claims.values() for x in claim.outputs]
        try:
            given = Given.read(inputs).matched("the bundle", meant, others)
            supplied |= {x.sha256: x.data for x in given}
        except Untrue as error:
            unlike = dict.fromkeys(claims, str(error))
    elif inputs and None in supplied.values():
        supplied |= {h: data for data in _held(inputs) if (h := sha256_hex(data)) in wanted}
    if inputs:
        folders = [inputs if inputs.is_dir() else inputs.parent, *folders]
    imports, deadline = Imports(), time.monotonic() + LIMITS.total_seconds
    for kernel, claim in claims.items():
        try:
            if time.monotonic() > deadline:
                raise InputError(f"it was not reached within {LIMITS.total_seconds:g} s")
            _import(imports, bundle, kernel, claim, supplied, copy, folders)
        except (SamebitsError, OSError) as error:
            # One that the verifier named must be checked.
            failed = copy or isinstance(error, Untrue)
            (imports.faults if failed else imports.unchecked)[kernel] = str(error)
    return Imports(faults=imports.faults | unlike, data=imports.data) if unlike else imports


def _import(
    imports: Imports,
    bundle: Bundle,
    kernel: str,
    claim: Inference,
    supplied: dict[str, bytes | None],
    copy: str | None,
    folders: Sequence[Path],
) -> None:
    feed, session = feed_of(claim, supplied), open_model(claim, copy, folders, CPU)
    progress(f"importing {session.name}")
    run = fixed(session, feed)
    for source in run.sources:
        data = padded(source.values.tobytes())
        if (sha256 := sha256_hex(data)) in bundle.manifest.withheld:
            imports.data[sha256] = data
    replay, pin = judged(claim, session, feed, run.outputs), bundle.pins[kernel].output
    if not replay.confirmed:
        raise Untrue(str(replay.fault))
    if not pin or pin.sha256 != run.result.sha256:
        raise Untrue("its pin, which the adapters were held to, is not of the model's outputs")
    imports.confirmed[kernel] = Imported(replay.description, replay.confirmed)


def _held(folder: Path) -> Iterator[bytes]:
    """The elements of each array in the files under this folder."""
    for path in folder.rglob("*.[nN][pP][yYzZ]"):
        with suppress(InputError):
            yield from (values.tobytes() for values in read_arrays(path).values())
