"""Sorts captured passes into cases, and writes those as a suite."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from samebits.capture.following import COPY, Pass, Version
from samebits.cases.user.writing import _buffer, _Files, _pass, write_recording
from samebits.plan import Buffer, Module, Plan
from samebits.wgsl import Rejected
from samebits.wgsl.parser import parse
from samebits.wgsl.pipeline import checked
from samebits.wgsl.rules import features_of


def cases_of(passes: Sequence[Pass]) -> list[list[Pass]]:
    """Passes belong together if one may write to a buffer that another binds."""
    needed, kept = set[Version](), []
    for step in reversed(passes):
        # A copy that no later pass reads from is only the program reading its results.
        if step.written and (step.module is not COPY or needed.intersection(step.written)):
            needed.update(step.versions)
            kept.append(step)
    kept.reverse()
    leaders = {version: version for step in kept for version in step.written}

    def leader(version: Version) -> Version:
        while leaders[version] is not version:
            leaders[version] = leaders[leaders[version]]
            version = leaders[version]
        return version

    for step in kept:
        for version in filter(leaders.__contains__, step.versions):
            leaders[leader(version)] = leader(step.written[0])
    cases: dict[Version, list[Pass]] = {}
    for step in kept:
        cases.setdefault(leader(step.written[0]), []).append(step)
    return list(cases.values())


class _Names:
    """Gives each thing a name of its own, like the one that it asks for."""

    def __init__(self) -> None:
        self._counts, self._taken = Counter[str](), set[str]()

    def new(self, label: str) -> str:
        stem = name = re.sub(r"\W+", "-", label).strip("-")[:60] or "unnamed"
        while name in self._taken:
            self._counts[stem] += 1
            name = f"{stem}-{self._counts[stem] + 1}"
        self._taken.add(name)
        return name


def write(
    folder: Path, cases: Iterable[Sequence[Pass]], harden: str | None
) -> tuple[Path, list[dict[str, Any]]]:
    """The suite's file, and its cases. One that only repeats another is dropped."""
    files, names, seen = _Files(), _Names(), set[Plan]()
    sources: dict[str, str] = {}
    described = []
    for passes in cases:
        for step in passes:
            if (text := step.module.source) not in sources:
                label = step.label if step.module.name == "WGSL" else step.module.name
                sources[text] = files.add(
                    "wgsl", label.removesuffix(".wgsl"), ".wgsl", text.encode()
                )
        plan, outputs = _plan(passes, sources)
        if plan not in seen:
            seen.add(plan)
            sizes = {buffer.name: buffer.size for buffer in plan.buffers}
            described.append(
                {
                    "name": names.new(next(step.label for step in passes if step.label)),
                    **_contract(plan, harden),
                    "buffers": {buffer.name: _buffer(buffer, files) for buffer in plan.buffers},
                    "passes": [_pass(each, each.module, sizes) for each in plan.dispatches],
                    "outputs": outputs,
                }
            )
    document = {"suite": folder.resolve().name or "suite", "cases": described}
    return write_recording(folder, document, files), described


def _plan(passes: Sequence[Pass], sources: dict[str, str]) -> tuple[Plan, list[str]]:
    """Also the buffers that the program's own passes may write to."""
    names, buffers = _Names(), dict[Version, Buffer]()
    own = [step for step in passes if step.module is not COPY]
    for step in (*own, *passes):
        for binding, version in zip(step.dispatch.bindings, step.versions, strict=True):
            if version not in buffers:
                name = names.new(version.label or binding.buffer or "copied")
                contents = bytes(version.contents or b"")
                known = contents if contents.strip(b"\0") else None
                buffers[version] = Buffer(name, version.size, known, fill=0)
    dispatches = []
    for step in passes:
        pairs = zip(step.dispatch.bindings, step.versions, strict=True)
        bindings = tuple(replace(binding, buffer=buffers[x].name) for binding, x in pairs)
        file = sources[step.module.source]
        dispatches.append(replace(step.dispatch, module=file, bindings=bindings))
    texts = dict.fromkeys(step.module.source for step in passes)
    modules = tuple(Module(sources[text], text) for text in texts)
    outputs = dict.fromkeys(buffers[x].name for step in own for x in step.written)
    return Plan(modules, tuple(buffers.values()), tuple(dispatches), ()), list(outputs)


def _contract(plan: Plan, harden: str | None) -> dict[str, Any]:
    """Wherever the WGSL allows it: hardened if that is asked for, or else `integer`."""
    try:
        modules = {module.name: module for module in plan.modules}
        for name, entry in {(each.module, each.entry) for each in plan.dispatches}:
            checked(modules[name]).entry(entry, floats=bool(harden))
    except Rejected:
        features = sorted({name for module in plan.modules for name in features_of(parse(module))})
        return {"contract": "pinned", **({"features": features} if features else {})}
    return {"harden": harden} if harden else {}
