"""`samebits generate`: streams a language model's text, and signs a receipt for it."""

import json
import re
import sys
import time
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from samebits.errors import InputError
from samebits.evidence.signing.keys import fingerprint, signing_key
from samebits.evidence.signing.receipts import check_destination
from samebits.evidence.verify.verification import counted
from samebits.model.api import Generation, Model, Settings, chosen_numerics
from samebits.model.files import ModelFiles
from samebits.model.prompts import Prompt
from samebits.model.receipt import document_of, numerics_of, write_receipt
from samebits.model.request import Sampling
from samebits.model.v1.generator import check_settings
from samebits.model.v2.requests import given_settings
from samebits.terminal import printable, progress

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_STOPS = {
    "end_token": "the model ended its text",
    "stop": "stopped at --stop",
    "max_tokens": "stopped at --max-tokens",
    "context": "the model's context is full",
}


def command(
    model: Annotated[str, Argument(help="A folder, or a Hugging Face name: OWNER/NAME[@COMMIT].")],
    prompt: Annotated[str, Argument(help="The user's turn. A lone - reads it from stdin.")],
    device: Annotated[
        str, Option(metavar="NAME", help="auto (a GPU, else cpu), cpu, or an adapter's name.")
    ] = "auto",
    max_tokens: Annotated[int | None, Option(metavar="N", help="The most to produce.")] = None,
    temperature: Annotated[
        float | None, Option(metavar="T", help="0 always takes the likeliest token.")
    ] = None,
    top_k: Annotated[int | None, Option(metavar="K", help="Keep the K likeliest tokens.")] = None,
    top_p: Annotated[
        float | None, Option(metavar="P", help="Keep the likeliest, up to a probability of P.")
    ] = None,
    seed: Annotated[int, Option(metavar="N", help="Philox's key, for sampling.")] = 0,
    raw: Annotated[bool, Option("--raw", help="Go without the model's chat template.")] = False,
    receipt: Annotated[Path | None, Option(metavar="FILE", help="Write a signed receipt.")] = None,
    key: Annotated[
        Path | None, Option(metavar="FILE", help="The private key to sign with. Default: yours.")
    ] = None,
    numerics: Annotated[
        int | None,
        Option(
            metavar="1|2",
            min=1,
            max=2,
            help="2 is quicker, and takes more models. Default: 1 if it takes this one.",
        ),
    ] = None,
    system: Annotated[str | None, Option(metavar="TEXT", help="The system's turn.")] = None,
    stop: Annotated[
        list[str] | None,
        Option(metavar="TEXT", help="Stop before this text. Repeatable. It needs numerics 2."),
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print the whole result as JSON.")] = False,
) -> None:
    """Run a language model. It gives the same tokens on every device.

    A sampling setting that is left out comes from the model's generation_config.json.
    """
    settings = Settings(
        max_tokens=max_tokens, temperature=temperature, top_k=top_k, top_p=top_p, seed=seed
    )
    check_settings(given_settings(settings))
    if stop:
        settings["stop"] = Sampling(stop=tuple(stop)).stop
        if chosen_numerics(ModelFiles.locate(model), numerics) == 1:
            raise InputError("--stop needs --numerics 2")
    if raw and system is not None:
        raise InputError("--system is a turn in the chat template, which --raw goes without")
    if key and not receipt:
        raise InputError("--key signs a receipt, so it needs --receipt FILE")
    if receipt:
        check_destination(receipt)
        signer = signing_key(key)
    if prompt == "-":
        prompt = sys.stdin.buffer.read().decode("utf-8-sig", "surrogateescape")

    asked: Prompt = prompt
    if system is not None:
        asked = [{"role": "system", "content": system}, {"role": "user", "content": prompt}]

    loaded = Model(model, device=device, numerics=numerics)
    stream = loaded.stream(asked, raw=raw, **settings)
    progress(f"{loaded.name} on {loaded.device}, with numerics {loaded.numerics}")
    started = time.perf_counter()
    for piece in [json.dumps(_document(stream.result()))] if as_json else stream:
        _write(piece)
    _write("\n")
    generation, seconds = stream.result(), time.perf_counter() - started
    count = counted(len(generation.tokens), "token")
    progress(f"{count} in {seconds:.1f} s; {_STOPS[generation.stop]}")
    if receipt:
        write_receipt(receipt, generation, signer)
        progress(f"wrote {receipt}, signed by {fingerprint(signer.public_key())}")


def _document(made: Generation) -> dict[str, Any]:
    asked = {k: v for k, v in document_of(made).items() if k in ("promptTokens", "settings")}
    origin = {"model": made.model, "device": made.device, "numerics": numerics_of(made)}
    return {"text": made.text, "stop": made.stop, "tokens": made.tokens, **asked, **origin}


def _write(text: str) -> None:
    """A pipe gets the model's text exactly, in UTF-8; a terminal gets no escape codes from it."""
    if sys.stdout.isatty():
        text = _CONTROL.sub(lambda found: printable(found[0]), text)
    sys.stdout.buffer.write(text.encode())
    sys.stdout.buffer.flush()
