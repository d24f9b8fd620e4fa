import numpy as np
import pytest

from samebits.kernels.program import BINDING_WORDS, Program
from tests.graphs import append


@pytest.fixture(scope="session")
def compute():
    """Runs one kernel on a runner, and returns its result as an array."""

    def run(runner, arithmetic, name, *arrays, binding_words=BINDING_WORDS, **options):
        program = Program(arithmetic, binding_words=binding_words)
        out = append(program, name, *arrays, **options)
        data = runner.run(program.plan({"out": out}), [out.buffer])[out.buffer]
        return np.frombuffer(data, out.dtype)[: out.size].reshape(out.shape)

    return run
