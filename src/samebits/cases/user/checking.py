"""Works out what each case of a suite must give, and compares that with the suite's pins."""

import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from samebits.cases.case import Answer, Case, Suite
from samebits.cases.execution import run_plan
from samebits.cases.user.loading import UserCase, UserSuite, load_suite
from samebits.cases.user.portability import beyond_defaults
from samebits.errors import Refused
from samebits.pins import CasePin, OutputPin, SuitePins
from samebits.plan import Result, written_words
from samebits.runners.interpreter import InterpreterRunner
from samebits.terminal import progress
from samebits.wgsl import Finding, Rejected
from samebits.wgsl.drivers import outlasts_hardening
from samebits.wgsl.findings import summarised

MOST_LINES = 20

_HAZARDS = ("race", "atomic", "bounds", "unwritten", "uniformity")
_MOST_SEARCHED_BYTES = 2**26


@dataclass(frozen=True)
class Checked:
    """A case that nothing refuses. Only the interpreter gives a `result`.

    The pin has no output for a control, or where it has yet to come from an adapter. `searched` is
    whether the interpreter looked for races in a case whose pin it does not give, and `hazardous`
    whether it found one, or the like.
    """

    name: str
    case: UserCase
    pin: CasePin
    result: Result | None
    searched: bool
    hazardous: bool
    recorded: bool = False


def check_suite(
    path: Path,
    *,
    locked: bool = True,
    fresh_models: bool = False,
    report: Callable[[Checked], None] = lambda _: None,
) -> Suite:
    """The suite, ready to run. Else `Refused`, with the faults of all its cases.

    Without `locked`, a case may have no pin yet. Nor need a model, with `fresh_models`, if the
    suite has never been pinned. `report` is given each case that holds.
    """
    suite = load_suite(path)
    recorded, faults, passed = recorded_pins(suite), list[str](), []
    repin = f"run `samebits pin {shlex.quote(str(path))}`"
    cure = f"if that is meant, {repin}"
    if suite.recorded and (old := suite.recorded.suite) != suite.name:
        faults.append(f"{suite.pins_path}: the suite is named {suite.name}, and was {old}; {cure}")
    for checked in examine(suite, faults, strict=locked):
        name, pin = checked.name, recorded.get(checked.name)
        fresh = fresh_models and checked.case.model and not suite.recorded
        if pin is None and locked and not fresh:
            faults.append(f"{checked.case.at}: {name} has no pin; {repin}")
        elif pin and (change := difference(pin, checked)):
            faults.append(f"{checked.case.at}: the pin of {name} is broken: {change}; {cure}")
        else:
            passed.append(replace(checked, pin=pin, recorded=True) if pin else checked)
            report(passed[-1])
    for name in sorted(recorded.keys() - suite.cases.keys()):
        faults.append(f"{suite.pins_path}: {name} is pinned, and is no longer a case; {cure}")
    refuse(faults)
    pins = SuitePins(suite.name, {checked.name: checked.pin for checked in passed})
    models = {checked.name: checked.case.model for checked in passed if checked.case.model}
    return Suite(tuple(map(_runnable, passed)), pins, suite.files, models)


def examine(suite: UserSuite, faults: list[str], *, strict: bool) -> Iterator[Checked]:
    """The cases that hold, whatever their pins say. It adds to `faults` for each of the others.

    With `strict`, a case that would make no evidence is refused rather than warned of.
    """
    warned: set[object] = set()
    known: dict[str, Result] = {}
    for name, case in suite.cases.items():
        if isinstance(case, Rejected):
            faults += _abridged(list(summarised(case.findings)))
            continue
        warnings: list[object] = []
        try:
            yield _examine(name, case, warnings, strict, known)
        except Refused as error:
            faults += _abridged(
                list(summarised(error.findings)) if isinstance(error, Rejected) else [error]
            )
        fresh = [warning for warning in warnings if warning not in warned]
        warned.update(fresh)
        found = summarised(each for each in fresh if isinstance(each, Finding))
        for line in _abridged([*(each for each in fresh if isinstance(each, str)), *found]):
            progress(f"warning: {line}")


def refuse(faults: Iterable[str]) -> None:
    if lines := list(dict.fromkeys(faults)):
        raise Refused("\n".join(lines))


def recorded_pins(suite: UserSuite) -> dict[str, CasePin]:
    """By the cases' present names, so that a new `suite:` line loses no pin from an adapter."""
    if not (pins := suite.recorded):
        return {}
    return {f"{suite.name}:{n.removeprefix(f'{pins.suite}:')}": p for n, p in pins.cases.items()}


def difference(pin: CasePin, checked: Checked) -> str | None:
    """How a case has left its recorded pin."""
    now = checked.pin
    if pin.contract != now.contract:
        return f"its contract is {now.contract}, and was {pin.contract}"
    if now.output and pin.output and now.output.sha256 != pin.output.sha256:
        return f"its output is {now.output.sha256}, and was {pin.output.sha256}"
    if pin.plan_sha256 != now.plan_sha256:
        same = ", though its output has not" if now.output else ""
        parts = "model, inputs or kernels" if checked.case.model else "WGSL, inputs or passes"
        return f"its {parts} have changed{same}"
    from_adapter = now.contract == "pinned" and not now.output
    if not (pin.output and pin.pinned_by) if from_adapter else pin != now:
        return "its `expect` or the pins file has been edited"
    return None


def compare_expected(case: UserCase, result: Result, who: str) -> None:
    for output, data, expected in zip(
        case.plan.outputs, result.outputs, case.expected, strict=True
    ):
        if expected and data != expected.data:
            given, wanted = np.frombuffer(data, "<u4"), np.frombuffer(expected.data, "<u4")
            first, *others = np.flatnonzero(given != wanted)
            raise Refused(
                f"{expected.at}: word {first} of the output {output.name!r} is "
                f"{given[first]:#010x} by {who}, and `expect` has {wanted[first]:#010x} "
                f"({1 + len(others)} of {len(given)} words differ); mend the kernel or the answer"
            )


def idleness(name: str, case: UserCase, result: Result) -> str | None:
    """The fault of a result that an adapter could also give by doing nothing."""
    plan, read = case.plan, case.plan.result_buffers()
    idle = plan.result({b.name: b.first_contents() for b in plan.buffers if b.name in read})
    if result.count and result != idle:
        return None
    return (
        f"{case.at}: the outputs of {name} end as they began, or as 0xDEADBEEF alone, so they "
        "cannot show that an adapter did the work; choose inputs that change them"
    )


def _examine(
    name: str, case: UserCase, warnings: list[object], strict: bool, known: dict[str, Result]
) -> Checked:
    """`known` has the results of hardened cases by their plans as written, which two may share."""
    plan, result, answer = case.plan, None, None
    warnings += [f"{case.at}: {name} {excess}. Split the work." for excess in beyond_defaults(plan)]
    warnings += _unhashed(case)
    searchable = case.contract == "pinned" and case.interpreted and not case.written
    searched = searchable and _search(name, case, warnings)
    if (case.contract == "integer" or case.written) and case.interpreted:
        result = answer = _interpreted(case, warnings, known)
        compare_expected(case, result, "the specification")
    elif outputs := _expected(case):
        answer = Result(outputs, sum(map(written_words, outputs)))
    if answer and (fault := idleness(name, case, answer)):
        if strict:
            raise Refused(fault)
        warnings.append(fault)
    pin = CasePin(case.contract, plan.sha256, OutputPin.of(answer) if answer else None)
    hazardous = searched and any(isinstance(w, Finding) and w.kind in _HAZARDS for w in warnings)
    return Checked(name, case, pin, result, searched, hazardous)


def _interpreted(case: UserCase, warnings: list[object], known: dict[str, Result]) -> Result:
    runner = InterpreterRunner(case.max_steps, floats=bool(case.written))
    try:
        if not case.written:
            return run_plan(runner, case.plan)
        if case.written.sha256 not in known:
            known[case.written.sha256] = run_plan(runner, case.written)
        return known[case.written.sha256]
    finally:
        warnings += sorted(filter(outlasts_hardening if case.written else None, runner.warnings))


def _search(name: str, case: UserCase, warnings: list[object]) -> bool:
    """Warns of what the interpreter finds in a `pinned` case, in a bounded time.

    It gives whether the search came to an end or to a hazard. None of it is a verdict.
    """
    unsought = f"{case.at}: races and stray indices are not ruled out in {name}"
    if sum(buffer.size for buffer in case.plan.buffers) > _MOST_SEARCHED_BYTES:
        warnings.append(f"{unsought}, whose buffers are over {_MOST_SEARCHED_BYTES} bytes")
        return False
    steps = case.max_steps // 4
    runner = InterpreterRunner(steps, floats=True, budget=steps)
    try:
        runner.run(case.plan, ())
    except Rejected as error:
        if (first := error.findings[0]).kind == "limit":
            warnings.append(f"{unsought}, whose search stopped at {first}")
            return False
        warnings += (found := [each for each in error.findings if each.kind in _HAZARDS])
        return bool(found) and first.kind != "uniformity"  # That is found before any run.
    warnings += [each for each in sorted(runner.warnings) if each.kind in (*_HAZARDS, "driver")]
    return True


def _expected(case: UserCase) -> tuple[bytes, ...]:
    """Every output's `expect`, or none unless each has one."""
    return tuple(each.data for each in case.expected if each) if all(case.expected) else ()


def _unhashed(case: UserCase) -> Iterator[str]:
    """A mistyped `shape` cuts an output short. With an `expect`, the sizes would not agree."""
    pairs = list(zip(case.plan.outputs, case.expected, strict=True))
    ends: dict[str, int] = {}
    for output, _ in pairs:
        ends[output.buffer] = max(ends.get(output.buffer, 0), output.offset + output.size)
    unconfirmed = {output.buffer for output, expected in pairs if not expected}
    for buffer in case.plan.buffers:
        if buffer.name in unconfirmed and (left := buffer.size - ends[buffer.name]):
            yield (
                f"{case.at}: `shape` leaves the last {left} bytes of the buffer {buffer.name!r} "
                "out of the hash; if that is not meant, mend it"
            )


def _abridged(lines: Sequence[object]) -> list[str]:
    more = [f"and {len(lines) - MOST_LINES} more"] if len(lines) > MOST_LINES else []
    return [*map(str, lines[:MOST_LINES]), *more]


def _runnable(checked: Checked) -> Case:
    reference = partial(Answer, checked.result) if checked.result else None
    name, case = checked.name, checked.case
    expected = () if reference else _expected(case)
    evaluate = case.model.evaluate if case.model else None
    return Case(
        name, name, case.contract, case.plan, reference, expected=expected, evaluate=evaluate
    )
