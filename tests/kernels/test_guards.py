"""Each guard of `auto` is needed: without it, a case of the built-in suite fails.

SwiftShader flushes subnormals and makes NaNs of its own, as GPUs do.
"""

import pytest

from samebits.cases.execution import run_plan
from tests.edits import builtin_case, edited

# The guard's text, what stands in for it, and the case that notices.
GUARDS = [
    ("larger - (27u << 24u) >= (227u << 24u)", "larger >= (254u << 24u)", "add-edges"),
    ("larger - (27u << 24u) >= (227u << 24u)", "larger < (27u << 24u)", "add-edges"),
    ("if beyond |", "if false |", "multiply-edges"),
    ("| (small < F_NORMAL)", "", "multiply-edges"),
    ("| (large >= F_INF)", "", "multiply-edges"),
    ("(least < (24u << 24u) - 1u) |", "", "matmul-edges-thin"),
    ("| (most >= (229u << 24u))", "", "matmul-edges-thin"),
    ("(watched.x < LEAST) |", "", "softmax-edges"),
    ("| (watched.y > MOST)", "", "layernorm-edges"),
    ("watch_low((centred << 1u) - 1u);", "", "rmsnorm-edges"),
    ("watch_high(max(value << 1u, shift << 1u));", "", "layernorm-edges"),
    ("watch_low(min(scaled << 1u, result << 1u));", "", "rmsnorm-edges"),
    (
        "watch_high(max(factors.x << 1u, max(factors.y << 1u, factors.z << 1u)));",
        "",
        "rmsnorm-edges",
    ),
    ("if subnormal |", "if", "matmul-edges"),
    ("| infinite |", "|", "matmul-edges"),
    ("| (least.x + least.y < 151u)", "", "matmul-edges"),
    ("| (most.x + most.y > 354u)", "", "matmul-edges"),
    ("(greatest_field < 157u) &", "", "matmul-edges"),
    ("vec4u(32u << 23u)", "vec4u()", "matmul-edges"),
    ("let again = any(", "let again = false & any(", "matmul-edges"),
    ("((0u - inputs.x) - 1u < (87u << 24u) - 1u) |", "", "attention-edges-wide"),
    ("| (inputs.y >= (167u << 24u))", "", "attention-edges-wide"),
    ("doubted |= is_slight(weights) &", "doubted |= vec4(false) &", "attention-edges-wide"),
    ("doubted |= below(sums[i], 32u) &", "doubted |= vec4(false) &", "attention-edges-wide"),
]


def case_named(name):
    return builtin_case(f"{name}/auto")


@pytest.mark.parametrize("name", sorted({name for *_, name in GUARDS}))
def test_the_case_passes_with_its_guards(swiftshader, name):
    case = case_named(name)
    assert run_plan(swiftshader, case.plan) == case.reference().result


@pytest.mark.parametrize(("text", "stand_in", "name"), GUARDS)
def test_a_case_fails_without_the_guard(swiftshader, text, stand_in, name):
    case = case_named(name)
    assert run_plan(swiftshader, edited(case.plan, text, stand_in)) != case.reference().result


def test_a_case_fails_if_inexact_products_are_taken_for_exact(swiftshader):
    """No software adapter fuses, so here the fused route shows itself by giving nothing."""
    case = case_named("matmul-edges-large")
    fused = "fma(bitcast<vec4f>(a), bitcast<vec4f>(b), bitcast<vec4f>(sum))"
    marked = run_plan(swiftshader, edited(case.plan, fused, "vec4f()")).outputs
    took_it = [
        got != wanted for got, wanted in zip(marked, case.reference().result.outputs, strict=True)
    ]
    assert took_it[:3] == [False, True, False]
