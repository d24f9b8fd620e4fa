"""A thread's rounding mode changes no bit: each device gives the defined ones, or an error."""

import ctypes
import ctypes.util
import platform
from contextlib import contextmanager
from fractions import Fraction

import numpy as np
import pytest

import samebits as sb
from samebits.reference.layers import attention_scale
from samebits.reference.words import narrowed, to_f32
from tests.values import assert_same_bits, floats

# Downward, upward and toward zero, as <fenv.h> numbers them.
UNIT = {"x86_64": 1 << 10, "aarch64": 1 << 22}[platform.machine()]
modes = pytest.mark.parametrize("mode", [UNIT, 2 * UNIT, 3 * UNIT])


@contextmanager
def rounding(mode):
    libm = ctypes.CDLL(ctypes.util.find_library("m"))
    assert libm.fesetround(mode) == 0
    try:
        yield
    finally:
        libm.fesetround(0)


def doubles():
    """Any bits, and values on and beside each kind of tie."""
    rng = np.random.default_rng(1)
    singles = np.concatenate([floats(1, (2000,), flavour) for flavour in ("bits", "subnormal")])
    singles = np.append(singles[np.isfinite(singles)], np.finfo("f4").max)
    below = np.nextafter(singles, 0).astype("f8")
    ties = singles + (singles - below) / 2
    anything = rng.integers(0, 2**64, 2000, np.uint64).view("f8")
    edges = [0.0, -0.0, 2.0**-150, 2.0**-151, 5e-324, np.inf, -np.inf, np.nan, 0.1]
    return np.concatenate(
        [ties, np.nextafter(ties, 0), np.nextafter(ties, 2 * ties), anything, edges]
    )


@modes
def test_numbers_are_rounded_to_nearest_even(mode):
    values, integers = doubles(), [2**24 + 1, 2**24 + 3, -(2**60) - 2**36 - 1, 2**128, 0, 7]
    with np.errstate(all="ignore"):
        wanted = values.astype("f4")
    scales = 1 / np.sqrt(np.arange(1, 600, dtype="f4"))
    with rounding(mode):
        got = narrowed(values), [to_f32(x) for x in values.tolist()]
        whole = [to_f32(n) for n in integers]
        listed, third = sb.asarray([0.1, 1e-40], device="cpu"), to_f32(Fraction(1, 3))
        scaled = [attention_scale(width) for width in range(1, 600)]
    for each in got:
        assert_same_bits(np.array(each), wanted)
    assert whole == [2**24, 2**24 + 4, -(2**60) - 2**37, np.inf, 0, 7]
    assert_same_bits(listed, np.float32([0.1, 1e-40]))
    assert third.view("u4") == 0x3EAAAAAB
    assert_same_bits(np.array(scaled), scales)


def everything(x):
    rows = sb.layernorm(sb.exp(x / 3 + 0.1) @ x.T, x[0][:6], x[1][:6], eps=1e-3).reshape(6, 1, 6)
    return sb.digest(sb.sum(sb.attention(sb.rope(rows), rows, rows), axis=0))


@modes
def test_the_cpu_and_an_adapter_give_the_defined_bits(one_gpu, mode):
    values = floats(1, (6, 20))
    for device in ("cpu", one_gpu):
        wanted = everything(sb.asarray(values, device=device))
        with rounding(mode):
            got = everything(sb.asarray(values, device=device))
        assert got == wanted == everything(sb.asarray(values, device="reference"))


@modes
@pytest.mark.parametrize("operation", [lambda x: x / 3, sb.softmax, sb.sum, lambda x: x @ x])
def test_the_reference_refuses(mode, operation):
    x = sb.asarray([1.0, 2.0], device="reference")
    with rounding(mode), pytest.raises(sb.SamebitsError, match="does not round to nearest"):
        operation(x)
