"""`samebits infer`: runs an ONNX model, and signs a receipt for it."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from samebits.atomic import write_atomically
from samebits.errors import InputError
from samebits.evidence.render.claims import tensor_line
from samebits.evidence.signing.keys import fingerprint, signing_key
from samebits.evidence.signing.receipts import check_destination
from samebits.onnx import InferenceSession, npz, receipts
from samebits.terminal import printable, progress


def command(
    model: Annotated[
        str, Argument(help="An .onnx file, or one on Hugging Face: OWNER/NAME[@COMMIT]:PATH.")
    ],
    inputs: Annotated[
        Path | None, Option(metavar="FILE", help="An .npz file with an array for each input.")
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Write the outputs, as an .npz file.")
    ] = None,
    receipt: Annotated[Path | None, Option(metavar="FILE", help="Write a signed receipt.")] = None,
    key: Annotated[
        Path | None, Option(metavar="FILE", help="The private key to sign with. Default: yours.")
    ] = None,
    withhold: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Put only this input's or output's hash in the receipt."),
    ] = None,
    private: Annotated[bool, Option("--private", help="Withhold every input and output.")] = False,
    device: Annotated[
        str, Option(metavar="NAME", help="auto (a GPU, else cpu), cpu, or an adapter's name.")
    ] = "auto",
    seed: Annotated[int, Option(metavar="N", help="Philox's key, for random operators.")] = 0,
) -> None:
    """Run an ONNX model. It gives the same bits on every device."""
    for flag, given in {"--key": key, "--withhold": withhold, "--private": private}.items():
        if given and not receipt:
            raise InputError(f"{flag} is about a receipt, so it needs --receipt FILE")
    if out:
        _check_out(out, (inputs, receipt))
    if receipt:
        check_destination(receipt)
        signer = signing_key(key)
    if inputs:
        inputs.stat()  # A mistyped name need not wait for a download.

    session = InferenceSession(model, device=device, seed=seed)
    receipts.require_names(session, withhold or ())
    feed = npz.read_inputs(inputs, [x.name for x in session.get_inputs()]) if inputs else {}
    progress(f"{session.name} on {session.device.name}")
    claim = receipts.inference_of(session, feed, session.run(None, feed))
    if out:
        npz.write_arrays(out, {x.name: receipts.values_of(x) for x in claim.outputs})
        progress(f"wrote {out}")
    if receipt:
        names = receipts.names_of(session) if private else withhold or ()
        write_atomically(receipt, receipts.sign_inference(claim, session, signer, names))
        progress(f"wrote {receipt}, signed by {fingerprint(signer.public_key())}")
    for x in claim.outputs:
        print(printable(f"{x.sha256}  {tensor_line(x)}"))


def _check_out(out: Path, others: Iterable[Path | None]) -> None:
    for other in filter(None, others):
        both = out.exists() and other.exists()
        if out.samefile(other) if both else out.resolve() == other.resolve():
            raise InputError(f"{out}: writing there would replace {other}; name another file")
    if not npz.is_spare(out):
        raise InputError(f"{out}: it exists and is not an .npz file; give the outputs another name")
