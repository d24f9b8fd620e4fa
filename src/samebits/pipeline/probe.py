"""The arithmetic probe: what an adapter does to floats when nothing pins them.

It explains a difference and decides nothing. docs/probe.md gives the method.
"""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from samebits.evidence.format.records import Probe
from samebits.kernels.assembly import LIBRARY, assemble
from samebits.plan import Binding, Buffer, Dispatch, Plan
from samebits.reference.inputs import lcg
from samebits.reference.words import Floats, require_ieee
from samebits.runners import Runner

SAMPLES = 4096
RUNGS = {
    "none": "unpinned",
    "registers": "in_registers",
    "workgroup": "in_workgroup",
    "storage": "in_storage",
}

_WIDTH = 64
_ARITHMETIC = LIBRARY / "probe" / "arithmetic.wgsl"
_LADDER = LIBRARY / "probe" / "ladder.wgsl"


def probe(runner: Runner) -> Probe:
    """Holds the adapter's answers against IEEE 754, which is what NumPy's float32 does."""
    require_ieee()
    draws = lcg(0x0B5E55ED, 4 * SAMPLES).reshape(4, SAMPLES)
    x, y, z, w = (draws >> 9 | 0x3F800000).view(np.float32)  # Each in [1, 2).
    zero = np.zeros_like(x)

    fused, *_ = _ask(runner, _ARITHMETIC, "fusion", x, y, -(x * y), zero)
    sums = _ask(runner, _ARITHMETIC, "reassociation", 1024 * x, y, z, w)[:3]
    exact = [(1024 * x + y) - 1024 * x, (z + 4096) - 4096, (w + 0.1) + 0.7]
    tiny = x * 2.0**-130, y * 2.0**60, z * 2.0**-70, w * 2.0**-70
    from_subnormal, to_subnormal, *_ = _ask(runner, _ARITHMETIC, "subnormals", *tiny)

    ladder = {}
    for rung, entry in RUNGS.items():
        total, rest, *_ = _ask(runner, _LADDER, entry, x, y, z, zero)
        ladder[rung] = int(((total != x * y + z) | (rest != (x * y + z) - z)).sum())

    return Probe(
        samples=SAMPLES,
        fuses=bool(fused.any()),
        reassociates=not np.array_equal(sums, exact),
        flushes_inputs=not from_subnormal.all(),
        flushes_results=not to_subnormal.all(),
        ulps=_rounding(runner, x, y, z)
        | _builtins(runner, 20 * x - 30, 6 * y - 9, 100 * z - 99, w),
        ladder=ladder,
    )


def _rounding(runner: Runner, x: Floats, y: Floats, z: Floats) -> dict[str, int]:
    """Half of these sums are ties, and so tell nearest even from every other mode."""
    signs = np.resize(np.array([1, -1], np.float32), SAMPLES)
    # The operands' draws lie a power of two apart, and so have the same last bits until one moves.
    x, y = x * signs, np.roll(y, 1) * signs
    given = _ask(runner, _ARITHMETIC, "rounding", x, y, z, z)[:2]
    distances = np.abs(_in_order(given) - _in_order(np.array([x + y, x * z]))).max(axis=1)
    return dict(zip(("add", "multiply"), distances.tolist(), strict=True))


def _builtins(runner: Runner, *operands: Floats) -> dict[str, int]:
    """The correctly rounded values are float64's, rounded."""
    x, y, z, w = (operand.astype(np.float64) for operand in operands)
    rounded = np.array([np.exp(x), np.sin(y), np.sqrt(z), w / z], np.float32)
    given = _ask(runner, _ARITHMETIC, "builtins", *operands)
    distances = np.abs(_in_order(given) - _in_order(rounded)).max(axis=1).tolist()
    return dict(zip(("exp", "sin", "sqrt", "divide"), distances, strict=True))


def _in_order(values: Floats) -> NDArray[np.int64]:
    """Integers that are 1 apart where the floats are neighbours."""
    bits = values.view(np.int32).astype(np.int64)
    return np.where(bits < 0, -(2**31) - bits, bits)


def _ask(runner: Runner, path: Path, entry: str, *operands: Floats) -> Floats:
    """Runs an entry point over the samples of four operands, and returns its four results."""
    module = assemble(path)
    data = np.stack(operands, axis=1).astype("<f4").tobytes()
    bindings = (
        Binding(0, 0, "operands", 0, len(data), "read-only-storage"),
        Binding(0, 1, "results", 0, len(data), "storage"),
    )
    plan = Plan(
        modules=(module,),
        buffers=(Buffer("operands", len(data), data), Buffer("results", len(data))),
        dispatches=(
            Dispatch(module.name, entry, (SAMPLES // _WIDTH, 1, 1), (_WIDTH, 1, 1), bindings),
        ),
        outputs=(),
    )
    results = np.frombuffer(runner.run(plan, ["results"])["results"], "<f4")
    return results.reshape(SAMPLES, 4).T
