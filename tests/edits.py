"""Edits a plan's WGSL, to show that a case needs each of its guards."""

from dataclasses import replace

from samebits.cases.builtin import builtin_cases
from samebits.cases.execution import run_plan
from samebits.plan import Module


def builtin_case(name):
    return next(case for case in builtin_cases() if case.name == name)


def edited(plan, text, stand_in):
    assert any(text in module.source for module in plan.modules)
    modules = [Module(m.name, m.source.replace(text, stand_in)) for m in plan.modules]
    return replace(plan, modules=tuple(modules))


def assert_fails_if_edited(runner, case, text, stand_in):
    """The case passes as it is, and not once its source is edited."""
    wanted = case.reference().result
    assert run_plan(runner, case.plan) == wanted
    assert run_plan(runner, edited(case.plan, text, stand_in)) != wanted
