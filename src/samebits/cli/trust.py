"""The options that say what a verifier trusts, which `verify` and `compare` share."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated

from typer import Option

from samebits.errors import InputError
from samebits.evidence.documents import read_document
from samebits.evidence.keys import trusted_fingerprint
from samebits.evidence.verification import Policy
from samebits.pins import SuitePins

Keys = Annotated[
    list[str] | None,
    Option(
        "--key",
        metavar="PUBLIC",
        help="A key to trust: its public file, or its SHA256: fingerprint. May be repeated.",
    ),
]
PinsFiles = Annotated[
    list[Path] | None,
    Option("--pins", metavar="FILE", help="Your own NAME.pins.json of a suite. May be repeated."),
]
AllowExceptions = Annotated[
    bool, Option("--allow-exceptions", help="Accept the driver bugs that the signer declared.")
]
TsaRoot = Annotated[
    Path | None,
    Option("--tsa-root", metavar="PEM", help="Demand a time stamp from under these certificates."),
]
AsJson = Annotated[bool, Option("--json", help="Print the result as JSON.")]


def make_policy(
    keys: Sequence[str] | None,
    pins: Sequence[Path] | None,
    allow_exceptions: bool,
    tsa_root: Path | None,
    require: Sequence[str] | None = None,
) -> Policy:
    if not all(text.strip() for text in require or ()):
        raise InputError("--require is empty, and would match any adapter; give part of a name")
    return Policy(
        keys=frozenset(map(trusted_fingerprint, keys or ())),
        suites=tuple(SuitePins.from_document(read_document(path, "pins")) for path in pins or ()),
        require=tuple(require or ()),
        allow_exceptions=allow_exceptions,
        tsa_root=tsa_root,
    )


def check_page(page: Path, inputs: Iterable[Path | str | None]) -> None:
    """A page may replace an earlier page, but not a bundle or a key, nor join a bundle's folder."""
    for path in filter(None, inputs):
        if page.resolve().is_relative_to(Path(path).resolve()):
            raise InputError(f"{page}: writing there would change {path}; name another file")
    if page.is_file():
        with page.open("rb") as file:
            if file.read(64).startswith((b"PK\x03\x04", b"-----BEGIN", b"ssh-")):
                raise InputError(f"{page}: that is a bundle or a key; name another file")
