"""Atomics: those whose order cannot show are run, and any other use names both accesses."""

import itertools
import random

import pytest

from samebits.runners.interpreter import InterpreterRunner
from tests.wgsl.kernels import interpret, kernel, marked_lines, plan_of, refusal, words_from

ATOMICS = """
@group(0) @binding(1) var<storage, read_write> dst: array<atomic<u32>>;
struct Cell { plain: u32, signed: atomic<i32> }
var<workgroup> n: atomic<u32>; var<workgroup> cell: Cell;
"""
FIRST = "if i == 0 { atomicStore(&n, 12); atomicStore(&cell.signed, 0); } workgroupBarrier();"


def together(body, result="atomicLoad(&n)"):
    """Four invocations, whose `src[i]` are 5, 6, -7 and 8."""
    last = f"workgroupBarrier(); if i == 0 {{ atomicStore(&dst[0], u32({result})); }}"
    return kernel(f"{FIRST}\n{body}\n{last}", ATOMICS, 4), [5, 6, -7, 8]


@pytest.mark.parametrize(
    ("body", "total"),
    [
        ("atomicAdd(&n, src[i]);", 24),
        ("atomicAdd(&n, 10); _ = atomicSub(&n, i); let unused = atomicAdd(&n, 1);", 50),
        ("atomicMax(&n, src[i]);", 2**32 - 7),
        ("atomicMin(&n, src[i]);", 5),
        ("atomicAnd(&n, src[i] | 8);", 8),
        ("atomicOr(&n, i);", 15),
        ("atomicXor(&n, src[i]);", (12 ^ 5 ^ 6 ^ -7 ^ 8) % 2**32),
        ("atomicAdd(&n, 1); workgroupBarrier(); atomicMax(&n, 14 + i);", 17),
        ("if i == 2 { let old = atomicExchange(&n, 3); atomicAdd(&n, atomicOr(&n, old)); }", 18),
        ("let x = atomicLoad(&n); workgroupBarrier(); atomicAdd(&n, x);", 60),
        ("let x = workgroupUniformLoad(&n); if i == 1 { atomicStore(&n, x + 1); }", 13),
    ],
)
def test_atomics_whose_order_cannot_show_are_run(body, total):
    assert interpret(*together(body)) == [total]


@pytest.mark.parametrize(("name", "result"), [("Max", 8), ("Min", 2**32 - 7)])
def test_a_signed_atomic_is_ordered_as_signed(name, result):
    body = f"atomic{name}(&cell.signed, i32(src[i]));"
    assert interpret(*together(body, "atomicLoad(&cell.signed)")) == [result]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("atomicAdd(&n, 1);", "atomicMax(&n, 20);"),
        ("atomicAdd(&n, 1);", "_ = atomicLoad(&n);"),
        ("_ = atomicLoad(&n);", "if i == 3 { atomicOr(&n, 1); }"),
        ("if i == 0 { atomicStore(&n, 1); }", "atomicAdd(&n, 1);"),
        ("atomicAdd(&n, 1);", "if i == 0 { cell.plain = atomicAdd(&n, 1); }"),
        ("atomicAdd(&n, 1); storageBarrier();", "_ = atomicLoad(&n);"),
        ("", "let ticket = atomicAdd(&n, 1); _ = ticket + 1;"),
        ("", "atomicStore(&n, i);"),
        ("", "atomicExchange(&n, i);"),
    ],
)
def test_any_other_use_is_refused_with_both_accesses(first, second):
    source, src = together(f"{first}{' // here' if first else ''}\n{second} // here")
    finding = refusal(source, src)
    assert finding.kind == "atomic"
    assert finding.message.count(" it at k.wgsl:") == 2
    assert all(f"it at k.wgsl:{line}," in finding.message for line in marked_lines(source))


def test_no_barrier_orders_a_load_after_the_updates_of_another_workgroup():
    body = "atomicMin(&dst[0], i); storageBarrier(); _ = atomicLoad(&dst[0]);"
    assert interpret(kernel(body, ATOMICS, 4)) == [0]
    assert "two workgroups" in refusal(kernel(body, ATOMICS, 4), groups=2).message


def test_they_are_refused_exactly_where_a_comparison_of_all_pairs_says():
    calls = {
        "atomicAdd(&dst[0], 1);": "sum",
        "atomicSub(&dst[0], 1);": "sum",
        "atomicOr(&dst[0], 1);": "or",
        "_ = atomicLoad(&dst[0]);": "load",
        "atomicStore(&dst[0], 1);": None,
    }
    rng, verdicts = random.Random(2), set()
    for _ in range(100):
        lines, made, barriers = [], [], 0
        for call in rng.choices(list(calls), [4, 4, 2, 2, 1], k=4):
            g, i = rng.random() < 0.15, rng.randrange(3)
            lines.append(f"if g == {g:d} && i == {i} {{ {call} }}")
            made.append((g, i, barriers, calls[call]))
            if rng.random() < 0.4:
                lines.append("storageBarrier();")
                barriers += 1
        shows = any(
            (a[3] != b[3] or not a[3]) and (a[0] != b[0] or (a[1] != b[1] and a[2] == b[2]))
            for a, b in itertools.combinations(made, 2)
        )
        finding = refusal(kernel("\n".join(lines), ATOMICS, 3), [0], 2, 2)
        assert finding.kind == ("atomic" if shows else "unwritten"), lines
        verdicts.add(shows)
    assert verdicts == {True, False}


@pytest.mark.parametrize(
    ("kind", "body"),
    [
        ("atomic", "if i == 0 { _ = atomicCompareExchangeWeak(&n, 12, 1); }"),
        ("uniformity", "if atomicLoad(&n) == 12 { workgroupBarrier(); }"),
        ("bounds", "atomicAdd(&dst[i], 1);"),
        ("invalid", "_ = n;"),
        ("invalid", "n = 1;"),
        ("invalid", "let copy = cell;"),
        ("invalid", "var own: atomic<u32>;"),
        ("invalid", "atomicAdd(&cell.plain, 1);"),
        ("invalid", "atomicAdd(&n, 1i);"),
    ],
)
def test_other_faults_of_atomics(kind, body):
    assert refusal(*together(f"{body} // here")).kind == kind


def test_adding_to_memory_that_nothing_has_written_earns_a_warning():
    runner = InterpreterRunner()
    runner.run(plan_of(kernel("atomicAdd(&n, 1); atomicAdd(&dst[0], 1);", ATOMICS, 4)), [])
    assert {warning.kind for warning in runner.warnings} == {"driver", "unwritten"}


def test_a_histogram_is_the_same_on_an_adapter(runner):
    body = "atomicMin(&dst[src[4 * g + i] % 3], src[i] + g); atomicXor(&dst[3], i * g);"
    plan = plan_of(kernel(body, ATOMICS, 4), range(50, 70), 4, 5)
    assert words_from(runner, plan) == words_from(InterpreterRunner(), plan)
