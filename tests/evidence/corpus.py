"""Good and bad bundles, with the verdict on each. Both verifiers are held to every one.

A verifier must be given `EDITIONS` as its built-in pins.
"""

import base64
import hashlib
import io
import json
import struct
import warnings
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from types import SimpleNamespace

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from samebits.evidence.format.archive import LARGEST_BUNDLE, LARGEST_TEXT, MOST_MEMBERS
from samebits.evidence.format.bundle import PREDICATE_TYPE, blob_member, plan_member, wgsl_member
from samebits.evidence.format.deviations import Excuse
from samebits.evidence.format.documents import canonical
from samebits.evidence.format.oracles import OracleRecord
from samebits.evidence.format.records import Probe
from samebits.evidence.signing.envelope import Envelope, Statement, signed_bytes
from samebits.evidence.signing.keys import fingerprint, public_line
from samebits.evidence.signing.sign import sign_members, zip_members
from samebits.evidence.verify.verification import Policy
from samebits.plan import SENTINEL, sha256_hex
from tests.evidence.runs import (
    BUILT_IN,
    CPU,
    EDITIONS,
    GPU,
    IMPORTED,
    INPUT,
    KEY,
    OTHER_KEY,
    OTHER_SIGNER,
    SIGNER,
    SOFT,
    TIME,
    USER,
    WRONG,
    Case,
    Run,
    ended,
    gave,
    pins_of,
    site,
    times,
    words,
)


@dataclass(frozen=True)
class Sample:
    """`codes` are those of all its causes, and `says` is part of some cause's message.

    The rest is the verifier's policy: trusted fingerprints, `--require`, `--allow-exceptions`, and
    the `SuitePins` of `--pins`.
    """

    build: Callable[[], bytes]
    exit_code: int
    codes: frozenset[str]
    says: str = ""
    keys: tuple[str, ...] = (SIGNER,)
    require: tuple[str, ...] = ()
    allow_exceptions: bool = False
    pins: tuple = ()

    @property
    def policy(self):
        keys, allow = frozenset(self.keys), self.allow_exceptions
        return Policy(keys, self.pins, self.require, allow, editions=EDITIONS)


def good(build, **policy):
    return Sample(build, 0, frozenset(), **policy)


def refused(build, code, says, **policy):
    return Sample(build, 1, frozenset([code]), says, **policy)


def unreadable(build, code, says):
    return Sample(build, 2, frozenset([code]), says)


def not_shown(build, codes, says, **policy):
    return Sample(build, 3, frozenset(codes.split()), says, **policy)


# Ways to spoil a bundle. A change takes a member's bytes and gives new ones; None removes it.

RUN = Run()
DOUBLE = BUILT_IN["double"]
PLAN, WGSL = plan_member(DOUBLE.plan.sha256), wgsl_member(DOUBLE.plan.modules[0].sha256)
BLOB = blob_member(sha256_hex(INPUT))


def _changed(members, name, change):
    others = {other: data for other, data in members.items() if other != name}
    return others | {name: change(members.get(name, b""))} if change else others


def after_signing(name, change):
    return lambda: zip_members(_changed(RUN.signed(), name, change))


def before_signing(name, change, run=RUN):
    return lambda: zip_members(sign_members(_changed(run.members(), name, change), KEY, time=TIME))


def edited(edit):
    """The change that applies `edit` to a member's JSON, and leaves it canonical."""

    def change(data):
        edit(document := json.loads(data))
        return canonical(document)

    return change


def manifest(edit, run=RUN):
    return before_signing("manifest.json", edited(edit), run)


def record(kernel, where, run=RUN, **fields):
    """A correctly signed bundle in which one record has these fields."""
    return manifest(lambda document: _find(document, kernel, where).update(fields), run)


def _find(document, kernel, where):
    wanted = kernel, where.adapter.device
    return next(r for r in document["records"] if (r["kernel"], r["adapter"]["device"]) == wanted)


def respelt(old, new):
    return before_signing("manifest.json", lambda data: data.replace(old, new, 1))


def signature(**fields):
    return after_signing("envelope.json", edited(lambda e: e["signatures"][0].update(fields)))


def statement(change, *, sign=True):
    """A bundle whose statement is changed, and then signed again or not."""

    def change_envelope(data):
        old = Envelope.from_document(json.loads(data), "envelope")
        new = replace(old, payload=change(old.payload))
        return replace(new, signature=KEY.sign(signed_bytes(new.payload))) if sign else new

    return after_signing("envelope.json", lambda data: change_envelope(data).to_bytes())


def zipped(entries, method=zipfile.ZIP_DEFLATED, stream=io.BytesIO):
    with zipfile.ZipFile(file := stream(), "w", method) as archive, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # It warns of a duplicate name.
        for name, data in entries:
            archive.writestr(name, data)
    return file.getvalue()


class _Pipe(io.BytesIO):
    """A zip that is written to a pipe has each member's sizes after its data."""

    def seek(self, *_):
        raise OSError("a pipe cannot seek")


def with_entries(*entries, first=False):
    def build():
        own = list(RUN.signed().items())
        return zipped([*entries, *own] if first else [*own, *entries])

    return build


def directory_says(name, offset, layout, value):
    """A bundle in which one field of a member's entry in the zip's directory is replaced."""

    def build():
        data = bytearray(RUN.zip())
        struct.pack_into(layout, data, data.rindex(name.encode()) - 46 + offset, value)
        return bytes(data)

    return build


def packed_as(name, method, packed, *, own_header=None):
    """A bundle whose headers give one member's true size and CRC, over other packed bytes.

    `own_header` is a method that the member's own header gives, unlike the directory.
    """

    def build():
        members = RUN.signed()
        true = members.get(name, b"")
        data = bytearray(zipped((members | {name: packed(true)}).items(), zipfile.ZIP_STORED))
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            local = archive.getinfo(name).header_offset
        listed = data.rindex(name.encode()) - 46 + 2
        for at, stated in (local, own_header or method), (listed, method):
            struct.pack_into("<H", data, at + 8, stated)
            struct.pack_into("<I", data, at + 14, zlib.crc32(true))
            struct.pack_into("<I", data, at + 22, len(true))
        return bytes(data)

    return build


def _deflated(data):
    return zlib.compress(data, wbits=-zlib.MAX_WBITS)


def _unended(data):
    stream = zlib.compressobj(wbits=-zlib.MAX_WBITS)
    return stream.compress(data) + stream.flush(zlib.Z_SYNC_FLUSH)


def _unlisted_member():
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, data in [*RUN.signed().items(), ("hidden.txt", b"not in the directory")]:
            archive.writestr(name, data)
        archive.filelist.pop()
    return file.getvalue()


def _flipped_bit():
    data = bytearray(zipped(RUN.signed().items(), zipfile.ZIP_STORED))
    data[data.index(b'"records"') + 1] ^= 1
    return bytes(data)


def _forged_key_id():
    """A stranger signs, and names the trusted key as the signature's."""
    forged = edited(lambda envelope: envelope["signatures"][0].update(keyid=SIGNER))
    return zip_members(_changed(Run(key=OTHER_KEY).signed(), "envelope.json", forged))


def encoded(encode):
    """A bundle whose envelope is spelt by another base64 encoder."""

    def edit(envelope):
        for holder, key in (envelope, "payload"), (envelope["signatures"][0], "sig"):
            holder[key] = encode(base64.b64decode(holder[key])).decode()

    def build():
        """It tries times of signing until the signature has both of the symbols that differ."""
        for second in range(60):
            members = Run(time=f"2026-01-02T03:04:{second:02}Z").signed()
            if {"+", "/"} <= set(json.loads(members["envelope.json"])["signatures"][0]["sig"]):
                return zip_members(_changed(members, "envelope.json", edited(edit)))
        raise AssertionError("no signature tells the alphabets apart")

    return build


def _spare_bit_set(data):
    text = base64.b64encode(data)
    return text[:-3] + bytes([text[-3] + 1]) + b"==" if text.endswith(b"==") else text


# The y of each point of small order, and the two that also fit in 255 bits with the prime added.
_PRIME, _EIGHTH = 2**255 - 19, 0x05FC536D880238B13933C6D305ACDFD5F098EFF289F4C345B027B2C28F95E826
SMALL_KEYS = [
    Ed25519PublicKey.from_public_bytes((y | sign << 255).to_bytes(32, "little"))
    for y in (1, _PRIME - 1, 0, _EIGHTH, _PRIME - _EIGHTH, _PRIME, _PRIME + 1)
    for sign in (0, 1)
]


def _with_small_key(public):
    """R is the neutral point and S is 0. Under the first of the keys, that signs every message."""
    key = SimpleNamespace(public_key=lambda: public, sign=lambda _: b"\1" + bytes(63))
    return refused(Run(key=key).zip, "bad-signature", "small order", keys=(fingerprint(public),))


def _manifest_not_a_subject():
    members = RUN.signed()
    subjects = {n: sha256_hex(members[n]) for n in members.keys() - {"envelope.json"}}
    del subjects["manifest.json"]
    predicate = {"time": TIME, "tool": "samebits"}
    envelope = Envelope.sign(Statement(subjects, PREDICATE_TYPE, predicate), KEY)
    return zip_members(members | {"envelope.json": envelope.to_bytes()})


def _with_token():
    """Without a root, a verifier sees only that the token holds the signature's hash."""
    members = RUN.signed()
    envelope = Envelope.from_document(json.loads(members["envelope.json"]), "envelope")
    token = b"\x04\x20" + hashlib.sha256(envelope.signature).digest()
    return zip_members(members | {"timestamp.tsr": token})


def _user_plan(edit):
    """A bundle of the user's suite, whose plan is edited and pinned again."""

    def build():
        members, old = OWN.members(), USER["mine:eleven"].plan.sha256
        plan = edited(edit)(members.pop(plan_member(old)))
        new = sha256_hex(plan)
        members = {n: data.replace(old.encode(), new.encode()) for n, data in members.items()}
        return zip_members(sign_members(members | {plan_member(new): plan}, KEY, time=TIME))

    return build


def happens(kernel, where, event, **run):
    return Run(events={(kernel, where): event}, **run)


def built_in(**cases):
    """A run whose built-in suite has these cases in place of ours."""
    return Run(suites={None: {k: v for k, v in (BUILT_IN | cases).items() if v}})


def excused(where=GPU, kernel="double", observed=WRONG, expected=DOUBLE.data, **run):
    """The GPU gets `double` wrong, and the arguments say what was declared."""
    mismatch = where.adapter.key, kernel, sha256_hex(observed), sha256_hex(expected)
    exceptions = {mismatch: Excuse("a known driver bug", "https://example.org/bug")}
    return happens("double", GPU, gave(WRONG), exceptions=exceptions, **run)


def oracle(expected="a" * 64, output="a" * 64, engaged=True):
    names = "net.onnx", "node", "family", "os", "compiler", "provider", "fp32"
    oracles = [OracleRecord(*names, "1" * 64, "2" * 64, expected, output, engaged)]
    return Run(extras={"oracles": oracles})


def user(case):
    return Run(suites={"mine": {"mine:eleven": case}})


OWN = Run(suites={"mine": USER})
OWN_PINS = (pins_of("mine", USER),)
SELF_PINNED = {"mine": {"mine:eleven": replace(USER["mine:eleven"], pinned_by=GPU.adapter.key)}}
DIVERGED = happens("double", GPU, gave(WRONG))
SKIP = ended(skipped="it is past a limit")
UNWRITTEN = words(*[SENTINEL] * 4)
PROBE = Probe(4096, True, False, True, True, {"exp": 2}, {"registers": 0, "storage": 1365})
PROBED = Run(extras={"probes": {GPU: PROBE}})
MARKUP = "<script>alert(1)</script>\x1b[2J"
HOSTILE = Run(
    sites=(site(MARKUP, "hardware", host=MARKUP, driver=MARKUP), SOFT),
    suites={MARKUP: {f"{MARKUP}:{MARKUP}": DOUBLE}},
)
# UTF-16 puts the second of these first, and UTF-8 the first.
ASTRAL = Run(sites=(site("\uffee", "software"), site("\U0001f600", "software")))

GOOD = {
    "good": good(RUN.zip),
    "software only": good(Run(sites=(SOFT, CPU)).zip),
    "one of two keys": good(RUN.zip, keys=(OTHER_SIGNER, SIGNER)),
    "required adapter": good(RUN.zip, require=("test gpu",)),
    "skip on one adapter": good(happens("double", SOFT, SKIP).zip),
    "divergent control": good(happens("drift", GPU, gave(WRONG)).zip),
    "control differs run to run": good(happens("drift", GPU, gave(again=WRONG)).zip),
    "allowed exception": good(excused().zip, allow_exceptions=True),
    "with an import": good(Run(sites=(SOFT, IMPORTED)).zip),
    "with a probe": good(PROBED.zip),
    "with an oracle": good(oracle().zip),
    "with no oracle for the family": good(oracle(expected=None).zip),
    "with an unchecked time stamp": good(_with_token),
    "one adapter on two hosts": good(Run(sites=(GPU, replace(GPU, host="other"))).zip),
    "user's suite": good(OWN.zip),
    "user's suite, with --pins": good(OWN.zip, pins=OWN_PINS),
    "both suites": good(Run(suites={None: BUILT_IN, "mine": USER}).zip),
    "pin confirmed by another adapter": good(Run(suites=SELF_PINNED).zip),
    "withheld input": good(replace(OWN, extras={"withhold": {sha256_hex(words(4, 3, 2, 1))}}).zip),
    "markup in names": good(HOSTILE.zip),
    "names beyond the basic plane": good(ASTRAL.zip),
    "URL-safe base64": good(encoded(base64.urlsafe_b64encode)),
    "base64 with no padding": good(encoded(lambda d: base64.urlsafe_b64encode(d).rstrip(b"="))),
    "fractional duration": good(record("double", GPU, durationMs=0.5)),
    "zipped again, stored": good(lambda: zipped(RUN.signed().items(), zipfile.ZIP_STORED)),
    "zipped again, with folders": good(with_entries(("blobs/", b""), ("plans/", b""))),
    "zipped again, by another packer": good(packed_as(PLAN, zipfile.ZIP_DEFLATED, _deflated)),
    "zipped again, through a pipe": good(lambda: zipped(RUN.signed().items(), stream=_Pipe)),
}

_PACKINGS = {
    "stored past its size": packed_as(PLAN, zipfile.ZIP_STORED, lambda data: data + b"more"),
    "inflates past its size": packed_as(PLAN, zipfile.ZIP_DEFLATED, lambda d: _deflated(d + b"!")),
    "bytes after a stream": packed_as(PLAN, zipfile.ZIP_DEFLATED, lambda d: _deflated(d) + b"!"),
    "stream with no end": packed_as(PLAN, zipfile.ZIP_DEFLATED, _unended),
    "two methods": packed_as(PLAN, zipfile.ZIP_STORED, bytes, own_header=zipfile.ZIP_DEFLATED),
}

BAD_ZIPS = {
    **{name: refused(build, "changed-member", PLAN) for name, build in _PACKINGS.items()},
    "bytes in a folder's entry": refused(
        packed_as("blobs/", zipfile.ZIP_STORED, lambda _: b"hidden"), "added-member", "blobs/"
    ),
    "empty file": unreadable(lambda: b"", "unreadable", "not a zip"),
    "truncated by half": unreadable(lambda: (z := RUN.zip())[: len(z) // 2], "unreadable", "trunc"),
    "truncated by a byte": unreadable(lambda: RUN.zip()[:-1], "unreadable", "truncated"),
    "bytes before the zip": refused(lambda: b"junk" + RUN.zip(), "malformed", "bytes before"),
    "bytes after the zip": refused(lambda: RUN.zip() + b"junk", "malformed", "last record"),
    "member not in the directory": refused(_unlisted_member, "malformed", "in none"),
    "members overlap": refused(directory_says(PLAN, 42, "<I", 0), "malformed", "overlap"),
    "encrypted member": refused(directory_says(PLAN, 8, "<H", 1), "malformed", "not a plain"),
    "bzip2 member": refused(directory_says(PLAN, 10, "<H", 12), "malformed", "not a plain"),
    "symbolic link": refused(directory_says(PLAN, 40, "<H", 0o120777), "malformed", "not a plain"),
    "flipped bit": refused(_flipped_bit, "changed-member", "manifest.json"),
    "understated size": refused(directory_says(PLAN, 24, "<I", 8), "changed-member", PLAN),
    "overstated size": refused(directory_says(PLAN, 24, "<I", 9999), "changed-member", PLAN),
    "too many members": refused(
        lambda: zipped(((str(n), b"") for n in range(MOST_MEMBERS + 1)), zipfile.ZIP_STORED),
        "over-limit",
        "10000 members",
    ),
    "too large": refused(directory_says(BLOB, 24, "<I", LARGEST_BUNDLE), "over-limit", "512 MiB"),
    "too much text": refused(directory_says(PLAN, 24, "<I", LARGEST_TEXT), "over-limit", "32 MiB"),
    "large envelope": refused(
        after_signing("envelope.json", lambda _: bytes(2**22 + 1)), "over-limit", "envelope.json"
    ),
    "duplicate after": refused(
        with_entries(("manifest.json", b"{}")), "duplicate-member", "manifest.json is duplicated"
    ),
    "duplicate before": refused(
        with_entries(("manifest.json", b"{}"), first=True), "duplicate-member", "manifest.json"
    ),
}

_MEMBERS = {"manifest": "manifest.json", "pins": "pins.json", "exceptions": "exceptions.json"}
_MEMBERS |= {"key": "key.pub", "plan": PLAN, "module": WGSL, "blob": BLOB}

ALTERED = {
    **{
        f"changed {kind}": refused(after_signing(name, lambda d: d + b" "), "changed-member", name)
        for kind, name in _MEMBERS.items()
    },
    **{
        f"missing {kind}": refused(after_signing(name, None), "missing-member", name)
        for kind, name in (_MEMBERS | {"envelope": "envelope.json"}).items()
    },
    "zipped with its folder": refused(
        lambda: zipped([(f"evidence/{name}", data) for name, data in RUN.signed().items()]),
        "missing-member",
        "at the top",
    ),
    "added file": refused(with_entries(("report.html", b"ok")), "added-member", "report.html"),
    "added blob": refused(with_entries((blob_member(sha256_hex(b"")), b"")), "added-member", "e3"),
    "added path outside": refused(with_entries(("../evil", b"")), "added-member", "../evil"),
    "added folder": refused(with_entries(("more/", b"")), "added-member", "more/"),
    "added folder with data": refused(with_entries(("blobs/", b"x")), "added-member", "blobs/"),
    "manifest not a subject": refused(_manifest_not_a_subject, "added-member", "manifest.json"),
    "another bundle's time stamp": refused(
        with_entries(("timestamp.tsr", b"\x04\x20" + bytes(32))), "bad-timestamp", "timestamp.tsr"
    ),
}

UNTRUSTED = {
    "no key": refused(RUN.zip, "no-key", SIGNER, keys=()),
    "another key is trusted": refused(RUN.zip, "other-key", SIGNER, keys=(OTHER_SIGNER,)),
    "signed by another key": refused(Run(key=OTHER_KEY).zip, "other-key", OTHER_SIGNER),
    "forged key id": refused(_forged_key_id, "changed-member", "key.pub"),
    "swapped key": refused(
        after_signing("key.pub", lambda _: public_line(OTHER_KEY.public_key())),
        "changed-member",
        "key.pub",
    ),
    "wrong key id": refused(signature(keyid=OTHER_SIGNER), "bad-signature", "keyid"),
    "wrong signature": refused(
        signature(sig=base64.b64encode(KEY.sign(b"")).decode()), "bad-signature", SIGNER
    ),
    "empty signature": refused(signature(sig=""), "bad-signature", SIGNER),
    "signature not in base64": refused(signature(sig="!"), "malformed", "base64"),
    **{
        f"base64 {name}": refused(encoded(encode), "malformed", "base64")
        for name, encode in {
            "of two alphabets": lambda data: base64.b64encode(data, b"-/"),
            "with a spare bit set": _spare_bit_set,
            "with more padding": lambda data: base64.b64encode(data) + b"=",
            "in lines": base64.encodebytes,
        }.items()
    },
    **{f"key {n} of small order": _with_small_key(key) for n, key in enumerate(SMALL_KEYS)},
    "no signature": refused(
        after_signing("envelope.json", edited(lambda e: e.update(signatures=[]))),
        "malformed",
        "signatures",
    ),
    "another payload type": refused(
        after_signing("envelope.json", edited(lambda e: e.update(payloadType="text/plain"))),
        "malformed",
        "payloadType",
    ),
    "backdated": refused(
        statement(lambda p: p.replace(b"2026-", b"2020-"), sign=False), "bad-signature", SIGNER
    ),
    "another kind of statement": refused(
        statement(edited(lambda s: s.update(predicateType="urn:other"))), "malformed", "urn:other"
    ),
    "subject named twice": refused(
        statement(edited(lambda s: s["subject"].append(s["subject"][0]))), "malformed", "twice"
    ),
    "time that is no time": refused(
        statement(edited(lambda s: s["predicate"].update(time="today"))), "malformed", "time"
    ),
}

_SPELLINGS = {
    "spaces": respelt(b":", b": "),
    "final line end": before_signing("manifest.json", lambda data: data + b"\n"),
    "byte order mark": before_signing("manifest.json", lambda data: b"\xef\xbb\xbf" + data),
    "repeated key": respelt(b'"outcome":"pass"', b'"outcome":"fail","outcome":"pass"'),
    "keys out of order": respelt(b'"count":4,"flags":0', b'"flags":0,"count":4'),
    "needless escape": respelt(b'"pass"', b'"\\u0070ass"'),
    "needless fraction": respelt(b'"count":4', b'"count":4.0'),
    "minus zero": respelt(b'"flags":0', b'"flags":-0'),
    "NaN": respelt(b'"durationMs":0', b'"durationMs":NaN'),
    "huge integer": respelt(b'"durationMs":0', b'"durationMs":9007199254740992'),
    "lone surrogate": respelt(b'"node"', b'"\\ud800"'),
    "not UTF-8": respelt(b'"node"', b'"\xff"'),
    "records out of order": manifest(lambda m: m["records"].reverse()),
    "record twice": manifest(lambda m: m["records"].insert(0, m["records"][0])),
}

MALFORMED = {
    **{name: refused(b, "not-canonical", "manifest.json") for name, b in _SPELLINGS.items()},
    "pins not canonical": refused(
        before_signing("pins.json", lambda data: data + b"\n"), "not-canonical", "pins.json"
    ),
    "envelope not canonical": refused(
        after_signing("envelope.json", lambda data: data + b"\n"), "not-canonical", "envelope.json"
    ),
    "statement not canonical": refused(statement(lambda p: p + b" "), "not-canonical", "statement"),
    "unknown outcome": refused(record("double", GPU, outcome="fine"), "malformed", "outcome"),
    "unknown field": refused(record("double", GPU, trusted=True), "malformed", "trusted"),
    "hash with a line end": refused(
        record("double", GPU, wgslSha256="a" * 64 + "\n"), "malformed", "wgslSha256"
    ),
    "newer manifest": unreadable(
        manifest(lambda m: m.update(schemaVersion=2)), "newer-version", "upgrade"
    ),
    "signed stray member": refused(before_signing("../evil", bytes), "malformed", "../evil"),
    "signed module under another's hash": refused(
        before_signing(WGSL, lambda data: data.replace(b"2u", b"3u")), "malformed", WGSL
    ),
    **{
        f"{kind} never signed": refused(before_signing(name, None), "missing-member", name)
        for kind, name in _MEMBERS.items()
        if kind != "key"
    },
    "suite twice": refused(
        before_signing("pins.json", edited(lambda p: p["suites"].extend(p["suites"]))),
        "malformed",
        "twice",
    ),
    "plan reads outside its buffer": refused(
        _user_plan(lambda plan: plan["outputs"][0].update(offset=4)), "malformed", "inside"
    ),
    "plan with no dispatch": refused(
        _user_plan(lambda plan: plan.update(dispatches=[])), "malformed", "dispatches"
    ),
    "input of another size": refused(
        _user_plan(lambda plan: plan["buffers"][0].update(size=32)), "malformed", "its size"
    ),
}


def lie(build, says, codes="contradiction fail", **policy):
    return not_shown(build, codes, says, **policy)


def _claims_pass(kernel, event):
    return record(kernel, GPU, happens(kernel, GPU, event), outcome="pass", reason=None)


def _false_part(kernel):
    return manifest(lambda m: _find(m, kernel, GPU)["outputs"][0].update(sha256="0" * 64))


CONTRADICTED = {
    "pass with a wrong hash": lie(_claims_pass("double", gave(WRONG)), "differs from the pin"),
    "pass with a wrong count": lie(_claims_pass("double", gave(count=3)), "count is 3"),
    "pass with wrong flags": lie(_claims_pass("double", gave(flags=1)), "flags are 1"),
    "pass with no output": lie(_claims_pass("double", SKIP), "no output"),
    "pass with a wrong second hash": lie(record("double", GPU, rerunSha256="0" * 64), "differs"),
    "pass with compile errors": lie(
        record("double", GPU, compileErrors=["no"]), "in spite", "contradiction fail compile-error"
    ),
    "pass of a control": lie(record("drift", GPU, outcome="pass"), "observed", "contradiction"),
    "pass against its own pin": lie(
        record("mine:eleven", GPU, Run(suites=SELF_PINNED), outcome="pass", reason=None),
        "gave the pin",
        "contradiction",
    ),
    "fail with the right hash": lie(
        record("double", GPU, outcome="fail", reason="?"), "make it pass", "contradiction"
    ),
    "skip that hides a wrong hash": lie(record("double", GPU, DIVERGED, outcome="skip"), "skip"),
    "skip with no reason": lie(record("wide", SOFT, reason=None), "no reason"),
    "exception never declared": lie(
        record("double", GPU, DIVERGED, outcome="exception"), "exception", allow_exceptions=True
    ),
    "failure called a control": lie(
        record("double", GPU, DIVERGED, contract="control", outcome="observed"), "contract"
    ),
    "record of another plan": lie(record("double", GPU, planSha256="0" * 64), "planSha256"),
    "record of other WGSL": lie(record("double", GPU, wgslSha256="0" * 64), "wgslSha256"),
    "record of another size": lie(record("double", GPU, outputBytes=4), "outputBytes"),
    "record of another dispatch": lie(
        record("double", GPU, dispatch={"workgroups": [2, 1, 1], "workgroupSize": [4, 1, 1]}),
        "workgroups",
    ),
    "false hash of the only output": lie(_false_part("double"), "do not go with"),
    "false hash of one output": lie(_false_part("triple"), "do not go with"),
    "adapter of two substrates": lie(record("double", SOFT, substrate="hardware"), "otherwise"),
    "record of no case": lie(
        manifest(lambda m: m["records"].append(_find(m, "double", GPU) | {"kernel": "zero"})),
        "no suite",
    ),
    "false classification": lie(
        manifest(lambda m: m["controls"].update(drift="divergent")), "agreeing", "contradiction"
    ),
    "false oracle outcome": lie(
        manifest(lambda m: m["oracles"][0].update(outcome="pass"), oracle(output="b" * 64)), "net"
    ),
    "probe of no adapter": lie(
        manifest(lambda m: m["probes"][0].update(host="nowhere"), PROBED), "probe", "contradiction"
    ),
}


def foreign(run, says, **policy):
    return not_shown(run.zip, "unknown-pins", says, **policy)


COPIES_THE_ANSWER = Case("integer", times(1, DOUBLE.data), DOUBLE.data)

NOT_OUR_PINS = {
    "plan that copies the answer": foreign(built_in(double=COPIES_THE_ANSWER), "double"),
    "pin moved to the wrong hash": foreign(built_in(double=replace(DOUBLE, data=WRONG)), "double"),
    "case made a control": foreign(built_in(double=replace(DOUBLE, contract="control")), "double"),
    "case dropped from the suite": foreign(built_in(triple=None), "triple"),
    "case added to the suite": foreign(built_in(extra=DOUBLE), "extra"),
    "user's suite with a built-in name": foreign(
        Run(suites={"mine": {"double": COPIES_THE_ANSWER}}), "lays claim to double"
    ),
    "user's plan is not that of --pins": foreign(user(DOUBLE), "mine:eleven", pins=OWN_PINS),
    "suite of --pins is absent": foreign(RUN, "lacks the suite mine", pins=OWN_PINS),
}


def failed(run, says, **policy):
    return not_shown(run.zip, "fail", says, **policy)


def unmet(run, text, says, **policy):
    return not_shown(run.zip, "require", says, require=("Example", text), **policy)


_ALLOWED = {"says": "differs from the pin", "allow_exceptions": True}

NO_AGREEMENT = {
    "divergence": failed(DIVERGED, "double on Test GPU"),
    "crash": failed(happens("double", GPU, ended(failed="it crashed")), "it crashed"),
    "wrote nothing": failed(happens("double", GPU, gave(UNWRITTEN, count=0)), "wrote nothing"),
    "control wrote nothing": failed(happens("drift", GPU, gave(UNWRITTEN, count=0)), "nothing"),
    "control ran once": failed(happens("drift", GPU, lambda c: {"result": c.result()}), "twice"),
    "reference differs": failed(happens("double", CPU, gave(WRONG)), "CPU reference"),
    "import differs": failed(happens("double", IMPORTED, gave(WRONG), sites=(GPU, IMPORTED)), "Vi"),
    "oracle differs": failed(oracle(output="b" * 64), "differs from its oracle"),
    "oracle's provider idle": failed(oracle(engaged=False), "did not run it"),
    "exception for another adapter": failed(excused(where=SOFT), **_ALLOWED),
    "exception for another case": failed(excused(kernel="triple"), **_ALLOWED),
    "exception for another hash": failed(excused(observed=INPUT), **_ALLOWED),
    "exception for another pin": failed(excused(expected=INPUT), **_ALLOWED),
    "exception not allowed": not_shown(excused().zip, "exception", "--allow-exceptions"),
    "exception and no pass": not_shown(
        excused(sites=(GPU, CPU)).zip, "not-passed", "double", allow_exceptions=True
    ),
    "compile error": not_shown(
        happens("double", GPU, ended(compile_errors=["bad token"])).zip, "compile-error", "token"
    ),
    "missing record": not_shown(
        manifest(lambda m: m["records"].remove(_find(m, "double", GPU))), "missing-record", "double"
    ),
    "missing control": not_shown(
        manifest(lambda m: m["records"].remove(_find(m, "drift", GPU))), "missing-record", "drift"
    ),
    "no records": not_shown(Run(sites=()).zip, "not-passed", "no case passed"),
    "no suites": not_shown(Run(suites={}).zip, "only-controls", "controls"),
    "only controls": not_shown(user(BUILT_IN["drift"]).zip, "only-controls", "controls"),
    "only the reference": not_shown(Run(sites=(CPU,)).zip, "not-passed", "no case passed"),
    "only an emulator": not_shown(Run(sites=(site("ARM", "emulated"),)).zip, "not-passed", "no"),
    "only an import": not_shown(Run(sites=(IMPORTED, CPU)).zip, "not-passed", "no case passed"),
    "only its own pin": not_shown(Run((GPU,), SELF_PINNED).zip, "not-passed", "no case passed"),
    "only a missing feature": not_shown(
        replace(user(BUILT_IN["wide"]), sites=(SOFT,)).zip, "not-passed", "no case passed"
    ),
    "skipped everywhere": not_shown(
        Run(events={("double", GPU): SKIP, ("double", SOFT): SKIP}).zip, "not-passed", "double"
    ),
    "skipped in spite of the feature": not_shown(
        happens("wide", GPU, SKIP).zip, "not-passed", "wide"
    ),
    "required adapter absent": unmet(RUN, "NVIDIA", "NVIDIA"),
    "required adapter lacks a case": unmet(RUN, "rasteriser", "did not pass wide"),
    "required adapter is the reference": unmet(RUN, "CPU reference", "so named"),
    "required adapter is imported": unmet(Run(sites=(SOFT, IMPORTED)), "Visitor", "so named"),
}

_GROUPS = GOOD, BAD_ZIPS, ALTERED, UNTRUSTED, MALFORMED, CONTRADICTED, NOT_OUR_PINS, NO_AGREEMENT
SAMPLES = {name: sample for group in _GROUPS for name, sample in group.items()}
assert len(SAMPLES) == sum(map(len, _GROUPS)), "two samples have one name"
