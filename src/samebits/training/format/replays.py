"""What a replay found, and the bundle in which `samebits run LOG` signs that."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from samebits.atomic import write_atomically
from samebits.evidence.format.archive import open_archive
from samebits.evidence.format.bundle import PUBLIC_KEY, REPLAYS, blob_member
from samebits.evidence.format.causes import Rejected
from samebits.evidence.format.documents import canonical, check_signed, parse_canonical
from samebits.evidence.signing.sign import sign_members, zip_members
from samebits.evidence.signing.timestamp import check_token
from samebits.evidence.verify.authenticity import authenticate
from samebits.plan import sha256_hex
from samebits.training.format.chain import Chain, read_chain

LONGEST_TEXT = 4096

# A zip's list of so few members, and its comment.
_LARGEST_END = 2**17


class Replayed(NamedTuple):
    """Of the steps from `first` to `last`, so many `agreed`. `fault` says why the next did not."""

    first: int
    last: int
    agreed: int
    device: str | None
    fault: str | None = None
    host: str = "here"

    @property
    def confirmed(self) -> range:
        return range(self.first, self.first + self.agreed)


@dataclass(frozen=True)
class Replays:
    """`signer` vouches for the stretches, and for the `remarks` on the log's graphs."""

    chain: Chain
    stretches: Sequence[Replayed]
    remarks: Sequence[str]
    signer: str
    time: str
    stamped: bool


def write_replays(
    path: Path,
    chain: bytes,
    stretches: Sequence[Replayed],
    remarks: Sequence[str],
    key: Ed25519PrivateKey,
    tsa_url: str | None = None,
) -> None:
    document = {
        "replaysVersion": 1,
        "chain": sha256_hex(chain),
        "remarks": [remark[:LONGEST_TEXT] for remark in remarks],
        "stretches": [stretch._asdict() for stretch in stretches],
    }
    check_signed(document, "log-replays", REPLAYS)
    members = {REPLAYS: canonical(document), blob_member(sha256_hex(chain)): chain}
    signed = sign_members(members, key, tsa_url=tsa_url)
    write_atomically(path, zip_members(signed), replace=False)


def holds_replays(path: Path) -> bool:
    """Any other bundle is told by a glance at its end. A pipe can be read only once."""
    if not path.is_file():
        return (path / REPLAYS).exists()
    try:
        with path.open("rb") as file:
            file.seek(max(path.stat().st_size - _LARGEST_END, 0))
            if REPLAYS.encode() not in file.read():
                return False
        with open_archive(path) as archive:
            return REPLAYS in archive.sizes
    except (Rejected, OSError):
        return False


def open_replays(path: Path, trusted: Collection[str], tsa_root: Path | None = None) -> Replays:
    with open_archive(path) as archive:
        authentic = authenticate(archive, trusted)
    stamp = check_token(authentic.token, authentic.envelope.signature, tsa_root)
    document = parse_canonical(authentic.members.get(REPLAYS, b"null"), REPLAYS)
    check_signed(document, "log-replays", REPLAYS, "replaysVersion")
    if authentic.members.keys() != {REPLAYS, PUBLIC_KEY, name := blob_member(document["chain"])}:
        raise Rejected("malformed", f"beside {REPLAYS} it must have the log's chain, and no more")
    chain = read_chain(authentic.members[name], None)
    stretches = [Replayed(**each) for each in document["stretches"]]
    if [range(x.first, x.last + 1) for x in stretches] != chain.stretches:
        raise Rejected("malformed", f"{REPLAYS} does not have each stretch of the log once")
    for x in stretches:
        left = x.last + 1 - x.first - x.agreed
        if left < 0 or bool(left) != bool(x.fault) or (x.agreed and not x.device):
            raise Rejected("malformed", f"{REPLAYS} contradicts itself from step {x.first}")
    time = stamp or authentic.statement.predicate["time"]
    signer = authentic.envelope.key_id
    return Replays(chain, stretches, document["remarks"], signer, time, bool(stamp))
