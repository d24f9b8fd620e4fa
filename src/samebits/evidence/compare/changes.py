"""What changed between two runs of one adapter, as after a driver update."""

import re
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from samebits.adapter import Adapter
from samebits.evidence.compare.comparison import Run
from samebits.evidence.format.records import Record
from samebits.evidence.verify.rules import some
from samebits.evidence.verify.verification import counted

# Mesa puts versions in a device's name, as in "llvmpipe (LLVM 15.0.6, 256 bits)".
_VERSIONS = re.compile(r"\s*\([^()]*\d\.\d[^()]*\)")


@dataclass(frozen=True)
class Change:
    before: Run
    after: Run
    lines: tuple[str, ...]

    @property
    def title(self) -> str:
        numbers = self.before.entry.number, self.after.entry.number
        return "{}, from bundle {} to bundle {}".format(self.after.site.adapter.name, *numbers)


def find_changes(runs: Sequence[Run]) -> Iterator[Change]:
    """Sets each run beside its adapter's last one on that host, or failing that on any host.

    `runs` are oldest first. The hosts of one bundle are not runs of one adapter.
    """
    last: dict[tuple[Hashable, str | None], Run] = {}
    for _, group in groupby(runs, key=lambda run: run.entry.number):
        own = [(_device(run.site.adapter), run) for run in group]
        for device, run in own:
            before = last.get((device, run.site.host)) or last.get((device, None))
            if before and (lines := tuple(_differences(before, run))):
                yield Change(before, run, lines)
        last |= {(device, host): run for device, run in own for host in (run.site.host, None)}


def _device(adapter: Adapter) -> Hashable:
    """All that names an adapter but its driver's version."""
    names = adapter.vendor, adapter.architecture, _VERSIONS.sub("", adapter.device)
    return *names, adapter.backend, adapter.index, adapter.substrate


def _differences(before: Run, after: Run) -> Iterator[str]:
    old, new = _traits(before), _traits(after)
    for name in (name for name in old if name in new and old[name] != new[name]):
        yield f"{name}: {old[name]} -> {new[name]}"
    features = set(before.site.adapter.features), set(after.site.adapter.features)
    for word, names in ("lost", features[0] - features[1]), ("gained", features[1] - features[0]):
        if names:
            yield f"features {word}: {', '.join(sorted(names))}"

    replanned, results = [], []
    for kernel in (kernel for kernel in before.records if kernel in after.records):
        one, other = before.records[kernel], after.records[kernel]
        same_plan = one.plan_sha256 == other.plan_sha256
        if not same_plan:
            replanned.append(kernel)
        if one.shown != other.shown or (same_plan and _result(one) != _result(other)):
            results.append(f"{kernel}: {_result(one)} -> {_result(other)}")
    yield from results
    if replanned:
        yield f"{counted(len(replanned), 'case')} ran another plan: {some(replanned)}"
    elif old["driver"] != new["driver"] and not results:
        shared = counted(len(before.records.keys() & after.records.keys()), "case")
        yield f"no result changed, of {shared} in both runs"


def _traits(run: Run) -> dict[str, Any]:
    adapter = run.site.adapter
    traits = {"driver": adapter.description, "device": adapter.device, **adapter.limits}
    probe = run.entry.verification.manifest.probe(run.site)
    for name, value in (probe.document() if probe else {}).items():
        parts = value.items() if isinstance(value, Mapping) else [("", value)]
        traits |= {f"probe {name} {part}".rstrip(): seen for part, seen in parts}
    return traits


def _result(record: Record) -> str:
    """A control that differs from one run to the next has no hash that could be said to change."""
    if record.rerun_sha256 not in (None, record.output_sha256):
        return f"{record.shown}, differing from run to run"
    return f"{record.shown} {(record.output_sha256 or '')[:12]}".rstrip()
