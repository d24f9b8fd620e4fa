"""Our own kernels, whole, by the specification: the reference's bytes, and no race on the way."""

import pytest

from samebits.cases.builtin import builtin_cases
from samebits.cases.execution import run_plan
from samebits.runners.interpreter import InterpreterRunner

# These take the longest, and other cases and the gate cover their modules.
SLOW = ("K4", "transformer/soft", "blocked-edges/soft", "blocked-weights/soft", "split/soft")


@pytest.mark.parametrize(
    "case",
    [case for case in builtin_cases() if case.contract == "integer" and case.name not in SLOW],
    ids=lambda case: case.name,
)
def test_a_built_in_integer_case_is_interpreted_as_its_reference(case):
    assert run_plan(InterpreterRunner(), case.plan) == case.reference().result
