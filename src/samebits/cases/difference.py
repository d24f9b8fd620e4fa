"""Finds where an adapter first leaves the reference or a user's `expect`, and by how much."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from samebits.cases.case import Answer, Case, Checkpoint
from samebits.errors import DeviceError
from samebits.evidence.format.records import Difference
from samebits.plan import Plan, Result
from samebits.runners import Runner

_SIGN = 0x80000000
_INFINITY = 0x7F800000


def first_difference(runner: Runner, case: Case, result: Result) -> Difference | None:
    """The first operation whose buffer is not the reference's, or else the first such output."""
    answer = case.reference() if case.reference else Answer(Result(case.expected, result.count))
    if not answer.result.outputs or answer.result.sha256 == result.sha256:
        return None
    plan = case.plan
    with suppress(DeviceError):  # The outputs still say something, if a second run fails.
        for at, expected, observed in zip(
            case.checkpoints, answer.checkpoints, _observe(runner, case), strict=False
        ):
            if found := _compare(plan, at, expected, observed[: len(expected)]):
                return found
    for output, expected, observed in zip(
        plan.outputs, answer.result.outputs, result.outputs, strict=True
    ):
        writer = _last_writer(plan, output.buffer)
        at = Checkpoint(f"the output {output.name}", writer, output.buffer, output.type)
        if found := _compare(plan, at, expected, observed, output.offset // 4):
            return found
    return None


def ulps(one: int, other: int) -> int | None:
    """How many steps from one binary32 to the other, by their bits. A NaN is at no distance."""
    if max(one & ~_SIGN, other & ~_SIGN) > _INFINITY:
        return None
    a, b = (_SIGN - bits if bits & _SIGN else bits for bits in (one, other))
    return abs(a - b)


def _observe(runner: Runner, case: Case) -> Iterator[bytes]:
    """Each checkpoint's buffer. One that is written again later needs a run that stops short."""
    plan = case.plan
    final = runner.run(plan, {at.buffer for at in case.checkpoints}) if case.checkpoints else {}
    for at in case.checkpoints:
        if _last_writer(plan, at.buffer) <= at.dispatch:
            yield final[at.buffer]
        else:
            start = plan.dispatches[: at.dispatch + 1]
            short = Plan(plan.modules, plan.buffers, start, (), plan.features)
            yield runner.run(short, [at.buffer])[at.buffer]


def _last_writer(plan: Plan, buffer: str) -> int:
    writers = (
        index
        for index, dispatch in enumerate(plan.dispatches)
        if any(b.buffer == buffer and b.type == "storage" for b in dispatch.bindings)
    )
    return max(writers, default=0)


def _compare(
    plan: Plan, at: Checkpoint, expected: bytes, observed: bytes, offset: int = 0
) -> Difference | None:
    wanted, got = np.frombuffer(expected, "<u4"), np.frombuffer(observed, "<u4")
    if not (wrong := wanted != got).any():
        return None
    index = int(wrong.argmax())
    one, other = int(wanted[index]), int(got[index])
    type = next((o.type for o in plan.outputs if o.buffer == at.buffer), at.type)
    return Difference(
        operation=at.operation,
        dispatch=at.dispatch,
        entry=plan.dispatches[at.dispatch].entry,
        buffer=at.buffer,
        index=offset + index,
        expected=f"{one:#010x}",
        observed=f"{other:#010x}",
        ulps=ulps(one, other) if type == "f32" else None,
        differing=int(wrong.sum()),
        of=len(wanted),
    )
