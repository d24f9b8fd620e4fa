"""RFC 3161 time stamps over an envelope's signature. The `timestamp` extra does the ASN.1."""

import hashlib
from pathlib import Path
from types import ModuleType

from samebits.errors import InputError
from samebits.evidence.format.causes import Rejected
from samebits.evidence.signing.der import with_sorted_sets
from samebits.evidence.signing.keys import plain_text

LARGEST_TOKEN = 2**16
TIMEOUT_SECONDS = 30


class TimestampError(InputError):
    """The time-stamp authority gave no usable token."""


def timestamp_library() -> ModuleType:
    """Raises `InputError` if the extra is missing, so that a run can say so before it starts."""
    try:
        import rfc3161_client
    except ImportError as error:
        cure = "install samebits with its `timestamp` extra"
        raise InputError(f"time stamps need the package rfc3161-client; {cure}") from error
    return rfc3161_client


def request_token(url: str, signature: bytes) -> bytes:
    """The authority's TimeStampResp. It is sent the signature's SHA-256 and nothing else."""
    from http.client import HTTPException
    from urllib.request import Request, urlopen

    library = timestamp_library()
    builder = library.TimestampRequestBuilder().hash_algorithm(library.HashAlgorithm.SHA256)
    query = builder.data(signature).build()
    try:
        if not url.startswith(("http://", "https://")):
            raise ValueError("its address must start with http:// or https://")
        request = Request(url, query.as_bytes(), {"Content-Type": "application/timestamp-query"})
        with urlopen(request, timeout=TIMEOUT_SECONDS) as response:
            token: bytes = response.read(LARGEST_TOKEN)
        reply = library.decode_timestamp_response(with_sorted_sets(token))
        if reply.status != library.PKIStatus.GRANTED:
            raise ValueError(f"it refused, with status {reply.status}")
        if reply.tst_info.nonce != query.nonce or not _names(token, signature):
            raise ValueError("it answered another request")
    except (OSError, ValueError, HTTPException) as error:
        raise TimestampError(f"the time-stamp authority {url} gave no token: {error}") from error
    return token


def check_token(token: bytes | None, signature: bytes, root: Path | None) -> str | None:
    """The time that an authority under `root` vouches for. With no root, no time is vouched for."""
    if token is not None and not _names(token, signature):
        raise Rejected("bad-timestamp", "the member timestamp.tsr is not over this signature")
    if root is None:
        return None
    from cryptography import x509

    library = timestamp_library()
    try:
        roots = x509.load_pem_x509_certificates(plain_text(root.read_bytes()))
    except ValueError as error:
        raise InputError(f"{root}: --tsa-root takes certificates in PEM form") from error
    if token is None:
        raise Rejected("bad-timestamp", "it has no time stamp to check against --tsa-root")
    try:
        reply = library.decode_timestamp_response(with_sorted_sets(token))
        library.VerifierBuilder(roots=roots).build().verify_message(reply, signature)
    except (ValueError, library.VerificationError, x509.InvalidVersion) as error:
        raise Rejected("bad-timestamp", f"its time stamp fails under {root}: {error}") from error
    return f"{reply.tst_info.gen_time:%Y-%m-%dT%H:%M:%SZ}"


def _names(token: bytes, signature: bytes) -> bool:
    """Whether the token holds the signature's hash as an OCTET STRING. It needs no library."""
    return b"\x04\x20" + hashlib.sha256(signature).digest() in token
