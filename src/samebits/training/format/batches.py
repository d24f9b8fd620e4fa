"""batches.bin: each distinct value from the host, in the order of first use, and nothing else.

The chain and the graphs fix where each one is, so the file needs no index that could lie.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from samebits.evidence.format.causes import Rejected
from samebits.plan import sha256_hex
from samebits.training.format.files import BATCHES, opened
from samebits.training.format.graphs import Wiring


class Stored(NamedTuple):
    """Where a value is: at an `offset` of the file, or under a `name` in step 0's checkpoint."""

    sha256: str
    size: int
    offset: int = 0
    name: str | None = None


class Index:
    def __init__(self) -> None:
        self.size = 0
        self._places: dict[tuple[str, int], Stored] = {}

    def places(self, step: int, wiring: Wiring, digests: tuple[str, ...]) -> Iterator[Stored]:
        """Those of a step's values. One that is new is given the next bytes of the file."""
        sources = () if step else wiring.sources.items()
        names = {source.which: name for name, source in sources if source.kind == "host"}
        for at, (sha256, form) in enumerate(zip(digests, wiring.host, strict=True)):
            key = sha256, form.nbytes
            if at in names:
                yield Stored(*key, name=names[at])
                continue
            if key not in self._places:
                self._places[key] = Stored(*key, self.size)
                self.size += form.nbytes
            yield self._places[key]


def read_value(folder: Path, place: Stored, number: int) -> bytes:
    with opened(folder, BATCHES) as file:
        if file.seek(0, 2) < place.offset + place.size:
            raise Rejected("changed-member", f"{BATCHES} ends before its host value {number}")
        file.seek(place.offset)
        return checked(file.read(place.size), place, number)


def checked(data: bytes, place: Stored, number: int) -> bytes:
    if sha256_hex(data) != place.sha256:
        raise Rejected("changed-member", f"its host value {number} was changed after it was signed")
    return data
