"""The gate: all that can be checked with no GPU, driver or key. It keeps nothing between runs."""

import gc
import json
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from samebits.cases.builtin import builtin_cases, small_cases
from samebits.cases.case import Case, Suite
from samebits.cases.execution import run_plan
from samebits.errors import Refused, SamebitsError
from samebits.evidence.format.bundle import MANIFEST, PINS
from samebits.gate.logs import check_logs
from samebits.gate.pinning import REPIN, check_promises, source_hashes
from samebits.pins import KnownAnswer, OutputPin, Pins, Published, SuitePins
from samebits.plan import sha256_hex
from samebits.reference import ops
from samebits.reference.inputs import fnv1a
from samebits.resources import INSTALLED
from samebits.runners.interpreter import InterpreterRunner
from samebits.wgsl import check_subset

# One check of many things: for each thing, what is wrong with it, or None.
Checks = Iterator[str | None]

PASSED = "The gate passed. It ran on the CPU alone, and is no evidence that GPUs agree."

_MOST_FAULTS_SHOWN = 12


@contextmanager
def _seldom_collecting() -> Iterator[None]:
    """The gate keeps nearly all that it makes, and looking for cycles took a fifth of its time."""
    before = gc.get_threshold()
    gc.set_threshold(200_000)
    try:
        yield
    finally:
        gc.set_threshold(*before)


@_seldom_collecting()
def run_gate(say: Callable[[str], None]) -> Suite:
    """The built-in suite, once every check holds. Else `Refused`, with the faults of them all."""
    pins = Pins()
    steps: dict[str, Callable[[], Checks]] = {
        "WGSL source pins": lambda: check_sources(pins),
        "known answers": lambda: check_known_answers(pins),
        "reference hashes and counts": lambda: check_references(builtin_cases(), pins),
        "plan pins": lambda: check_plans(builtin_cases(), pins),
        "released outputs": lambda: check_released(pins),
        "modules in the integer subset": lambda: check_modules(builtin_cases()),
        "integer kernels interpreted": lambda: check_interpreted(small_cases()),
    }
    if not INSTALLED:  # A wheel carries the pins of the published bundles, but not the bundles.
        steps["published bundles and keys"] = lambda: check_published(pins)
        steps["published training logs"] = lambda: check_logs(pins)
    faults = []
    for name, step in steps.items():
        try:
            checks = list(step())
        except SamebitsError as error:
            checks = [str(error)]
        found = list(dict.fromkeys(filter(None, checks)))
        say(f"FAIL  {name}" if found else f"ok    {len(checks):>3} {name}")
        faults += found[:_MOST_FAULTS_SHOWN]
        if len(found) > _MOST_FAULTS_SHOWN:
            faults.append(f"and {len(found) - _MOST_FAULTS_SHOWN} more among the {name}")
    if faults:
        raise Refused("\n".join(["the gate refuses:", *dict.fromkeys(faults)]))
    return Suite(tuple(builtin_cases()), pins.current)


def check_sources(pins: Pins) -> Checks:
    found = source_hashes(pins.root)
    for name in sorted(found.keys() | pins.sources.keys()):
        if name not in found:
            yield f"wgsl/{name}: it is pinned, and missing; restore it, or {REPIN}"
        elif name not in pins.sources:
            yield f"wgsl/{name}: it has no source pin; {REPIN}"
        elif found[name] != pins.sources[name]:
            yield f"wgsl/{name}: it differs from its source pin; restore it, or {REPIN}"
        else:
            yield None


def check_known_answers(pins: Pins) -> Checks:
    file = "pins/known-answers.txt"
    for algorithm in _ALGORITHMS.keys() - {answer.algorithm for answer in pins.known_answers}:
        yield f"{file}: it has no answer for {algorithm}"
    for answer in pins.known_answers:
        try:
            holds = _ALGORITHMS[answer.algorithm](answer)
        except (KeyError, ValueError):
            yield f"{file}:{answer.line}: this is not a known answer that the gate can read"
        else:
            yield None if holds else f"{file}:{answer.line}: the reference gives another answer"


def _philox(answer: KnownAnswer) -> bool:
    c0, c1, c2, c3, k0, k1, *block = (int(word, 16) for word in answer.fields)
    counter = c0 | c1 << 32 | c2 << 64 | c3 << 96
    return bool(ops.philox(1, key=(k0, k1), counter=counter)[0].tolist() == block)


def _sha256(answer: KnownAnswer) -> bool:
    text, times, digest = answer.fields
    record = ops.sha256_record(text.encode() * int(times))
    return np.asarray(record[1:], "<u4").tobytes().hex() == digest


_ALGORITHMS = {"philox4x32-10": _philox, "sha256": _sha256}


def check_references(cases: Sequence[Case], pins: Pins) -> Checks:
    """Each case's reference gives its row's SHA-256, count and flags, and any FNV-1a digest."""
    for name in pins.rows.keys() - {case.row for case in cases if case.contract != "control"}:
        yield f"pins/outputs.json: no case covers the row {name}"
    for case in cases:
        if case.contract == "control":
            continue
        if case.reference is None or case.row not in pins.rows:
            yield f"{case.name}: it needs a reference, and a row in pins/outputs.json; {REPIN}"
            continue
        row, result = pins.rows[case.row], case.reference().result
        given = vars(OutputPin.of(result)) | {"fnv1a": row.fnv1a and fnv1a(result.data)}
        pinned = vars(row.output) | {"fnv1a": row.fnv1a}
        wrong = [f"{k} {given[k]}, not {pinned[k]}" for k in pinned if given[k] != pinned[k]]
        where = f"pins/outputs.json: {case.row}"
        yield f"{where}: the reference gives {'; '.join(wrong)}" if wrong else None


def check_plans(cases: Sequence[Case], pins: Pins) -> Checks:
    """The current edition is these cases exactly, and every edition is intact."""
    edition = pins.current.cases
    for name in edition.keys() - {case.name for case in cases}:
        yield f"{name}: it is pinned, and no longer a case; {REPIN}"
    for case in cases:
        row = pins.rows.get(case.row) if case.contract != "control" else None
        if not (pin := edition.get(case.name)):
            yield f"{case.name}: it has no plan pin; {REPIN}"
        elif (pin.contract, pin.plan_sha256) != (case.contract, case.plan.sha256):
            yield f"{case.name}: its plan or contract differs from the pinned one; {REPIN}"
        elif pin.output != (row and row.output):
            yield f"{case.name}: its edition and pins/outputs.json disagree; restore them"
        else:
            yield None
    for name, other in pins.editions.items():
        if other.id != name:
            yield f"pins/editions/{name}.json: it is missing or was edited; restore it"


def check_released(pins: Pins) -> Checks:
    """The two steps before this hold the current edition's outputs to today's references."""
    return check_promises(pins, {name: pin.output for name, pin in pins.current.cases.items()})


def check_modules(cases: Sequence[Case]) -> Checks:
    """An unmasked shift, which only earns a user a warning, is an error here."""
    modules = {m.sha256: m for c in cases if c.contract == "integer" for m in c.plan.modules}
    for module in modules.values():
        yield from map(str, findings) if (findings := check_subset(module)) else [None]


def check_interpreted(cases: Sequence[Case]) -> Checks:
    """The WGSL itself, run by the specification's rules, gives the reference's bytes."""
    runner = InterpreterRunner()
    for case in cases:
        agrees = case.reference and case.reference().result == run_plan(runner, case.plan)
        yield None if agrees else f"{case.name}: its WGSL, interpreted, differs from the reference"


def check_published(pins: Pins) -> Checks:
    """Each bundle and key is, byte for byte, what was verified when it was published."""
    folder = pins.root / "results" / "published"
    due = {f"{name}/{file}" for name in pins.published for file in ("evidence.zip", "key.pub")}
    keys = (path for path in folder.glob("*/*.pub") if path.parent.name != "logs")
    found = (*folder.rglob("*.zip"), *keys)
    for file in sorted(due | pins.published_files.keys() | {_under(folder, p) for p in found}):
        path, where = folder / file, f"results/published/{file}"
        if file not in due or file not in pins.published_files:
            yield f"{where}: it has no pin; add a bundle with `tools/maintain.py publish`"
        elif not path.is_file() or sha256_hex(path.read_bytes()) != pins.published_files[file]:
            yield f"{where}: it is missing, or is not the file that was published; restore it"
        elif path.suffix == ".zip" and pins.published[path.parent.name] not in _entries(path):
            yield f"{where}: pins/index.json gives it another manifest or edition; restore that"
        else:
            yield None


def _under(folder: Path, path: Path) -> str:
    return path.relative_to(folder).as_posix()


def _entries(bundle: Path) -> list[Published]:
    """What the index may say of a bundle."""
    with zipfile.ZipFile(bundle) as archive:
        manifest, suites = sha256_hex(archive.read(MANIFEST)), json.loads(archive.read(PINS))
    pinned = map(SuitePins.from_document, suites["suites"])
    return [Published(manifest, suite.id) for suite in pinned if suite.suite is None]
