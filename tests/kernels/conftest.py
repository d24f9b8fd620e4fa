import numpy as np
import pytest

from samebits.kernels import ops
from samebits.kernels.program import BINDING_WORDS, Program

TYPES = {"float32": "f32", "uint32": "u32", "int32": "i32"}


@pytest.fixture(scope="session")
def compute():
    """Runs one kernel on a runner, and returns its result as an array."""

    def run(runner, arithmetic, name, *arrays, binding_words=BINDING_WORDS, **options):
        program = Program(arithmetic, binding_words=binding_words)
        given = [program.input(x.shape, TYPES[x.dtype.name], x.tobytes()) for x in arrays]
        out = getattr(ops, name)(program, *given, **options)
        data = runner.run(program.plan({"out": out}), [out.buffer])[out.buffer]
        dtype = next(dtype for dtype, type in TYPES.items() if type == out.type)
        return np.frombuffer(data, dtype)[: out.size].reshape(out.shape)

    return run
