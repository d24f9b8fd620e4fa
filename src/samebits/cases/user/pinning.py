"""Records a suite's pins beside it: all of them, or none."""

import json
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from samebits.atomic import write_atomically
from samebits.cases.execution import run_plan
from samebits.cases.user.checking import (
    Checked,
    compare_expected,
    difference,
    examine,
    idleness,
    recorded_pins,
    refuse,
)
from samebits.cases.user.loading import UserCase, load_suite
from samebits.errors import CompileError, DeviceError, Refused
from samebits.pins import CasePin, OutputPin, SuitePins
from samebits.plan import SENTINEL, Result
from samebits.runners.isolated import NO_ADAPTER, IsolatedRunner, list_adapters, matching


def pin_suite(
    path: Path,
    *,
    adapter: str | None = None,
    report: Callable[[Checked, CasePin | None], None] = lambda *_: None,
) -> Path:
    """Gives the pins file's path. `report` is given each case, with the pin that it had before.

    A pin that came from an adapter stays while its plan does, unless `adapter` names one.
    """
    suite = load_suite(path)
    recorded = recorded_pins(suite)
    faults: list[str] = []
    cases = list(examine(suite, faults, strict=True))
    refuse(faults)
    for index, checked in enumerate(cases):
        if checked.pin.contract == "pinned" and not checked.pin.output:
            old = recorded.get(checked.name)
            holds = old and not (adapter or any(checked.case.expected) or difference(old, checked))
            cases[index] = replace(
                checked, pin=old if old and holds else _measure(checked, adapter)
            )
    pins = SuitePins(suite.name, {checked.name: checked.pin for checked in cases})
    text = json.dumps(pins.document(), indent=2, ensure_ascii=False) + "\n"
    write_atomically(suite.pins_path, text.encode())
    for checked in cases:
        report(checked, recorded.get(checked.name))
    return suite.pins_path


def _measure(checked: Checked, text: str | None) -> CasePin:
    """From the best adapter so named, which must give the same bytes twice."""
    case, name = checked.case, checked.name
    if not (found := list_adapters(browser=text is not None)):
        raise DeviceError(
            f"{case.at}: {name} has no `expect`, so it needs an adapter: {NO_ADAPTER}"
        )
    adapter = matching(found, [text] if text else [])[0]
    try:
        with closing(IsolatedRunner(adapter)) as runner:
            result, again = run_plan(runner, case.plan), run_plan(runner, case.plan)
    except CompileError as error:
        raise Refused(f"{case.at}: {adapter.name} cannot compile {name}: {error}") from None
    except DeviceError as error:
        cure = "try another with --adapter"
        raise DeviceError(f"{case.at}: {adapter.name} cannot run {name}: {error}; {cure}") from None
    if result != again:
        cure = "look for a race, or give it `contract: control`"
        raise Refused(f"{case.at}: two runs of {name} on {adapter.name} differ; {cure}")
    if fault := idleness(name, case, result):
        raise Refused(fault)
    compare_expected(case, result, adapter.name)
    _require_written(case, result, adapter.name)
    return replace(checked.pin, output=OutputPin.of(result), pinned_by=adapter.key)


def _require_written(case: UserCase, result: Result, who: str) -> None:
    """An adapter shows only values, so a word that ends as the sentinel is taken as unwritten."""
    blank = {b.name for b in case.plan.buffers if b.contents is None and b.fill == SENTINEL}
    for output, data, known in zip(case.plan.outputs, result.outputs, case.expected, strict=True):
        left = np.flatnonzero(np.frombuffer(data, "<u4") == SENTINEL)
        if len(left) and output.buffer in blank and not known:
            raise Refused(
                f"{case.at}: {who} leaves word {left[0]} of the output {output.name!r} as "
                f"0xDEADBEEF ({len(left)} of {len(data) // 4} words); write every word, or start "
                "the buffer as `zeros` and name it under `outputs`"
            )
