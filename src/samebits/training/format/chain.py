"""log.jsonl: a line for each step and a signed one for each checkpoint, each naming the last."""

import struct
from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from samebits.errors import InputError
from samebits.evidence.format.causes import Rejected, about
from samebits.evidence.format.documents import canonical, check_signed, parse_canonical, utc_now
from samebits.evidence.signing.envelope import Envelope, Statement
from samebits.evidence.signing.keys import fingerprint, parse_public_key, public_line
from samebits.plan import sha256_hex
from samebits.training.format.files import CHAIN, LARGEST_LINE
from samebits.version import VERSION

LOG_VERSION = 1
PREDICATE_TYPE = "urn:samebits:log:v1"

_SEAL = b'{"payload":'


class Step(NamedTuple):
    """The hashes of its graph and of its values from the host, its loss's bits, and its root."""

    graph: str
    host: tuple[str, ...]
    loss: str | None
    root: str

    def line(self, number: int, previous: str | None) -> bytes:
        return canonical({**self._asdict(), "step": number, "previous": previous})

    @property
    def loss_value(self) -> float | None:
        return None if self.loss is None else float_of(self.loss)


class Seal(NamedTuple):
    """A signature over the chain up to a checkpoint. `resume` is the trainer's own, and opaque."""

    step: int
    finished: bool
    device: str
    resume: str
    time: str = ""

    def line(self, previous: str, key: Ed25519PrivateKey) -> bytes:
        predicate = self._asdict() | {
            "logVersion": LOG_VERSION,
            "time": self.time or utc_now(),
            "tool": f"samebits/{VERSION}",
            "publicKey": public_line(key.public_key()).decode().strip(),
        }
        statement = Statement({"previous": previous}, PREDICATE_TYPE, predicate)
        return Envelope.sign(statement, key).to_bytes()


@dataclass(frozen=True)
class Chain:
    """All that is signed, which is its first `size` bytes. `head` is the hash of its last line."""

    steps: tuple[Step, ...] = field(repr=False)
    seals: tuple[Seal, ...] = field(repr=False)
    signer: str
    head: str
    size: int
    unsigned_lines: int

    @property
    def last(self) -> int:
        return len(self.steps) - 1

    @property
    def finished(self) -> bool:
        return self.seals[-1].finished and not self.unsigned_lines

    @property
    def checkpoints(self) -> list[int]:
        return sorted({seal.step for seal in self.seals})

    @property
    def stretches(self) -> list[range]:
        """The steps that lead from one checkpoint to the next. The first starts from nothing."""
        ends = [step + 1 for step in self.checkpoints[1:] or [0]]
        return [range(start, end) for start, end in pairwise([0, *ends])]


def float_of(bits: str) -> float:
    return float(struct.unpack(">f", bytes.fromhex(bits))[0])


def signed_size(data: bytes) -> int:
    """Where the last whole seal ends. A crash may leave anything after that."""
    start = data.rfind(b"\n" + _SEAL, 0, max(data.rfind(b"\n"), 0))
    return data.index(b"\n", start + 1) + 1 if start >= 0 else 0


def read_chain(data: bytes, trusted: Collection[str] | None) -> Chain:
    """With `trusted` None, any one key may have signed it. The last seal is checked first."""
    if not (size := signed_size(data)):
        raise Rejected("unreadable", f"UNFINISHED, and {CHAIN} has no signed checkpoint")
    signer = _opened(data[data.rindex(b"\n", 0, size - 1) + 1 : size - 1], trusted)[1]
    steps: list[Step] = []
    seals: list[Seal] = []
    head, start = None, 0
    while start < size:
        line = data[start : (end := data.index(b"\n", start))]
        with about(f"step {len(steps)}"):
            if steps and line.startswith(_SEAL):
                seal, _, previous = _opened(line, [signer])
                if seal.step != len(steps) - 1:
                    raise Rejected("changed-member", "it is missing, or out of its place")
                seals.append(seal)
            else:
                step, previous = _step(line, len(steps))
                steps.append(step)
        if previous != head:
            at = len(steps) - (1 if line.startswith(_SEAL) else 2)
            cause = "its line was changed after it was signed, or the link to it was"
            raise Rejected("changed-member", f"step {max(at, 0)}: {cause}")
        head, start = sha256_hex(line), end + 1
    if seals[0].step:
        raise Rejected("malformed", "step 0: it has no checkpoint")
    assert head
    unsigned = data.count(b"\n", size) + (not data.endswith(b"\n"))
    return Chain(tuple(steps), tuple(seals), signer, head, size, unsigned)


def _step(line: bytes, number: int) -> tuple[Step, str | None]:
    document = _document(line)
    check_signed(document, "log-step", "its line")
    if document["step"] != number:
        raise Rejected("changed-member", f"it is missing, and step {document['step']} is there")
    step = Step(document["graph"], tuple(document["host"]), document["loss"], document["root"])
    return step, document["previous"]


def _opened(line: bytes, trusted: Collection[str] | None) -> tuple[Seal, str, str | None]:
    """A seal, its signer, and the line that it names."""
    envelope = Envelope.from_document(_document(line), "a seal")
    try:
        claimed = parse_canonical(envelope.payload, "a seal")["predicate"]
        check_signed(claimed, "log-seal", "a seal", "logVersion")
        key = parse_public_key(claimed["publicKey"].encode(), "a seal")
    except (InputError, LookupError, TypeError) as error:
        raise Rejected("malformed", f"a seal of {CHAIN} names no key") from error
    signer = fingerprint(key)
    statement = envelope.open(key, [signer] if trusted is None else trusted, PREDICATE_TYPE)
    if list(statement.subjects) != ["previous"]:
        raise Rejected("malformed", "a seal must name the line before it, and nothing else")
    seal = Seal(*(statement.predicate[name] for name in Seal._fields))
    return seal, signer, statement.subjects["previous"]


def _document(line: bytes) -> Any:
    if len(line) > LARGEST_LINE:
        raise Rejected("over-limit", f"a line is past the limit of {LARGEST_LINE >> 20} MiB")
    return parse_canonical(line, f"a line of {CHAIN}")
