"""Ed25519 keys in OpenSSH or PEM files, and the fingerprints that name them."""

import base64
import codecs
import contextlib
import hashlib
import os
import re
from pathlib import Path
from typing import NamedTuple

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from samebits.atomic import write_atomically
from samebits.errors import InputError
from samebits.terminal import progress

_MAKE_ONE = "make one with `ssh-keygen -t ed25519 -N '' -f FILE`"
_LARGEST_KEY_FILE = 2**16
_PRIME = 2**255 - 19

SMALL_ORDER = "is of small order, so anyone can sign with it"


class TrustedKey(NamedTuple):
    """`name` is the verifier's own file of the key, with its comment. No signer's text is in it."""

    fingerprint: str
    name: str | None


def public_line(key: Ed25519PublicKey) -> bytes:
    """The key as an OpenSSH .pub file with no comment."""
    line = key.public_bytes(serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH)
    return line + b"\n"


def fingerprint(key: Ed25519PublicKey) -> str:
    """What `ssh-keygen -l` prints for the key."""
    digest = hashlib.sha256(base64.b64decode(public_line(key).split()[1])).digest()
    return "SHA256:" + base64.b64encode(digest).decode().rstrip("=")


def has_small_order(key: Ed25519PublicKey) -> bool:
    """Whether the key is one of the eight points that need no secret. RFC 8032 lets them verify.

    Their y is 1 or -1 (orders 1 and 2), 0 (order 4), or a root of d y^4 + 2 y^2 - 1 (order 8),
    where d = -121665 / 121666. Going by y alone, modulo the prime, covers every encoding.
    """
    y = int.from_bytes(key.public_bytes_raw(), "little") % 2**255
    return y * (y**2 - 1) * (121666 * (2 * y**2 - 1) - 121665 * y**4) % _PRIME == 0


def trusted_key(key: str | Path) -> TrustedKey:
    """What `--key` names: a `SHA256:` fingerprint, a public key's OpenSSH line, or its file."""
    if key == "":
        raise InputError("--key is empty; give a public key's file, or its fingerprint")
    if str(key).startswith("SHA256:"):
        if not re.fullmatch("SHA256:[A-Za-z0-9+/]{43}=?", str(key)):
            raise InputError(f"{key}: a fingerprint is SHA256: and then 43 characters of base64")
        return TrustedKey(str(key).rstrip("="), None)
    is_pasted = str(key).startswith("ssh-ed25519 AAAA")
    data = plain_text(os.fsencode(key)) if is_pasted else _read(Path(key))
    if len(re.findall(rb"^(?:ssh-|ecdsa-|-----BEGIN)", data, re.MULTILINE)) > 1:
        raise InputError(f"{key}: it holds more than one key; give --key once for each")
    if has_small_order(public := parse_public_key(data, key)):
        raise InputError(f"{key}: this key {SMALL_ORDER}")
    if is_pasted:
        return TrustedKey(fingerprint(public), None)
    comment = re.match(r"ssh-\S+[ \t]+\S+[ \t]+(\S.*)", data.decode())
    return TrustedKey(fingerprint(public), f"{key} ({comment[1]})" if comment else str(key))


def trusted_fingerprint(key: str | Path) -> str:
    return trusted_key(key).fingerprint


def parse_public_key(data: bytes, name: object) -> Ed25519PublicKey:
    if b"PRIVATE KEY-----" in data:
        raise InputError(f"{name}: this is a private key; give the public one, or its fingerprint")
    pem = b"-----BEGIN" in data
    load = serialization.load_pem_public_key if pem else serialization.load_ssh_public_key
    try:
        key = load(data)
    except (ValueError, UnsupportedAlgorithm) as error:
        raise InputError(f"{name}: not a public key in OpenSSH or PEM form") from error
    if not isinstance(key, Ed25519PublicKey):
        raise InputError(f"{name}: not an ed25519 key, which is the only kind that signs evidence")
    return key


def load_private_key(path: Path) -> Ed25519PrivateKey:
    data = _read(path)
    if data.startswith((b"ssh-", b"-----BEGIN PUBLIC")):
        raise InputError(f"{path}: not a private key but a public one, which cannot sign")
    ssh = b"BEGIN OPENSSH" in data
    load = serialization.load_ssh_private_key if ssh else serialization.load_pem_private_key
    try:
        key = load(data, None)
    except TypeError as error:
        cure = "sign with a key that has no passphrase"
        raise InputError(f"{path}: the key is encrypted; {cure}, or {_MAKE_ONE}") from error
    except (ValueError, UnsupportedAlgorithm) as error:
        cause = "not a private key in OpenSSH or PEM form"
        raise InputError(f"{path}: {cause}; {_MAKE_ONE}") from error
    if not isinstance(key, Ed25519PrivateKey):
        raise InputError(f"{path}: not an ed25519 key; {_MAKE_ONE}")
    return key


def default_key_path() -> Path:
    """One place on every system, unless release 0.1.0 left a key in Windows's %APPDATA%."""
    name = Path("samebits", "key")
    if folder := os.environ.get("XDG_CONFIG_HOME"):
        return folder / name
    if (folder := os.environ.get("APPDATA")) and (folder / name).exists():
        return folder / name
    return Path.home() / ".config" / name


def signing_key(path: Path | None) -> Ed25519PrivateKey:
    """The key at `path`, or else the user's own, which is made on first use with key.pub beside."""
    if path:
        return load_private_key(path)
    path = default_key_path()
    if not path.exists():
        data = Ed25519PrivateKey.generate().private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.OpenSSH,
            serialization.NoEncryption(),
        )
        with contextlib.suppress(FileExistsError):  # Another first run was sooner: use its key.
            write_atomically(path, data, replace=False, mode=0o600)
            progress(f"made the signing key {path}; hand verifiers {path}.pub")
    key = load_private_key(path)
    if not (public := path.with_suffix(".pub")).exists():
        write_atomically(public, public_line(key.public_key()))
    return key


def own_key(path: Path | None) -> TrustedKey:
    """The public half of `signing_key(path)`. Its name is never the private file's.

    A reader would take the file that a verdict names for the one to hand to verifiers.
    """
    signer = fingerprint(signing_key(path).public_key())
    with contextlib.suppress(InputError):
        if (beside := trusted_key(f"{path or default_key_path()}.pub")).fingerprint == signer:
            return beside
    return TrustedKey(signer, None)


def _read(path: Path) -> bytes:
    try:
        with path.expanduser().open("rb") as file:
            return plain_text(file.read(_LARGEST_KEY_FILE))
    except OSError as error:
        raise InputError(f"{path}: cannot read the key: {error.strerror}") from error


def plain_text(data: bytes) -> bytes:
    """A file of keys or certificates as UTF-8 with LF. Windows PowerShell's `>` writes UTF-16."""
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = data.decode("utf-16" if wide else "utf-8-sig", errors="replace")
    return "\n".join(text.strip().splitlines()).encode() + b"\n"
