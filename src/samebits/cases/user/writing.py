"""Writes plans of integer WGSL as a suite, which `load_suite` reads back as the same work."""

import io
import math
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from samebits.atomic import all_or_none, write_atomically
from samebits.cases.user.loading import MOST_STEPS, SUITE_FILES
from samebits.errors import InputError, explained
from samebits.plan import SENTINEL, Binding, Buffer, Dispatch, Output, Plan, Result

_HEADER = "# Recorded by samebits. Recording here again replaces this file and those it names.\n"
_DTYPES = {"u32": "<u4", "i32": "<i4", "f32": "<f4"}


def write_suite(
    folder: Path,
    plans: Mapping[str, Plan],
    results: Mapping[str, Result],
    *,
    interpret: bool = True,
) -> Path:
    """A case for each plan, which expects its result. It replaces only an earlier recording."""
    files = _Files()
    # The library's kernels always end.
    checks = {"max_steps": MOST_STEPS} if interpret else {"interpret": False}
    cases = [{"name": n, **checks, **_case(plan, results[n], files)} for n, plan in plans.items()]
    version = 1 if interpret else 2
    document = {"version": version, "suite": folder.resolve().name or "suite", "cases": cases}
    return write_recording(folder, document, files)


def require_recording(folder: Path, names: Iterable[str] = ()) -> None:
    """Refuses a folder whose suite, or any of these files, is not from an earlier recording."""
    path = folder / SUITE_FILES[0]
    earlier = path.read_text(encoding="utf-8-sig", errors="replace") if path.exists() else ""
    ours = earlier.startswith(_HEADER)
    for name in (path.name, *names):
        if (folder / name).exists() and not (ours and (name == path.name or name in earlier)):
            cure = "record into another folder"
            raise InputError(f"{folder / name} exists, and is not from a recording; {cure}")


def write_recording(folder: Path, document: Mapping[str, Any], files: "_Files") -> Path:
    text = yaml.safe_dump(
        document, sort_keys=False, default_flow_style=None, allow_unicode=True, width=math.inf
    )
    path = folder / SUITE_FILES[0]
    with explained():
        require_recording(folder, files.contents)
        with all_or_none(folder / name for name in files.contents):
            for name, data in files.contents.items():
                write_atomically(folder / name, data)
            write_atomically(path, (_HEADER + text).encode())
    return path


class _Files:
    def __init__(self) -> None:
        self.contents: dict[str, bytes] = {}

    def add(self, folder: str, label: str, suffix: str, data: bytes) -> str:
        """The file's path: like `label`, and safe on every file system."""
        stem = re.sub("[^a-z0-9_]+", "-", label.lower()).strip("-")[:40]
        name = f"{folder}/{len(self.contents)}-{stem}{suffix}"
        self.contents[name] = data
        return name


def _case(plan: Plan, result: Result, files: _Files) -> dict[str, Any]:
    sources = {
        module.name: files.add(
            "wgsl", module.name.partition(",")[0], ".wgsl", module.source.encode()
        )
        for module in plan.modules
    }
    sizes = {buffer.name: buffer.size for buffer in plan.buffers}
    pairs = zip(plan.outputs, result.outputs, strict=True)
    return {
        "buffers": {buffer.name: _buffer(buffer, files) for buffer in plan.buffers},
        "passes": [_pass(each, sources[each.module], sizes) for each in plan.dispatches],
        "outputs": [_output(output, data, files) for output, data in pairs],
    }


def _buffer(buffer: Buffer, files: _Files) -> dict[str, Any]:
    if buffer.contents is None and buffer.fill in (0, SENTINEL):
        return {"output" if buffer.fill else "zeros": buffer.size}
    return {"file": files.add("data", buffer.name, ".bin", buffer.first_contents())}


def _pass(dispatch: Dispatch, source: str, sizes: Mapping[str, int]) -> dict[str, Any]:
    def binding(b: Binding) -> object:
        whole = b.size == sizes[b.buffer]
        return b.buffer if whole else {"buffer": b.buffer, "offset": b.offset, "size": b.size}

    return {
        "wgsl": source,
        "entry": dispatch.entry,
        "workgroups": list(map(int, dispatch.workgroups)),
        **({"constants": dict(dispatch.constants)} if dispatch.constants else {}),
        "bind": {f"{b.group}.{b.binding}": binding(b) for b in dispatch.bindings},
    }


def _output(output: Output, data: bytes, files: _Files) -> dict[str, Any]:
    saved = io.BytesIO()
    np.save(saved, np.frombuffer(data, _DTYPES[output.type]).reshape(output.shape))
    return {
        "name": output.name,
        "buffer": output.buffer,
        "type": output.type,
        "shape": list(map(int, output.shape)),
        **({"offset": output.offset} if output.offset else {}),
        "expect": files.add("expected", output.name, ".npy", saved.getvalue()),
    }
