"""Follows a journal, and keeps its work as passes over buffers whose first contents are known.

A suite has nothing but those. So a write from the host makes a new `Version` of a buffer. A copy, a
clear or a write that meets what a pass has computed becomes a pass itself, of `COPY`.
"""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

from samebits.capture.hook import MOST_BYTES, Event
from samebits.plan import BINDING_ALIGNMENT, Binding, Dispatch, Module
from samebits.wgsl import Rejected, syntax
from samebits.wgsl.interface import entry_points, interface
from samebits.wgsl.parser import parse

COPY = Module(
    "copy",
    """\
// Stands for a copy between buffers, a clear, or a write from the host. All count in words.
override FIRST_READ: u32;
override FIRST_WRITTEN: u32;
override COUNT: u32;

@group(0) @binding(0) var<storage, read> source: array<u32>;
@group(0) @binding(1) var<storage, read_write> destination: array<u32>;

@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3u) {
  if id.x < COUNT {
    destination[FIRST_WRITTEN + id.x] = source[FIRST_READ + id.x];
  }
}
""",
)

# The most bytes of one such pass; and of a buffer that is kept anew for each partial change.
_MOST_COPIED, _SMALL = 1 << 25, 1 << 16

# The program has dealt with its own includes, so a suite must not follow one.
_INCLUDE = re.compile(r"(?m)^(\s*//+\s*)@(?=\s*include)")


@dataclass(eq=False)
class Version:
    """`contents` are its first, and None for zeros. `lost` is why they are not known."""

    label: str
    size: int
    contents: bytearray | None = None
    bound: bool = False
    computed: bool = False
    lost: str = ""

    def part(self, start: int, size: int) -> bytearray | None:
        return self.contents and self.contents[start : start + size]


class Pass(NamedTuple):
    """Each binding has its version, and its variable's name in place of a buffer's."""

    label: str
    module: Module
    dispatch: Dispatch
    versions: tuple[Version, ...]

    @property
    def written(self) -> list[Version]:
        pairs = zip(self.dispatch.bindings, self.versions, strict=True)
        return [version for binding, version in pairs if binding.type == "storage"]


class Follower:
    """`left_out` counts the program's passes that no suite can hold, by their name and cause."""

    def __init__(self, events: Iterable[Event]) -> None:
        self.passes: list[Pass] = []
        self.left_out = Counter[str]()
        self.cut_short = ""
        self._buffers: dict[int, Version] = {}
        self._storage: set[int] = set()
        self._modules: dict[int, Module] = {}
        for event in events:
            getattr(self, f"_on_{event['event']}")(event)

    def _on_full(self, event: Event) -> None:
        limits = {"passes": "its limit of passes: `--passes` raises that"}
        self.cut_short = limits.get(event["of"], f"{MOST_BYTES >> 30} GiB of data")

    def _on_buffer(self, event: Event) -> None:
        self._buffers[event["number"]] = Version(event["label"], event["size"] + 3 & -4)
        if event["storage"]:
            self._storage.add(event["number"])

    def _on_module(self, event: Event) -> None:
        text = re.sub(r"\r\n?", "\n", event["data"].decode())
        self._modules[event["number"]] = Module(event["label"] or "WGSL", _INCLUDE.sub(r"\1", text))

    def _on_write(self, event: Event) -> None:
        data = bytearray(event["data"]) + bytes(-event["length"] % 4)
        self._put(event, Version("written", len(data), data), 0, len(data))

    def _on_clear(self, event: Event) -> None:
        self._put(event, Version("zeros", event["size"]), 0, event["size"])

    def _on_copy(self, event: Event) -> None:
        self._put(event, self._buffers[event["source"]], event["start"], event["size"])

    def _on_lose(self, event: Event) -> None:
        self._lose(event["buffer"], event["cause"])

    def _lose(self, number: int, cause: str) -> None:
        known = self._buffers[number]
        self._buffers[number] = Version(known.label, known.size, lost=cause)

    def _put(self, event: Event, source: Version, start: int, size: int) -> None:
        number, offset = event["buffer"], event["offset"]
        target = self._buffers[number]
        if not size:
            return
        if source.lost:
            return self._lose(number, source.lost)
        if size == target.size:
            target = Version(target.label, target.size)
        elif target.bound and not target.computed and target.size <= _SMALL:
            target = Version(target.label, target.size, target.part(0, target.size))
        self._buffers[number] = target
        if target.lost:
            return
        if source.computed or target.bound:
            if not source.computed:
                source, start = Version(source.label, size, source.part(start, size)), 0
            self._copy(source, start, target, offset, size)
        elif source.contents or target.contents:
            target.contents = target.contents or bytearray(target.size)
            target.contents[offset : offset + size] = source.part(start, size) or bytes(size)

    def _copy(self, source: Version, start: int, target: Version, offset: int, size: int) -> None:
        for done in range(0, size, _MOST_COPIED):
            count, bindings = min(size - done, _MOST_COPIED), []
            constants: dict[str, int | float] = {"COUNT": count // 4}
            for at, (name, first) in enumerate(
                [("READ", start + done), ("WRITTEN", offset + done)]
            ):
                skipped = first % BINDING_ALIGNMENT
                constants[f"FIRST_{name}"] = skipped // 4
                place = first - skipped, skipped + count
                bindings.append(
                    Binding(0, at, "", *place, "storage" if at else "read-only-storage")
                )
            grid, given = (-(-count // 1024), 1, 1), (tuple(bindings), tuple(constants.items()))
            self._add(
                Pass("", COPY, Dispatch("", "main", grid, (256, 1, 1), *given), (source, target))
            )

    def _add(self, step: Pass) -> None:
        self.passes.append(step)
        for version in step.versions:
            version.bound = True
        for version in step.written:
            version.computed = True

    def _on_draw(self, event: Event, cause: str = "a fragment shader") -> None:
        if _may_write(self._modules[event["module"]], event["entry"]):
            for _, _, number, *_ in event["bindings"]:
                if number in self._storage:
                    self._lose(number, cause)

    def _on_dispatch(self, event: Event) -> None:
        if 0 in event["workgroups"]:
            return
        module = self._modules[event["module"]]
        try:
            cause = self._take(event, module) if module.source else "its shader is not WGSL"
        except Rejected as error:
            cause = str(error.findings[0])
        if cause:
            self.left_out[f"`{event['label'] or event['entry'] or 'main'}`: {cause}"] += 1
            self._on_draw(event, "a pass that was left out")

    def _take(self, event: Event, module: Module) -> str | None:
        """Adds the pass, or else says why not."""
        entry = event["entry"] or next(iter(entry_points(module)), "main")
        constants = {
            key: int(x) if x.is_integer() and abs(x) < 2**32 and repr(x) != "-0.0" else x
            for key, x in sorted(event["constants"].items())
        }
        shape = interface(module, entry, constants)
        given = {(group, binding): rest for group, binding, *rest in event["bindings"]}
        used = [(slot, each) for slot, each in sorted(shape.resources.items()) if each.used]
        for slot, resource in used:
            if lost := self._buffers[given[slot][0]].lost if slot in given else "no buffer":
                return f"`{resource.name}` holds what {lost} gave it"
        bindings, versions, moved = [], [], []
        for slot, resource in used:
            number, offset, size = given[slot]
            version, size = self._buffers[number], size + 3 & -4
            if offset % BINDING_ALIGNMENT:
                # This adapter allows an offset that others refuse, so the part gets its own buffer.
                part = Version("", size, None if version.computed else version.part(offset, size))
                if version.computed:
                    self._copy(version, offset, part, 0, size)
                if resource.type == "storage":
                    moved.append((part, 0, version, offset, size))
                version, offset = part, 0
            bindings.append(Binding(*slot, resource.name, offset, size, resource.type))
            versions.append(version)
        x, y, z = event["workgroups"]
        dispatch = Dispatch("", entry, (x, y, z), shape.workgroup_size, tuple(bindings))
        dispatch = replace(dispatch, constants=tuple(constants.items()))
        self._add(Pass(event["label"] or entry, module, dispatch, tuple(versions)))
        for back in moved:
            self._copy(*back)
        return None


def _may_write(module: Module, entry: str | None) -> bool:
    """Whether it reaches a writable buffer, or cannot be read to tell."""
    try:
        unit = parse(module)
    except Rejected:
        return "read_write" in module.source
    nodes = (
        unit.reachable(entry) if entry and entry in unit.declared else [x.node for x in unit.items]
    )
    words = [word for node in nodes if isinstance(node, syntax.Value) for word in node.template]
    return not module.source or any(getattr(word, "text", "") == "read_write" for word in words)
