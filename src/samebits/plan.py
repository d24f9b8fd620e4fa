"""The plan: one computation as data, which any runner can execute without knowing the kernel."""

from __future__ import annotations

import hashlib
import math
from array import array
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import rfc8785

from samebits.errors import InputError

PLAN_VERSION = 1
SENTINEL = 0xDEADBEEF
BINDING_ALIGNMENT = 256

# A plan feature beside WebGPU's own: subgroups, and a shader has seen them to be 32 wide.
WIDE_SUBGROUPS = "subgroups-32"

Contract = Literal["integer", "pinned", "oracle", "control"]
BindingType = Literal["read-only-storage", "storage", "uniform"]
WordType = Literal["u32", "i32", "f32"]
Triple = tuple[int, int, int]


def sha256_hex(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


@dataclass(frozen=True)
class Module:
    """WGSL text with LF line ends. `origins` gives each line's file and line, for messages."""

    name: str
    source: str = field(repr=False)
    origins: tuple[tuple[str, int], ...] = field(default=(), compare=False, repr=False)

    @cached_property
    def sha256(self) -> str:
        return sha256_hex(self.source.encode())

    def locate(self, line: int) -> tuple[str, int]:
        """The file and line that `line` of the source, counted from 1, was written in."""
        return self.origins[line - 1] if 0 < line <= len(self.origins) else (self.name, line)


@dataclass(frozen=True)
class Buffer:
    """`size` bytes that start as `contents`, or without them as the word `fill` repeated."""

    name: str
    size: int
    contents: bytes | None = field(default=None, repr=False)
    fill: int = SENTINEL

    @cached_property
    def sha256(self) -> str | None:
        return None if self.contents is None else sha256_hex(self.contents)

    def first_contents(self) -> bytes:
        if self.contents is None:
            return self.fill.to_bytes(4, "little") * (self.size // 4)
        return self.contents


@dataclass(frozen=True)
class Binding:
    group: int
    binding: int
    buffer: str
    offset: int
    size: int
    type: BindingType


@dataclass(frozen=True)
class Dispatch:
    """One dispatch. `workgroup_size` repeats the entry point's own, for the records."""

    module: str
    entry: str
    workgroups: Triple
    workgroup_size: Triple
    bindings: tuple[Binding, ...]
    constants: tuple[tuple[str, int | float], ...] = ()


@dataclass(frozen=True)
class Output:
    """An array of 32-bit words, `offset` bytes into a buffer."""

    name: str
    buffer: str
    type: WordType
    shape: tuple[int, ...]
    offset: int = 0

    @property
    def size(self) -> int:
        return 4 * math.prod(self.shape)


@dataclass(frozen=True)
class Word:
    """Where a status word is: `offset` bytes into a buffer."""

    buffer: str
    offset: int = 0


@dataclass(frozen=True)
class Result:
    """What a plan gave: each output's bytes, in order, and the status words."""

    outputs: tuple[bytes, ...] = field(repr=False)
    count: int
    flags: int = 0

    @classmethod
    def of(cls, outputs: Iterable[bytes]) -> Result:
        """With zeros to fill each output's last word, and every word counted."""
        whole = tuple(data + bytes(-len(data) % 4) for data in outputs)
        return cls(whole, sum(map(len, whole)) // 4)

    @property
    def data(self) -> bytes:
        return b"".join(self.outputs)

    @cached_property
    def sha256(self) -> str:
        return sha256_hex(self.data)


def written_words(data: bytes) -> int:
    """How many words of `data` no longer hold the sentinel."""
    words = array("I", data)
    return len(words) - words.count(SENTINEL)


@dataclass(frozen=True)
class Plan:
    """Modules, buffers, dispatches in order, and the outputs to read when all have run.

    Where `count` names no word, the count is the number of output words that were written.
    """

    modules: tuple[Module, ...]
    buffers: tuple[Buffer, ...]
    dispatches: tuple[Dispatch, ...]
    outputs: tuple[Output, ...]
    features: tuple[str, ...] = ()
    count: Word | None = None
    flags: Word | None = None

    def __post_init__(self) -> None:
        _check(self)

    @cached_property
    def sha256(self) -> str:
        """`planSha256`: of the canonical document, which names all text and data by hash."""
        return sha256_hex(rfc8785.dumps(self.document()))

    @cached_property
    def wgsl_sha256(self) -> str:
        """`wgslSha256`: of the modules' text, joined in order."""
        return sha256_hex("".join(module.source for module in self.modules).encode())

    def result_buffers(self) -> tuple[str, ...]:
        """The buffers that `result` reads."""
        places: list[Output | Word | None] = [*self.outputs, self.count, self.flags]
        return tuple(dict.fromkeys(place.buffer for place in places if place))

    def result(self, buffers: Mapping[str, bytes]) -> Result:
        """Cuts the outputs and the status out of the buffers that a runner read back."""

        def word(at: Word) -> int:
            return int.from_bytes(buffers[at.buffer][at.offset : at.offset + 4], "little")

        outputs = tuple(buffers[o.buffer][o.offset : o.offset + o.size] for o in self.outputs)
        count = word(self.count) if self.count else sum(map(written_words, outputs))
        return Result(outputs, count, word(self.flags) if self.flags else 0)

    def blobs(self) -> dict[str, bytes]:
        """The modules' text and the buffers' contents, by SHA-256."""
        data = {b.sha256: b.contents for b in self.buffers if b.sha256 and b.contents}
        return {m.sha256: m.source.encode() for m in self.modules} | data

    def document(self) -> dict[str, Any]:
        """The plan as JSON data."""
        return {
            "planVersion": PLAN_VERSION,
            "modules": [{"name": m.name, "sha256": m.sha256} for m in self.modules],
            "buffers": [
                {"name": b.name, "size": b.size}
                | ({"sha256": b.sha256} if b.sha256 else {"fill": b.fill})
                for b in self.buffers
            ],
            "dispatches": [
                {
                    "module": d.module,
                    "entry": d.entry,
                    "workgroups": list(d.workgroups),
                    "workgroupSize": list(d.workgroup_size),
                    "constants": dict(d.constants),
                    "bindings": [dict(vars(binding)) for binding in d.bindings],
                }
                for d in self.dispatches
            ],
            "outputs": [vars(o) | {"shape": list(o.shape)} for o in self.outputs],
            "features": list(self.features),
            "count": dict(vars(self.count)) if self.count else None,
            "flags": dict(vars(self.flags)) if self.flags else None,
        }

    @classmethod
    def from_document(cls, document: Mapping[str, Any], blob: Callable[[str], bytes]) -> Plan:
        """The inverse of `document`, for one that fits the schema. `blob` finds data by hash."""
        return cls(
            tuple(Module(m["name"], blob(m["sha256"]).decode()) for m in document["modules"]),
            tuple(
                Buffer(b["name"], b["size"], blob(b["sha256"]))
                if "sha256" in b
                else Buffer(b["name"], b["size"], fill=b["fill"])
                for b in document["buffers"]
            ),
            tuple(
                Dispatch(
                    d["module"],
                    d["entry"],
                    tuple(d["workgroups"]),
                    tuple(d["workgroupSize"]),
                    tuple(Binding(**binding) for binding in d["bindings"]),
                    tuple(d["constants"].items()),
                )
                for d in document["dispatches"]
            ),
            tuple(Output(**o | {"shape": tuple(o["shape"])}) for o in document["outputs"]),
            tuple(document["features"]),
            Word(**document["count"]) if document["count"] else None,
            Word(**document["flags"]) if document["flags"] else None,
        )


def _check(plan: Plan) -> None:
    """Refuses a plan that refers to what it lacks, or that WebGPU would reject at submit."""
    sizes = {buffer.name: buffer.size for buffer in plan.buffers}
    modules = {module.name for module in plan.modules}
    if len(sizes) < len(plan.buffers) or len(modules) < len(plan.modules):
        raise InputError("two buffers or two modules of the plan have one name")

    def inside(what: str, buffer: str, offset: int, size: int) -> None:
        if buffer not in sizes:
            raise InputError(f"{what} names the buffer {buffer!r}, which the plan lacks")
        if offset % 4 or size % 4 or not 0 <= offset <= offset + size <= sizes[buffer]:
            raise InputError(f"{what} is not a run of whole words inside the buffer {buffer!r}")

    for buffer in plan.buffers:
        if buffer.size <= 0 or buffer.size % 4:
            raise InputError(f"the buffer {buffer.name!r} must be one or more 4-byte words long")
        if buffer.contents is not None and len(buffer.contents) != buffer.size:
            raise InputError(f"the contents of the buffer {buffer.name!r} are not of its size")
    for output in plan.outputs:
        inside(f"the output {output.name!r}", output.buffer, output.offset, output.size)
    for word in filter(None, (plan.count, plan.flags)):
        inside("a status word", word.buffer, word.offset, 4)
    for index, dispatch in enumerate(plan.dispatches):
        what = f"dispatch {index} ({dispatch.entry})"
        if dispatch.module not in modules:
            raise InputError(f"{what} names the module {dispatch.module!r}, which the plan lacks")
        written = {b.buffer for b in dispatch.bindings if b.type == "storage"}
        for b in dispatch.bindings:
            inside(f"a binding of {what}", b.buffer, b.offset, b.size)
            if not b.size or b.offset % BINDING_ALIGNMENT:
                raise InputError(f"{what} binds an empty or unaligned part of {b.buffer!r}")
            if b.type != "storage" and b.buffer in written:
                raise InputError(f"{what} binds {b.buffer!r} both read-only and writable")
