"""The options that say what a verifier trusts, which `verify` and `compare` share."""

import glob
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from typer import Option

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


def expanded(words: Iterable[str | Path] | None) -> tuple[str, ...]:
    """The files that each word's `*` and `?` match, since no shell of Windows expands them.

    A word that names a file, or matches none, stays as it is. Brackets are part of a name.
    """
    names: list[str] = []
    for word in map(str, words or ()):
        pattern = os.path.expanduser(word).replace("[", "[[]")  # noqa: PTH111
        matches = [] if os.path.lexists(word) else glob.glob(pattern)  # noqa: PTH207
        names += sorted(matches) or [word]
    return tuple(names)
