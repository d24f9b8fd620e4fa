"""The fused multiply-add, on a CPU that has the instruction and on one that has not."""

from samebits.cpu.machine import Target
from samebits.cpu.values import DOUBLE, FLOAT, INDEX, Value


def is_fused(target: Target) -> bool:
    return target.family == "arm" or "+fma" in target.features


def fma(a: Value, b: Value, c: Value) -> Value:
    """`a * b + c`, rounded once. The emulation is that of `reference.fused`."""
    if is_fused(a.code.target):
        return a.intrinsic("fma", b, c)
    a, b, c = (x.cast("fpext", DOUBLE) for x in (a, b, c))
    product = a * b
    total = product + c
    part = total - product
    side = ((product - (total - part)) + (c - part)) * total
    beyond, short = (side < 0).to(INDEX), (side > 0).to(INDEX)
    return ((total.view(INDEX) - beyond) | beyond | short).view(DOUBLE).cast("fptrunc", FLOAT)
