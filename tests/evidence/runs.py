"""Made-up runs of a tiny suite, for tests that need a bundle and no adapter.

The plans are real, and replay. The records are written here, and no adapter made them.
"""

import hashlib
import struct
from dataclasses import dataclass, field, replace

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from samebits.adapter import Adapter
from samebits.evidence.format.bundle import assemble_bundle
from samebits.evidence.format.outcomes import make_record
from samebits.evidence.format.records import Site
from samebits.evidence.signing.keys import fingerprint
from samebits.evidence.signing.sign import sign_members, zip_members
from samebits.pins import CasePin, OutputPin, SuitePins
from samebits.plan import WIDE_SUBGROUPS, Binding, Buffer, Dispatch, Module, Output, Plan, Result

TIME = "2026-01-02T03:04:05Z"


def key_of(name):
    """A key that anyone can derive, and so is good for nothing but tests."""
    return Ed25519PrivateKey.from_private_bytes(hashlib.sha256(name.encode()).digest())


KEY, OTHER_KEY = key_of("signer"), key_of("stranger")
SIGNER, OTHER_SIGNER = fingerprint(KEY.public_key()), fingerprint(OTHER_KEY.public_key())


def site(device, substrate, *, driver="1.0", backend="Vulkan", host="node", features=()):
    return Site(Adapter("Example", "", device, driver, backend, 0, substrate, features), host)


GPU = site("Test GPU", "hardware", features=(WIDE_SUBGROUPS,))
SOFT = site("Test rasteriser", "software")
CPU = site("CPU reference", "reference", backend="NumPy")
IMPORTED = site("Visitor's GPU", "imported", backend="WebGPU", host="lab")

_SOURCE = """\
@group(0) @binding(0) var<storage, read> x: array<u32>;
@group(0) @binding(1) var<storage, read_write> y: array<u32>;

@compute @workgroup_size(4)
fn main(@builtin(local_invocation_index) i: u32) {
    y[i] = x[i] * FACTORu;
}
"""


def words(*values):
    return struct.pack(f"<{len(values)}I", *values)


INPUT = words(1, 2, 3, 4)


def times(factor, data=INPUT, *, features=(), halves=False):
    """The plan that multiplies four words by `factor`. `halves` reads them as two outputs."""
    bindings = Binding(0, 0, "x", 0, 16, "read-only-storage"), Binding(0, 1, "y", 0, 16, "storage")
    two = Output("low", "y", "u32", (2,)), Output("high", "y", "u32", (2,), 8)
    return Plan(
        (Module("times", _SOURCE.replace("FACTOR", str(factor))),),
        (Buffer("x", 16, data), Buffer("y", 16)),
        (Dispatch("times", "main", (1, 1, 1), (4, 1, 1), bindings),),
        two if halves else (Output("y", "y", "u32", (4,)),),
        features,
    )


@dataclass(frozen=True)
class Case:
    contract: str
    plan: Plan
    data: bytes
    pinned_by: str | None = None

    def result(self, data=None, count=4, flags=0):
        return replace(self.plan.result({"y": data or self.data}), count=count, flags=flags)

    @property
    def pin(self):
        output = None if self.contract == "control" else OutputPin.of(self.result())
        return CasePin(self.contract, self.plan.sha256, output, self.pinned_by)


BUILT_IN = {
    "double": Case("integer", times(2), words(2, 4, 6, 8)),
    "triple": Case("pinned", times(3, halves=True), words(3, 6, 9, 12)),
    "wide": Case("integer", times(5, features=(WIDE_SUBGROUPS,)), words(5, 10, 15, 20)),
    "drift": Case("control", times(7), words(7, 14, 21, 28)),
}
USER = {"mine:eleven": Case("integer", times(11, words(4, 3, 2, 1)), words(44, 33, 22, 11))}
WRONG = words(9, 9, 9, 9)


def pins_of(suite, cases):
    return SuitePins(suite, {name: case.pin for name, case in cases.items()})


EDITION = pins_of(None, BUILT_IN)
EDITIONS = {EDITION.id: EDITION}


def gave(data=None, *, again=None, **status):
    """An event: the case gave `data`, and a control then gave `again`."""

    def event(case):
        result = case.result(data, **status)
        rerun = case.result(again or data) if case.contract == "control" else None
        return {"result": result, "rerun": rerun}

    return event


def ended(**why):
    """An event: the case gave nothing. The arguments are `make_record`'s."""
    return lambda case: why


@dataclass(frozen=True)
class Run:
    """Every site gives the right bytes, but for the `events`, which are by (case, site)."""

    sites: tuple = (GPU, SOFT, CPU)
    suites: dict = field(default_factory=lambda: {None: BUILT_IN})
    events: dict = field(default_factory=dict)
    exceptions: dict = field(default_factory=dict)
    extras: dict = field(default_factory=dict)
    key: Ed25519PrivateKey = KEY
    time: str = TIME

    def bundle(self):
        cases = {name: case for suite in self.suites.values() for name, case in suite.items()}
        records, outputs = [], []
        for name, case in cases.items():
            for where in self.sites:
                able = where.is_reference or set(case.plan.features) <= set(where.adapter.features)
                usual = gave() if able else ended(skipped="it lacks a feature")
                event = self.events.get((name, where), usual)(case)
                outputs += [r.data for r in event.values() if isinstance(r, Result)]
                common = {"timestamp": self.time, "exceptions": self.exceptions}
                records.append(make_record(name, case.plan, case.pin, where, **common, **event))
        return assemble_bundle(
            records,
            [pins_of(name, suite) for name, suite in self.suites.items()],
            [case.plan for case in cases.values()],
            exceptions=self.exceptions,
            outputs=outputs,
            **self.extras,
        )

    def members(self):
        """The members before signing."""
        return self.bundle().members()

    def signed(self):
        return sign_members(self.members(), self.key, time=self.time)

    def zip(self):
        return zip_members(self.signed())
