"""What crosses to a worker."""

import operator
from contextlib import closing

import pytest

from samebits.plan import Buffer, Module, Plan
from samebits.runners.worker import Worker


class Interrupted(str):
    """Text that, as it is pickled, does what another adapter's thread may do at that moment."""

    def meanwhile(self):
        pass

    def __reduce__(self):
        self.meanwhile()
        return str, (str(self),)


def plan_of(module, buffer):
    return Plan((Module(module, "// text"),), (Buffer(buffer, 4, b"word"),), (), ())


@pytest.mark.parametrize("hashed", ["plan", "module", "buffer"])
def test_a_plan_arrives_whole_while_another_thread_works_out_its_hashes(hashed):
    names = {"module": Interrupted("k"), "buffer": Interrupted("words")}
    plan = plan_of(**names)
    part = {"plan": plan, "module": plan.modules[0], "buffer": plan.buffers[0]}[hashed]
    names.get(hashed, names["module"]).meanwhile = lambda: part.sha256

    with closing(Worker()) as worker:
        arrived = worker.call(60, operator.getitem, [plan], 0)
    assert "sha256" in vars(part)
    expected = plan_of("k", "words")
    assert (arrived, arrived.sha256) == (expected, expected.sha256)
