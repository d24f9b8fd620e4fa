"""One case on one adapter: whatever happens becomes a record."""

import platform
import time
from dataclasses import replace
from functools import partial

from samebits.cases.case import Case
from samebits.cases.difference import first_difference
from samebits.errors import CompileError, DeviceError, Unsupported
from samebits.evidence.format.deviations import Exceptions
from samebits.evidence.format.outcomes import make_record
from samebits.evidence.format.records import Record, Site
from samebits.pins import CasePin
from samebits.plan import Plan, Result
from samebits.runners import Runner


def this_host() -> str:
    return platform.node() or "localhost"


def run_plan(runner: Runner, plan: Plan) -> Result:
    return plan.result(runner.run(plan, plan.result_buffers()))


def run_case(
    runner: Runner, site: Site, case: Case, pin: CasePin, exceptions: Exceptions
) -> tuple[Record, list[Result]]:
    """The record, and what the runs gave. A crash or a timeout is a `fail`, never a `skip`."""
    record = partial(
        make_record, case.name, case.plan, pin, site, version=case.version, exceptions=exceptions
    )
    start = time.perf_counter()
    try:
        result = run_plan(runner, case.plan)
        elapsed = 1000 * (time.perf_counter() - start)
        rerun = run_plan(runner, case.plan) if pin.contract == "control" else None
    except DeviceError as error:
        said = " ".join(str(error).split()) or "the driver gave no reason"
        if isinstance(error, CompileError):
            return record(compile_errors=[said]), []
        return record(skipped=said) if isinstance(error, Unsupported) else record(failed=said), []
    made = record(result=result, rerun=rerun, duration_ms=elapsed)
    if made.outcome != "pass":
        made = replace(made, first_difference=first_difference(runner, case, result))
    return made, [result, rerun] if rerun else [result]
