"""Any text gets findings or a result: never another error, and never an endless wait."""

import random
import re

import pytest

from samebits.plan import Module
from samebits.resources import ROOT
from samebits.runners.interpreter import InterpreterRunner
from samebits.wgsl import Rejected, check_subset
from samebits.wgsl.limits import MAX_NESTING, MAX_SOURCE_CHARACTERS
from samebits.wgsl.pipeline import CheckedModule
from tests.wgsl.kernels import interpret, kernel, plan_of, refusal
from tests.wgsl.programs import SEED_PROGRAM, mutated


@pytest.mark.parametrize(
    "body",
    [
        "dst[0] = 1",
        "_ = i & 1 | 2;",
        "_ = i + 1 << 2;",
        "_ = i < 1 == true;",
        "_ = true && false || true;",
        "_ = 010;",
        "_ = 'a';",
        "_ = i\u00a0+ 1;",
        "if i > 0 return;",
        "_ = 1; /* /* */",
    ],
)
def test_a_syntax_error_is_refused_at_its_line(body):
    assert refusal(kernel(f"{body} /**/ }} // here")[:-2]).kind == "syntax"


def test_template_lists_are_told_from_comparisons():
    body = """
    var a: array<vec2<u32>, select(1, 2, 2 > 1)>= array<vec2<u32>,1<<1>();
    let less = i < 1 || g > 2;
    dst[0] = u32(less) + select(0u, 2u, (a[1].x < 1) == (2 > i));"""
    assert interpret(kernel(body)) == [3]


def test_mutated_programs_are_refused_or_run():
    rng, kinds = random.Random(2), set()
    for _ in range(700):
        try:
            plan = plan_of(mutated(SEED_PROGRAM, rng), range(16), 8, 2)
            InterpreterRunner(100_000).run(plan, ["dst"])
            kinds.add("accepted")
        except Rejected as error:
            kinds.add(error.findings[0].kind)
    assert kinds >= {"accepted", "syntax", "invalid", "race", "bounds"}


def test_mutated_copies_of_the_built_in_kernels_are_refused_or_checked():
    rng, refused = random.Random(3), 0
    for path in sorted((ROOT / "wgsl").rglob("*.wgsl")):
        text = re.sub("//.*", "", path.read_text(encoding="utf-8")) + "const last = 1;"
        for _ in range(3):
            try:
                CheckedModule(Module(path.name, mutated(text, rng)))
            except Rejected as error:
                assert error.findings[0].at.file == path.name
                refused += 1
    assert refused


NESTINGS = {
    "sums": lambda n: kernel(f"dst[0] = i{' + 1' * n};"),
    "negations": lambda n: kernel(f"dst[0] = {'~' * n}i;"),
    "calls": lambda n: kernel(f"dst[0] = {'abs(' * n}i{')' * n};"),
    "indices": lambda n: kernel(f"dst[0] = {'src[' * n}0{']' * n};"),
    "blocks": lambda n: kernel(f"{'{' * n} dst[0] = 0; {'}' * n} workgroupBarrier();"),
    "branches": lambda n: kernel(f"{'if i > 0 {} else ' * n} {{ dst[0] = 0; }}"),
    "types": lambda n: kernel(f"var a: {'array<' * n}u32{', 1>' * n}; dst[0] = 0;"),
}


@pytest.mark.parametrize("shape", NESTINGS)
def test_nesting_runs_up_to_its_limit_and_is_refused_past_it(shape):
    assert len(interpret(NESTINGS[shape](MAX_NESTING - 20))) == 1
    assert refusal(NESTINGS[shape](5 * MAX_NESTING)).kind == "limit"


def test_a_long_chain_of_declarations_is_refused_and_does_not_crash():
    chain = "".join(f"const c{k} = abs(c{k + 1});" for k in range(4000)) + "const c4000 = 1u;"
    assert refusal(kernel("dst[0] = c0;", chain)).kind == "limit"


def test_a_value_that_doubles_again_and_again_is_refused():
    chain = "".join(f"const c{k + 1} = array(c{k}, c{k});" for k in range(64)) + "const c0 = 1u;"
    assert refusal(kernel("dst[0] = 1;", chain)).kind == "limit"


def test_a_module_past_the_size_limit_is_refused():
    (finding,) = check_subset(Module("k.wgsl", " " * (MAX_SOURCE_CHARACTERS + 1)))
    assert finding.kind == "limit"
