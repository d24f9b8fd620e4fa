"""A kernel that was compiled wrongly is refused before its first use."""

import re
from itertools import count

import pytest

from samebits import cpu
from samebits.cpu import machine
from samebits.errors import DeviceError
from tests.cpu.cases import P, compiled, graph_of, view
from tests.values import floats

X, ROW, HEADS = floats(1, (20, 20)), floats(2, (20,)), floats(3, (4, 2, 6))

CALLS = {
    "sigmoid": lambda trace: trace(P["sigmoid"], X),
    "matmul (tiled)": lambda trace: trace(P["matmul"], X, X),
    "matmul (thin, by rows)": lambda trace: trace(P["matmul"], X[:1], X),
    "matmul (thin, by columns)": lambda t: t(P["matmul"], X[:1], view(t, X, "transposed")),
    "softmax (tree)": lambda trace: trace(P["softmax"], X),
    "rmsnorm (chain)": lambda trace: trace(P["rmsnorm"], X, ROW, order="chain"),
    "layernorm (tree)": lambda trace: trace(P["layernorm"], X, ROW, ROW),
    "attention": lambda trace: trace(P["attention"], HEADS, HEADS, HEADS),
    "rope": lambda trace: trace(P["rope"], HEADS),
    "sum": lambda trace: trace(P["sum"], X),
    "philox": lambda trace: trace(P["philox"], blocks=1, key=(1, 2)),
    "uniform": lambda trace: trace(P["uniform"], shape=(1,), key=(1, 2)),
}
_INTEGERS = ("philox", "uniform")
# Their only NaN is the one that `exp` gives, which is canonical already.
_THROUGH_EXP = ("sigmoid", "softmax (tree)")

# What a faulty compiler might do: a pattern in LLVM's text, and what takes its place.
FUSING = r"= (fadd|fsub|fmul) ", r"= \1 contract "
OWN_NANS = r"fcmp une", "fcmp false"
WRONG_SHIFT = r"= lshr ", "= shl "

_serials = count()


@pytest.fixture
def miscompile(monkeypatch):
    def install(pattern, replacement):
        # The threads' own code is compiled first, and rightly.
        compiled(graph_of(CALLS["sum"]))()
        # Another target has kernels of its own, so no other test meets these.
        target, load = machine.target(), machine.load
        other = target._replace(features=target.features | {str(next(_serials))})
        monkeypatch.setattr(machine, "target", lambda: other)
        monkeypatch.setattr(
            "samebits.cpu.code.load",
            lambda _, text: load(target, re.sub(pattern, replacement, text)),
        )

    return install


@pytest.mark.parametrize(
    ("name", "fault"),
    [
        *((name, FUSING) for name in CALLS if name not in (*_INTEGERS, "sum")),
        *((name, OWN_NANS) for name in CALLS if name not in (*_INTEGERS, *_THROUGH_EXP)),
        *((name, WRONG_SHIFT) for name in _INTEGERS),
    ],
)
def test_a_miscompiled_kernel_is_refused_each_time(name, fault, miscompile):
    miscompile(*fault)
    for _ in range(2):
        with pytest.raises(DeviceError, match=rf'kernel {re.escape(name)} gives.*"reference"'):
            compiled(graph_of(CALLS[name]))()


def test_the_compilers_own_failure_names_the_cure(miscompile):
    miscompile("ret i64", "return")
    with pytest.raises(DeviceError, match=r'(?s)llvmlite, failed.*"reference"'):
        compiled(graph_of(CALLS["rope"]))()


def test_the_description_names_the_compiler_and_the_cpu():
    assert re.fullmatch(r"LLVM \d+\.\d+, [\w-]+", cpu.description())
