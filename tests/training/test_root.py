"""The Merkle root is one function of names, types, shapes and values, on every device."""

import hashlib

import numpy as np
import pytest

import samebits as sb
from samebits.cpu import machine
from samebits.cpu.kernels import hashing
from samebits.graph.evaluation import Evaluator
from samebits.graph.tracing import Tracer
from samebits.kernels.lowering import lower
from samebits.kernels.program import Program
from samebits.ops.hashing import SHA256_PIECES
from samebits.training.composing import form_of
from samebits.training.format.state import Checkpoint
from samebits.training.journal import View
from samebits.training.rooting import Roots

RNG = np.random.default_rng(0)
STATE = {
    "a": RNG.standard_normal((300, 70), "f4"),
    "b": RNG.integers(0, 2, 1025).astype(bool),
    "c": np.zeros((0, 3), "f4"),
    "d": np.array(-5, "i8"),
    "é": RNG.standard_normal(7).astype("f2"),
}


def root_on(device, state):
    roots = Roots(sb.device(device), 2)
    arrays = {name: sb.asarray(x, device=device) for name, x in state.items()}
    roots.add({name: View(x._data, x._layout, x._dtype) for name, x in arrays.items()}, None)
    return roots.read()[0][0]


def test_every_device_and_a_checkpoint_give_the_root_that_the_docs_define(tmp_path):
    def level(data):
        pieces = [data[at : at + 1024].ljust(1024, b"\0") for at in range(0, len(data), 1024)]
        return b"".join(hashlib.sha256(piece).digest() for piece in pieces)

    top = level(level(b"".join(level(x.tobytes()) for x in STATE.values())))
    names = '[["a","float32",[300,70]],["b","bool",[1025]],["c","float32",[0,3]],["d","int64",[]],'
    names += '["é","float16",[7]]]'
    wanted = hashlib.sha256(b"samebits state 1\n" + names.encode() + top).hexdigest()
    assert len(top) == 32
    assert {root_on(device, STATE) for device in ("reference", "cpu", "lavapipe")} == {wanted}
    checkpoint = Checkpoint(0, {name: form_of(x.shape, x.dtype) for name, x in STATE.items()})
    (tmp_path / "checkpoints").mkdir()
    values = b"".join(STATE[name].tobytes() for name in checkpoint.order)
    (tmp_path / checkpoint.name).write_bytes(checkpoint.header + values)
    assert checkpoint.root(tmp_path) == wanted


def test_a_name_a_type_a_shape_or_one_bit_changes_it():
    a = STATE["a"]
    last = a.copy()
    last.view("u4")[-1, -1] ^= 1
    padded = np.append(STATE["é"], np.float16(0))
    changes = [{}, {"a": a.view("u4")}, {"a": a.reshape(70, 300)}, {"a": last}, {"é": padded}]
    states = [STATE | change for change in changes] + [{f"{k}.": x for k, x in STATE.items()}]
    assert len({root_on("reference", state) for state in states}) == len(states)


@pytest.mark.parametrize("binding_words", [1024, 2**25])
def test_arrays_larger_than_a_binding_are_hashed_in_runs(lavapipe, binding_words):
    tracer, program = Tracer(), Program(binding_words=binding_words)
    arrays = [RNG.integers(0, 256, n, "u1") for n in (30_001, 3, 3072, 9000)]
    graph = tracer.graph([tracer(SHA256_PIECES, *arrays)])
    plan = program.plan({"out": lower(program, graph).outputs[0]})
    (found,) = plan.result(lavapipe.run(plan, plan.result_buffers())).outputs
    assert found == Evaluator(graph)()[0].tobytes()


@pytest.mark.parametrize("lanes", [4, 8, 16])
def test_each_width_of_vector_on_the_cpu(monkeypatch, lanes):
    monkeypatch.setattr(machine.Target, "lanes", lanes)
    arrays = [RNG.integers(0, 256, n, "u1") for n in (70_001, 16 * 1024, 5)]
    found = hashing._compiled.__wrapped__(machine.target())(*arrays)
    assert np.array_equal(found, SHA256_PIECES.reference(*arrays))
