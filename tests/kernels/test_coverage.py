"""The evidence is about the code that runs: every module that an operation can use has a case."""

import re

import pytest

from samebits.cases.builtin import builtin_cases, small_cases
from samebits.kernels.lowering import lower
from samebits.kernels.program import Program
from samebits.ops import primitives
from tests.graphs import append

SIZES = [1, 8, 9, 200, 700, 1500, 2000, 5000]


def modules_of(cases):
    return {module.name for case in cases for module in case.plan.modules}


def calls():
    for n in SIZES:
        yield "matmul", (n, 8), (8, n)
        yield "matmul_q16", (n, 8), (8, n)
        yield "attention", (n, 2, n % 300 + 1), *[(n, 1, n % 300 + 1)] * 2
        yield "softmax", (3, n)
        yield "layernorm", (3, n), (n,), (n,)
        yield "rope", (n, 2, 8)
        yield "sum", (n, n)
        yield "add", (n,), (n, 1)
        yield "gather", (n, 4), (3,)


@pytest.mark.parametrize("arithmetic", ["auto", "soft"])
def test_every_variant_has_a_case(arithmetic):
    program = Program(arithmetic)
    for name, *shapes in calls():
        append(program, name, *shapes)
    append(program, "uniform", shape=9, key=(0, 0))
    held_to_a_pin = [case for case in builtin_cases() if case.contract != "control"]
    # A function's kernel in quads is one of many that are generated, and one case stands for them.
    written = {re.sub(r",quads\d*", "", name) for name in program.modules}
    assert written <= modules_of(held_to_a_pin)
    assert any(",quads" in name for name in modules_of(held_to_a_pin))


def test_every_operation_has_a_case_in_auto_or_in_integers():
    cases = [c for c in builtin_cases() if c.name.endswith("/auto") or "/" not in c.name]
    covered = {checkpoint.operation for case in cases for checkpoint in case.checkpoints}
    # `root` is only the paper's probe row.
    assert set(primitives()) - covered == {"root"}


def test_the_gate_interprets_every_integer_module():
    integer = [case for case in builtin_cases() if case.contract == "integer"]
    assert modules_of(integer) == modules_of(small_cases())


def test_each_published_float_row_runs_in_three_arithmetics():
    contracts = {case.name: case.contract for case in builtin_cases()}
    rows = [name.removesuffix("/native") for name in contracts if name.endswith("/native")]
    assert len(rows) == 17
    for row in rows:
        given = [contracts[f"{row}/{arithmetic}"] for arithmetic in ("soft", "pinned", "native")]
        assert given == ["integer", "pinned", "control"]


def test_no_guard_or_variant_changes_a_rows_inputs():
    inputs = {}
    for case in builtin_cases():
        given = [b.sha256 for b in case.plan.buffers if b.name.startswith("input")]
        assert inputs.setdefault(case.row, set(given)) == set(given)


@pytest.mark.parametrize("arithmetic", ["pinned", "native"])
def test_every_example_is_valid_wgsl_in_the_arithmetics_that_have_few_cases(lavapipe, arithmetic):
    sources = set()
    for example in (each for primitive in primitives().values() for each in primitive.examples):
        lower(program := Program(arithmetic), example.trace()[0])
        sources |= {module.source for module in program.modules.values()}
    assert len(sources) > 100
    for source in sources:
        lavapipe.device.create_shader_module(code=source)
