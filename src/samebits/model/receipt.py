"""A receipt: a transcript or a response, signed. docs/receipts.md gives both formats."""

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, cast

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from samebits.atomic import write_atomically
from samebits.errors import InputError
from samebits.evidence.format.causes import Rejected
from samebits.evidence.signing.keys import signing_key, trusted_fingerprint
from samebits.evidence.signing.receipts import (
    Signed,
    check_destination,
    open_claim,
    receipt_bytes,
    sign_claim,
)
from samebits.model import request, transcript
from samebits.model.request import Choice, Request, Response, Token
from samebits.model.transcript import Transcript
from samebits.terminal import printable

# A receipt's version is its `numerics`.
TYPES = {1: "urn:samebits:receipt:v1", 2: "urn:samebits:receipt:v2"}


@dataclass(frozen=True)
class Receipt(Transcript):
    """A transcript that `signer`, a trusted key, signed. `time` is by the signer's own clock."""

    signer: str
    time: str


@dataclass(frozen=True)
class SignedResponse(Response):
    """As `Receipt`, for `numerics` 2."""

    signer: str
    time: str


class Signable:
    """For a transcript or a response."""

    def write_receipt(
        self, path: str | os.PathLike[str], *, key: str | os.PathLike[str] | None = None
    ) -> None:
        """Signs it with the private key in the file `key`, or else with the user's own."""
        claim = cast(Transcript | Response, self)
        write_receipt(Path(path), claim, signing_key(Path(key) if key else None))


def numerics_of(claim: Transcript | Response) -> int:
    return 1 if isinstance(claim, Transcript) else 2


def sign_receipt(claim: Transcript | Response, key: Ed25519PrivateKey) -> bytes:
    version = numerics_of(claim)
    names = {"model": printable(claim.model), "device": printable(claim.device)}
    predicate = {"receiptVersion": version, **names, **document_of(claim)}
    return sign_claim(TYPES[version], claim.files, predicate, key)


def write_receipt(path: Path, claim: Transcript | Response, key: Ed25519PrivateKey) -> None:
    check_destination(path)
    write_atomically(path, sign_receipt(claim, key))


def read_receipt(
    path: str | os.PathLike[str], *, key: str | os.PathLike[str]
) -> Receipt | SignedResponse:
    """The receipt at `path`, if `key` signed it: a public key's file, or a SHA256: fingerprint."""
    return receipt_of(opened(Path(path), [trusted_fingerprint(os.fspath(key))]))


def opened(path: Path, trusted: Collection[str]) -> Signed:
    return open_claim(receipt_bytes(path), trusted, list(TYPES.values()))


def document_of(claim: Transcript | Response) -> dict[str, Any]:
    """What was asked and what was answered, as a receipt holds them."""
    settings = {_key(name): value for name, value in vars(claim.sampling).items()}
    asked = {"promptTokens": list(claim.prompt_tokens), "settings": settings}
    if isinstance(claim, Transcript):
        return asked | {"tokens": list(claim.tokens), "logitsSha256": list(claim.logits_sha256)}
    biases = [{"token": token, "bias": bias} for token, bias in claim.sampling.logit_bias]
    settings |= {"stop": list(claim.sampling.stop), "logitBias": biases}
    forms = {"promptText": claim.request.text, "messages": claim.request.messages}
    given = {name: form for name, form in forms.items() if form is not None}
    return given | asked | {"choices": list(map(_choice_document, claim.choices))}


def receipt_of(signed: Signed) -> Receipt | SignedResponse:
    claim = signed.statement.predicate
    origin = claim["model"], signed.statement.subjects, claim["device"]
    prompt, stamp = tuple(claim["promptTokens"]), (signed.signer, signed.time)
    try:
        if signed.statement.predicate_type == TYPES[1]:
            sampling = transcript.Sampling(**_settings(claim, transcript.Sampling))
            produced = tuple(claim["tokens"]), tuple(claim["logitsSha256"])
            return Receipt(*origin, prompt, sampling, *produced, *stamp)
        settings = _settings(claim, request.Sampling)
        biases = [(entry["token"], entry["bias"]) for entry in settings.pop("logit_bias")]
        chosen = request.Sampling(**settings, logit_bias=tuple(biases))
        if list(chosen.logit_bias) != biases:
            raise InputError("logitBias must name each token once, in rising order")
        asked = Request(prompt, chosen, claim.get("promptText"), claim.get("messages"))
        return SignedResponse(*origin, asked, tuple(map(_choice, claim["choices"])), *stamp)
    except InputError as error:
        raise Rejected("malformed", f"the receipt is malformed: {error}") from error


def _key(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(map(str.capitalize, rest))


def _settings(claim: Mapping[str, Any], kind: type) -> dict[str, Any]:
    return {field.name: claim["settings"][_key(field.name)] for field in fields(kind)}


def _choice_document(choice: Choice) -> dict[str, Any]:
    tokens = choice.tokens
    document: dict[str, Any] = {"text": choice.text, "stop": choice.stop}
    document |= {"tokens": [t.id for t in tokens], "statesSha256": [t.state_sha256 for t in tokens]}
    if tokens[0].logprob is not None:
        document["logprobs"] = [token.logprob for token in tokens]
        document["topTokens"] = [[number for number, _ in token.top] for token in tokens]
        document["topLogprobs"] = [[logprob for _, logprob in token.top] for token in tokens]
    return document


def _choice(document: Mapping[str, Any]) -> Choice:
    columns = [document["tokens"], document["statesSha256"]]
    try:
        if document.keys() & {"logprobs", "topTokens", "topLogprobs"}:
            pairs = zip(document["topTokens"], document["topLogprobs"], strict=True)
            columns += [document["logprobs"], [tuple(zip(*pair, strict=True)) for pair in pairs]]
        tokens = tuple(Token(*row) for row in zip(*columns, strict=True))
    except (KeyError, ValueError) as error:
        raise InputError("a choice's lists must all be there, and of one length") from error
    return Choice(tokens, document["text"], document["stop"])
