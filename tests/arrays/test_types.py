"""How types meet, come in and go out, and that every device and tool takes each of them."""

import hashlib
import itertools
import operator
import warnings

import ml_dtypes
import numpy as np
import pytest

import samebits as sb
from samebits import ops
from samebits.cases.builtin import builtin_cases
from samebits.cases.execution import run_plan
from samebits.cases.user import check_suite
from samebits.dtypes import BFLOAT16, FLOAT32, HALVES, NAMES
from samebits.ops.scalar.casting import astype
from samebits.ops.scalar.declaring import Elementwise
from samebits.reference.samples import scalars

each_type = pytest.mark.parametrize("dtype", NAMES, ids=NAMES.get)


def array(x, dtype=None):
    return sb.asarray(x, dtype=dtype, device="reference")


def holds(x, dtype, values):
    return x.dtype == dtype and np.asarray(x, object).tolist() == values


def exactly(x):
    return [str(n) if n != n else n for n in np.asarray(x, object).tolist()]


@each_type
def test_a_type_can_be_cast_only_to_those_that_hold_its_values(dtype):
    x = array(scalars(dtype))
    for other in NAMES:
        assert sb.can_cast(x, other) == (exactly(x.astype(other)) == exactly(x)), other


def test_promotion_is_numpys_where_we_have_its_type_and_never_rounds():
    for a, b in itertools.product(set(NAMES) - {BFLOAT16}, repeat=2):
        if (wanted := np.promote_types(a, b)) == np.float64:
            with pytest.raises(sb.SamebitsError, match=r"would be rounded.*sb\.astype"):
                sb.result_type(a, b)
        else:
            assert sb.result_type(a, b) == (np.int32 if wanted == np.int16 else wanted)
    assert sb.result_type(sb.bfloat16, sb.float16) == sb.float32
    for dtypes in itertools.combinations(set(NAMES) - {sb.int32, sb.uint32, sb.int64}, 3):
        assert len({sb.result_type(*order) for order in itertools.permutations(dtypes)}) == 1


def test_a_number_takes_the_type_of_the_array_beside_it():
    small, truth = array([200, 1], sb.uint8), array([True, False], sb.bool)
    assert holds(small + 100, sb.uint8, [44, 101])
    assert holds(small - [1, True], sb.uint8, [199, 0])
    assert holds(small + np.int64(1), sb.uint8, [201, 2])
    assert holds(small / 400, sb.float32, [0.5, float(np.float32(1 / 400))])
    assert holds(small * 0.5, sb.float32, [100, 0.5])
    assert holds(truth + 1, sb.int32, [2, 1])
    assert holds(truth / 2, sb.float32, [0.5, 0])
    assert holds(truth & True, sb.bool, [True, False])
    assert holds(array([1], sb.int64) + 2**62, sb.int64, [2**62 + 1])
    assert holds(array([1], sb.uint32) | 2**31, sb.uint32, [2**31 + 1])
    assert holds(array([1], sb.float16) + 2.0**-20, sb.float32, [1 + 2.0**-20])
    assert holds(sb.where(truth, 1, 0), sb.int32, [1, 0])
    assert holds(sb.where(truth, 1, 0.5), sb.float32, [1, 0.5])
    assert holds(sb.where([False, True], small, 7), sb.uint8, [7, 1])
    assert holds(sb.equal(array(2**24 + 1), 2**24), sb.bool, False)


def test_what_the_first_release_made_of_numbers_stays(monkeypatch):
    monkeypatch.setenv("SAMEBITS_DEVICE", "reference")
    assert holds(array([True, False]), sb.int32, [1, 0]) and holds(array(True), sb.int32, 1)
    assert holds(array([]), sb.float32, []) and holds(array(range(2)), sb.int32, [0, 1])
    assert holds(sb.maximum(1, [True, 2]), sb.float32, [1, 2])
    assert holds(sb.minimum(np.int32(1), 2**40), sb.float32, 1)
    assert holds(sb.sqrt([4, np.int64(9)]), sb.float32, [2, 3])
    assert holds(array([1.0]) * (2**24 + 1), sb.float32, [2**24])
    assert holds(array([1.0]) + np.float64(2) + np.uint64(3) + True, sb.float32, [7])
    assert holds(array([1.0]) + [np.float32([2]), [3]], sb.float32, [[3], [4]])  # noqa: RUF005
    assert type(array([1.0]) == 1) is np.ndarray


@pytest.mark.parametrize("dtype", HALVES, ids=NAMES.get)
def test_a_half_computes_as_float32(dtype):
    x = array([[0.5, -3], [2, 1]], dtype)
    for function in (sb.exp, sb.softmax, sb.sum, operator.pos, lambda x: x * x, lambda x: x @ x):
        assert sb.digest(function(x)) == sb.digest(function(x.astype(sb.float32)))
    assert x.mT.dtype == dtype and float(x[0][1]) == -3 and (x == x.astype(sb.float32)).all()
    assert NAMES[dtype] in repr(x)


def test_a_type_that_is_asked_for_is_a_cast():
    assert holds(array([1.9, -1.9, 1e30], "int8"), sb.int8, [1, -1, 127])
    assert holds(array([0, 2, 1e-60], bool), sb.bool, [False, True, True])
    assert holds(array([2**63 - 1], np.int64), sb.int64, [2**63 - 1])
    assert holds(array(1 + 2**-11 + 2**-40, sb.float16), sb.float16, 1 + 2**-10)
    assert holds(array(np.int16([-300]), sb.uint8), sb.uint8, [212])
    assert holds(array(np.uint64([2**40]), sb.float32), sb.float32, [2**40])
    assert holds(array(np.float64(2.5), sb.int64), sb.int64, 2)
    assert holds(array([[], []], sb.bfloat16), sb.bfloat16, [[], []])
    x = array([1.0])
    assert sb.asarray(x, dtype=sb.float32, copy=False) is x and x.to_device("reference") is x
    assert (
        x.to_device("cpu").device is sb.astype(x, sb.int8, device="cpu").device is sb.device("cpu")
    )


def test_the_limits_and_kinds_of_types():
    for dtype, name in NAMES.items():
        theirs = np.dtype(getattr(ml_dtypes, name, name))
        assert getattr(sb, name) == dtype == array([], theirs).dtype
        for kind in ("bool", "signed integer", "unsigned integer", "integral", "numeric"):
            assert sb.isdtype(dtype, kind) == np.isdtype(np.dtype(name.replace("bf", "f")), kind)
        if sb.isdtype(dtype, "real floating"):
            got, wanted = sb.finfo(dtype), ml_dtypes.finfo(theirs)
        elif sb.isdtype(dtype, (sb.bool, "complex floating")):
            continue
        else:
            got, wanted = sb.iinfo(array([1], dtype)), np.iinfo(theirs)
        assert got[:-1] == tuple(np.array(getattr(wanted, f)).item() for f in got._fields[:-1])


def test_ml_dtypes_bfloat16_comes_in_and_goes_out():
    values = np.array([[1.5, -0.0], [3e38, 1e-40]], ml_dtypes.bfloat16).T
    x = array(values)
    assert x.dtype == sb.bfloat16 and sb.digest(x) == sb.digest(values)
    assert np.asarray(x, ml_dtypes.bfloat16).tobytes() == values.tobytes()
    assert np.asarray(x, np.float32).tobytes() == values.astype(np.float32).tobytes()


class Foreign:
    """Another library's array, which has DLPack and nothing else."""

    def __init__(self, x, versioned):
        self.x, self.versioned, self.__dlpack_device__ = x, versioned, x.__dlpack_device__

    def __dlpack__(self, **options):
        return self.x.__dlpack__(**options if self.versioned else {})


@each_type
@pytest.mark.parametrize("versioned", [False, True])
def test_dlpack_both_ways(dtype, versioned):
    x = array(np.resize(scalars(dtype), (3, 5))).T
    back = sb.from_dlpack(Foreign(x, versioned), device="cpu")
    assert (back.dtype, back.shape, sb.digest(back)) == (dtype, (5, 3), sb.digest(x))
    if dtype != BFLOAT16:
        assert np.from_dlpack(x).tobytes() == np.asarray(x).tobytes()
    with pytest.raises(BufferError, match="copy"):
        x.__dlpack__(copy=False)
    with pytest.raises(BufferError, match="copy"):
        sb.from_dlpack(Foreign(x, versioned), copy=False)


def test_numpy_gives_its_own_result_and_warns_if_that_may_be_rounded():
    values = np.float32([[1, 2], [3, 5]])
    x = array(values)
    for function in (np.sum, np.mean, np.cumsum, np.linalg.norm, lambda x: np.dot(values, x)):
        with pytest.warns(UserWarning, match=r"by NumPy's rules.*np\.asarray") as caught:
            assert np.array_equal(function(x), function(values))
        assert [warning.filename for warning in caught] == [__file__]
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        for function in (np.max, np.all, np.argmax, np.shape, np.sort, np.ravel, np.concatenate):
            assert np.array_equal(function(x), function(values))
        assert np.allclose(x, values) and np.sum(x > 1) == 3
        assert sb.compile(lambda x: x * np.size(x))(x).shape == (2, 2)
    with pytest.raises(TypeError):
        np.copyto(x, values)


@pytest.mark.filterwarnings("ignore:.*by NumPy's rules")
def test_numpys_functions_see_the_values_of_bfloat16():
    values = np.float32([1, -2, 0.5, -1])
    x = array(values, sb.bfloat16)
    for function in (
        *(np.sort, np.argsort, np.argmax, np.min, np.mean),
        lambda x: np.stack([x, x]),
        lambda x: np.allclose(values, b=x),
        lambda x: np.sum(a=x, where=x > 0),
    ):
        assert np.array_equal(function(x), function(values))


@each_type
def test_values_are_read_as_pythons_numbers(dtype):
    x, wanted = array([[1, 0]], dtype), np.array([[1, 0]], FLOAT32 if dtype in HALVES else dtype)
    assert repr((x.tolist(), x[:, 0].item())) == repr((wanted.tolist(), wanted.item(0)))
    assert 1 in x and 2 not in x


def test_only_an_integer_of_no_axes_is_an_index():
    assert "abc"[array(1)] == "b"
    assert np.arange(5)[array([1])].shape == (1,)
    for other in (array(1.0), array([1]), array(1, sb.bool)):
        with pytest.raises(TypeError, match="is an index"):
            operator.index(other)


REFUSED = {
    "add cannot mix int32 and float32": lambda: array([1]) + array([1.0]),
    "multiply cannot mix int32 and float32": lambda: array([1]) * 0.5,
    "divide takes float32 arrays, not int32": lambda: array([1]) / 2,
    "256 does not fit uint8": lambda: array([1], sb.uint8) + 256,
    "-1 does not fit uint32": lambda: array([-1], sb.uint32),
    "add takes float32, int8.* not bool": lambda: (array([1]) > 0) + True,
    "bitwise_and takes bool, int8.* not float32": lambda: array([1.0]) & 1,
    "where takes bool and then .* not int32": lambda: sb.where(array([1]), 1.0, 2.0),
    "logical_not takes bool arrays, not int32": lambda: sb.logical_not(array([1])),
    "holds one of bool.* not float64": lambda: array([1], float),
    "not complex64": lambda: array([1]).astype("c8"),
    "not None": lambda: sb.astype(array([1]), None),
    "uint64 is never converted": lambda: array(np.uint64([2**63]), sb.float32),
    "one shape": lambda: array([[1.0], [1.0, 2.0]], sb.float16),
    "needs no copy": lambda: sb.asarray([1.0], device="cpu", copy=False),
    "finfo takes a float type": lambda: sb.finfo(sb.int8),
    "iinfo takes an integer type": lambda: sb.iinfo(sb.bool),
    "no kind 'float'": lambda: sb.isdtype(sb.float32, "float"),
    "has no __dlpack__": lambda: sb.from_dlpack([1]),
    "astype takes .* not {'dtype': 'int8'}": lambda: array([1.0])._apply(astype, dtype="int8"),
    'on the right, use .*order="blocked"': lambda: array([[1.0]]) @ array([[[1.0]]]),
    r"cast it with np\.asarray\(x, np\.float32": lambda: array(memoryview(np.ones(1))),
    "mT needs two axes": lambda: array([1]).mT,
}


@pytest.mark.parametrize("message", REFUSED)
def test_what_would_round_or_has_no_meaning_is_refused(message):
    with pytest.raises(sb.SamebitsError, match=message):
        REFUSED[message]()


def mixed(x):
    """The type is read through a view and written, in a count that fills no whole word."""
    y = sb.where(x.T > 0, x.T, sb.floor_divide(x.T, 3))
    return {"same": y.astype(x.dtype), "bool": sb.not_equal(x, x[0]), "long": x.astype(sb.int64)}


def digests(arrays):
    return [(x.dtype, x.shape, sb.digest(x)) for x in arrays.values()]


@each_type
def test_every_device_takes_every_type(dtype, gpu, soft, narrow, soil):
    values = np.resize(scalars(dtype), (129, 131))
    wanted = digests(mixed(array(values)))
    for device in (gpu, soft, narrow, sb.device("cpu")):
        if device is not gpu and not gpu.name.startswith("lavapipe"):
            continue
        if device.adapter:
            soil(device, 0xFFFFFFFF)
        x = sb.asarray(values, device=device)
        assert digests(sb.compile(mixed)(x)) == wanted, device
        if device is not gpu:
            assert digests(mixed(x)) == wanted, device
        assert not any(y.size for y in mixed(x[:1][:, :0]).values())


@each_type
def test_a_hash_is_of_the_elements_bytes(dtype, one_gpu):
    for count in (0, 1, 7, 8):
        values = np.resize(scalars(dtype)[::-1], count + 1)
        x, wanted = sb.asarray(values, device=one_gpu)[1:], hashlib.sha256(values[1:].tobytes())
        assert sb.digest(x) == sb.sha256(x) == wanted.hexdigest()
        assert sb.sha256(values[1:], device="reference") == wanted.hexdigest()


@each_type
def test_a_recording_takes_every_type(dtype, tmp_path, lavapipe):
    values = np.resize(scalars(dtype)[::-1], (3, 3))

    def function(x):
        return {"same": x.T.astype(FLOAT32 if dtype != FLOAT32 else sb.int64).astype(dtype)}

    (case,) = check_suite(sb.record(tmp_path, function, inputs={"x": values})).cases
    wanted = np.asarray(function(array(values))["same"]).tobytes()
    assert run_plan(lavapipe, case.plan).outputs == (wanted + bytes(-len(wanted) % 4),)


def test_every_signature_is_in_a_case():
    rows, found = {case.row for case in builtin_cases()}, set()
    for example in ops.examples():
        assert (example.same_as or example.name) in rows
        for node in example.trace()[0].nodes:
            if node.primitive.scalar:
                found.add((node.primitive, tuple(x.dtype for x in node.operands), node.options))
    for p in ops.primitives().values():
        if isinstance(p, Elementwise) and p.examples:
            for types, options in itertools.product(p.types, p.options):
                assert (p, types, tuple(sorted(options.items()))) in found
