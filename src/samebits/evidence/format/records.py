"""What one case gave on one adapter, and what the arithmetic probe saw there."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from samebits.adapter import Adapter, Substrate
from samebits.plan import Contract, Triple, WordType

Outcome = Literal["pass", "fail", "exception", "skip", "observed"]
Shown = Literal[Outcome, "compile error"]

# The order of the columns in a report or a comparison.
SUBSTRATES = ("hardware", "software", "imported", "emulated", "reference")


@dataclass(frozen=True)
class Site:
    """An adapter on a host: one column of the grid."""

    adapter: Adapter
    host: str

    @cached_property
    def order(self) -> tuple[bytes, bytes]:
        """The site's identity, and its place in a manifest."""
        return text_order(self.adapter.key), text_order(self.host)

    @property
    def witnessed(self) -> bool:
        """Whether the signer ran this as a WebGPU adapter. Only such a site shows agreement."""
        return self.adapter.substrate in ("hardware", "software")

    @property
    def is_reference(self) -> bool:
        """Whether this is the CPU reference, on a real or an emulated CPU."""
        return self.adapter.substrate in ("reference", "emulated")

    def __str__(self) -> str:
        return f"{self.adapter.name} on {self.host}"


def hardware_first(sites: Iterable[Site]) -> list[Site]:
    """In the order of `SUBSTRATES`, and otherwise as they came."""
    return sorted(sites, key=lambda site: SUBSTRATES.index(site.adapter.substrate))


@dataclass(frozen=True)
class OutputHash:
    name: str
    type: WordType
    shape: tuple[int, ...]
    sha256: str


@dataclass(frozen=True)
class Difference:
    """The first value that differs from the reference: word `index` of `buffer`.

    `expected` and `observed` are bit patterns such as "0x3f800000". `ulps` is None for integers
    and NaN. `differing` of the buffer's `of` words differ.
    """

    operation: str
    dispatch: int
    entry: str
    buffer: str
    index: int
    expected: str
    observed: str
    ulps: int | None
    differing: int
    of: int


@dataclass(frozen=True)
class Record:
    """`output_sha256` is None where the case gave nothing. A control is run twice."""

    kernel: str
    kernel_version: int
    contract: Contract
    plan_sha256: str
    wgsl_sha256: str
    workgroups: Triple
    workgroup_size: Triple
    site: Site
    timestamp: str
    user_agent: str
    outcome: Outcome
    reason: str | None = None
    output_bytes: int = 0
    output_sha256: str | None = None
    rerun_sha256: str | None = None
    outputs: tuple[OutputHash, ...] = ()
    count: int = 0
    flags: int = 0
    duration_ms: float = 0
    compile_errors: tuple[str, ...] = ()
    first_difference: Difference | None = None

    @property
    def adapter(self) -> Adapter:
        return self.site.adapter

    @property
    def shown(self) -> Shown:
        """What people are told. A compile error is stored as a skip, but it fails a verdict."""
        return "compile error" if self.compile_errors and self.outcome == "skip" else self.outcome

    @property
    def hashes(self) -> tuple[str, ...]:
        """That of its output, and of any second run's."""
        return tuple(filter(None, (self.output_sha256, self.rerun_sha256)))

    @property
    def order(self) -> tuple[bytes, ...]:
        return text_order(self.kernel), *self.site.order

    def document(self) -> dict[str, Any]:
        document = {
            "kernel": self.kernel,
            "kernelVersion": self.kernel_version,
            "contract": self.contract,
            "planSha256": self.plan_sha256,
            "wgslSha256": self.wgsl_sha256,
            "dispatch": {
                "workgroups": list(self.workgroups),
                "workgroupSize": list(self.workgroup_size),
            },
            "adapter": adapter_document(self.adapter),
            "substrate": self.adapter.substrate,
            "host": self.site.host,
            "timestampISO": self.timestamp,
            "userAgent": self.user_agent,
            "outcome": self.outcome,
            "reason": self.reason,
            "outputBytes": self.output_bytes,
            "outputSha256": self.output_sha256,
            "outputs": [vars(output) | {"shape": list(output.shape)} for output in self.outputs],
            "status": {"count": self.count, "flags": self.flags},
            "durationMs": self.duration_ms,
            "compileErrors": list(self.compile_errors),
        }
        if self.rerun_sha256:
            document["rerunSha256"] = self.rerun_sha256
        if self.first_difference:
            document["firstDifference"] = dict(vars(self.first_difference))
        return document

    @classmethod
    def from_document(cls, d: Mapping[str, Any], sites: dict[str, Site] | None = None) -> Record:
        """The inverse of `document`, for one that fits the manifest's schema.

        Records that are read with one `sites` share the object for each site that they spell alike.
        """
        sites = {} if sites is None else sites
        if (spelling := repr((d["adapter"], d["substrate"], d["host"]))) not in sites:
            sites[spelling] = Site(adapter_from_document(d["adapter"], d["substrate"]), d["host"])
        return cls(
            kernel=d["kernel"],
            kernel_version=d["kernelVersion"],
            contract=d["contract"],
            plan_sha256=d["planSha256"],
            wgsl_sha256=d["wgslSha256"],
            workgroups=tuple(d["dispatch"]["workgroups"]),
            workgroup_size=tuple(d["dispatch"]["workgroupSize"]),
            site=sites[spelling],
            timestamp=d["timestampISO"],
            user_agent=d["userAgent"],
            outcome=d["outcome"],
            reason=d["reason"],
            output_bytes=d["outputBytes"],
            output_sha256=d["outputSha256"],
            rerun_sha256=d.get("rerunSha256"),
            outputs=tuple(OutputHash(**o | {"shape": tuple(o["shape"])}) for o in d["outputs"]),
            count=d["status"]["count"],
            flags=d["status"]["flags"],
            duration_ms=d["durationMs"],
            compile_errors=tuple(d["compileErrors"]),
            first_difference=Difference(**d["firstDifference"]) if "firstDifference" in d else None,
        )


# A row of a grid has, for each column, the records that fall there: one for each run.
Row = Sequence[Sequence[Record]]


@dataclass(frozen=True)
class Probe:
    """How an adapter does float arithmetic. It explains a difference and never decides a verdict.

    `ulps` is each built-in's largest distance from the correctly rounded value. `ladder` is, for
    each rung, how many of the `samples` differ from IEEE 754: the rung holds where none does.
    """

    samples: int
    fuses: bool
    reassociates: bool
    flushes_inputs: bool
    flushes_results: bool
    ulps: Mapping[str, int] = field(hash=False)
    ladder: Mapping[str, int] = field(hash=False)

    def document(self) -> dict[str, Any]:
        return {
            "samples": self.samples,
            "fuses": self.fuses,
            "reassociates": self.reassociates,
            "flushesInputs": self.flushes_inputs,
            "flushesResults": self.flushes_results,
            "ulps": dict(self.ulps),
            "ladder": dict(self.ladder),
        }

    @classmethod
    def from_document(cls, d: Mapping[str, Any]) -> Probe:
        flushes = d["flushesInputs"], d["flushesResults"]
        return cls(d["samples"], d["fuses"], d["reassociates"], *flushes, d["ulps"], d["ladder"])


def text_order(text: str) -> bytes:
    """A sort key that orders text by UTF-16 code units, as RFC 8785 and JavaScript do."""
    return text.encode("utf-16-be")


def adapter_document(adapter: Adapter) -> dict[str, Any]:
    """An adapter as JSON data, but for its substrate, which a record holds beside it."""
    names = ("vendor", "architecture", "device", "description", "backend", "index")
    abilities = {"features": list(adapter.features), "limits": dict(adapter.limits)}
    return {name: getattr(adapter, name) for name in names} | abilities


def adapter_from_document(document: Mapping[str, Any], substrate: Substrate) -> Adapter:
    return Adapter(**{**document, "features": tuple(document["features"])}, substrate=substrate)
