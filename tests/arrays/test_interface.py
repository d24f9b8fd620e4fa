"""What the library takes, what it refuses, and what it says when it does."""

import copy
import pickle
import subprocess
import sys

import numpy as np
import pytest

import samebits as sb
from tests.values import assert_same_bits, floats


def on_cpu(*shape, dtype="f4"):
    return sb.asarray(np.ones(shape, dtype), device="cpu")


def test_the_public_names():
    names = (
        "Array Device SamebitsError adapters asarray attention device digest exp layernorm matmul "
        "matmul_q16 maximum minimum philox record rmsnorm rope sha256 sigmoid softmax sqrt sum "
        "uniform"
    )
    assert set(names.split()) <= set(dir(sb))
    assert all(getattr(sb, name).__doc__ for name in names.split())


def test_the_cpu_needs_no_wgpu():
    script = (
        "import sys, samebits as sb; sb.digest(sb.exp(sb.asarray([1.0], device='cpu')));"
        "sys.exit('wgpu' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_devices_are_chosen_by_part_of_a_name():
    assert sb.device() is sb.device("auto") and sb.device().adapter == sb.adapters()[0]
    assert sb.device("CPU") is sb.device("cpu", arithmetic="soft")
    for adapter in sb.adapters():
        assert sb.device(adapter) is sb.device(adapter.name.upper())
    assert sb.device("swift", arithmetic="soft").arithmetic == "soft"
    with pytest.raises(sb.SamebitsError, match=r"no device matches 'tpu'.*cpu, .*SwiftShader"):
        sb.device("tpu")


def test_any_layout_of_host_memory_gives_the_same_array(one_gpu):
    x = floats(1, (6, 10))
    read_only = np.broadcast_to(x[0], (6, 10))
    for values in (x.T, x[::2, ::-3], x.astype(">f4"), read_only, x[0, 0], x.tolist()):
        wanted = np.array(values, "f4", order="C")
        assert_same_bits(sb.asarray(values, device=one_gpu), wanted)
        assert sb.digest(values) == sb.digest(wanted)


@pytest.mark.parametrize("size", [3, 300])
def test_an_array_shares_no_memory_with_the_host(one_gpu, size):
    for device in (one_gpu, "cpu"):
        values = np.ones(size, "f4")
        x = sb.asarray(values, device=device)
        values[:] = 2
        np.asarray(x)[:] = 3
        assert (np.asarray(x) == 1).all()


def test_numbers_and_host_arrays_join_the_device(one_gpu):
    values = floats(2, (3, 3))
    x = sb.asarray(values, device=one_gpu)
    for got, wanted in [
        (0.1 - x, np.float32(0.1) - values),
        (2 / x, 2 / values),
        (values * x, values * values),
        (x + [1, 2, 3], values + np.float32([1, 2, 3])),  # noqa: RUF005
        (values @ x, sb.asarray(values, device="cpu") @ values),
        (x * 1e39, values * np.inf),
    ]:
        assert got.device is one_gpu
        assert_same_bits(got, wanted)


def test_products_of_vectors_and_stacks_have_numpys_shapes(one_gpu):
    for a, b in [((5,), (5,)), ((5,), (5, 2)), ((3, 5), (5,)), ((2, 3, 5), (5, 4)), ((2, 0), (0,))]:
        x, y = np.round(floats(3, a) * 4), np.round(floats(4, b) * 4)
        assert_same_bits(sb.asarray(x, device=one_gpu) @ y, x @ y + np.float32(0))


def test_an_array_acts_as_a_python_value():
    x = sb.asarray([[1, 2], [3, 4]], device="cpu")
    assert (x.dtype, x.ndim, x.size, len(x)) == (np.int32, 2, 4, 2)
    assert [int(row[0]) for row in x] == [1, 3]
    assert float(sb.sum(on_cpu(2, 3))) == 6 and f"{sb.sum(on_cpu(2)):.1f}" == "2.0"
    assert sb.asarray([[1, 2], (3, 4.5)], device="cpu").dtype == np.float32
    assert repr(x) == "Array(shape=(2, 2), dtype=int32, device='cpu')"
    assert copy.deepcopy(x) is x
    with pytest.raises(TypeError, match=r"pickle np\.asarray"):
        pickle.dumps(x)
    with pytest.raises(TypeError):
        np.exp(on_cpu(2))


REFUSED = {
    r"float64 is never converted.*astype\(np.float32\)": lambda: sb.asarray(np.ones(2)),
    r"int16 is never converted.*astype\(np.int32\)": lambda: sb.asarray(np.ones(2, "i2")),
    "float64 is never converted": lambda: on_cpu(2) + np.ones(2),
    "complex64 is never": lambda: sb.digest(np.ones(2, "c8")),
    "not this str": lambda: sb.asarray("1.0"),
    "not this NoneType": lambda: on_cpu(2) * None,
    "one shape": lambda: sb.asarray([[1.0], [1.0, 2.0]]),
    "does not fit int32": lambda: sb.asarray([2**31]),
    "at most 32 axes": lambda: sb.asarray((loop := [1.0], loop.append(loop))[0]),
    "has at most 32": lambda: on_cpu(1).reshape([1] * 33),
    "an array has at most": lambda: sb.asarray([np.ones([1] * 32, "f4")]),
    r"\(seed, 0\), not \{1, 2\}": lambda: sb.philox(1, key={1, 2}),
    "auto> and <.*soft>": lambda: (
        sb.asarray(1.0) + sb.asarray(1.0, device=sb.device(arithmetic="soft"))
    ),
    "masked array": lambda: sb.asarray(np.ma.ones(2, "f4")),
    "exp takes float32 arrays, not int32": lambda: sb.exp(on_cpu(2, dtype="i4")),
    "matmul_q16 takes int32": lambda: sb.matmul_q16(on_cpu(2, 2), on_cpu(2, 2)),
    r"broadcast the shapes \(2, 3\) and \(2,\)": lambda: on_cpu(2, 3) - on_cpu(2),
    r"matmul needs.*not \(2, 3\) and \(2, 3\)": lambda: on_cpu(2, 3) @ on_cpu(2, 3),
    r"cannot be reshaped to \(4, -1\)": lambda: on_cpu(2, 3).reshape(4, -1),
    "from -2 to 1, not 2": lambda: sb.sum(on_cpu(2, 3), axis=2),
    "no order 'pairwise'": lambda: sb.softmax(on_cpu(2), order="pairwise"),
    r"weight of shape \(3,\), not \(2,\)": lambda: sb.rmsnorm(on_cpu(2, 3), on_cpu(2)),
    "eps must be": lambda: sb.layernorm(on_cpu(3), on_cpu(3), on_cpu(3), eps=-1e-5),
    "D even": lambda: sb.rope(on_cpu(2, 2, 3)),
    "131072 positions": lambda: sb.rope(on_cpu(2, 2, 2), offset=131071),
    "divide the heads": lambda: sb.attention(on_cpu(1, 3, 2), on_cpu(1, 2, 2), on_cpu(1, 2, 2)),
    "two 32-bit words": lambda: sb.philox(1, key=5),
    "at least 0, not -1": lambda: sb.uniform((2, -1), key=(0, 0)),
    "encode the text": lambda: sb.sha256("abc"),
    "not one number": lambda: float(on_cpu(2)),
    "no arithmetic 'fast'": lambda: sb.device(arithmetic="fast"),
    "different devices.*asarray": lambda: on_cpu(2) + sb.asarray([1.0, 2.0], device="lavapipe"),
}


@pytest.mark.parametrize("message", REFUSED)
def test_wrong_arguments_are_refused_with_the_cause(message):
    with pytest.raises(sb.SamebitsError, match=message) as caught:
        REFUSED[message]()
    assert isinstance(caught.value, ValueError)


def test_an_array_too_large_for_the_device_is_refused_and_the_device_lives_on(gpu):
    column = sb.asarray(np.ones((1 << 20, 1), "f4"), device=gpu)
    for too_large in (
        lambda: column + column.T,
        lambda: column @ column.T,
        lambda: sb.philox(1 << 50, key=(0, 0), device=gpu),
        lambda: sb.asarray(np.broadcast_to(np.float32(1), (1 << 40,)), device=gpu),
        lambda: sb.uniform(1 << 40, key=(0, 0), device="cpu"),
    ):
        with pytest.raises(sb.SamebitsError, match=r"cannot hold an array of [\d,]+ bytes"):
            too_large()
    assert float(sb.sum(column)) == 1 << 20
