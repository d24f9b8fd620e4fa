"""Indexing, gather and scatter give NumPy's results, and are defined where NumPy's are not."""

import numpy as np
import pytest

import samebits as sb
from samebits.arrays.compiling import compiled
from samebits.graph.layout import dense
from samebits.graph.tracing import Tracer
from samebits.kernels import tables
from samebits.kernels.lowering import lower
from samebits.kernels.program import Program
from samebits.ops.movement import PASTE
from samebits.ops.tables import GATHER, SCATTER
from tests.edits import assert_fails_if_edited, builtin_case
from tests.ops.moving import TYPES, fixture_of, noise, same
from tests.values import FLAVOURS, floats

device = fixture_of()
some = fixture_of("cpu", "lavapipe")

UFUNCS = {"add": np.add, "multiply": np.multiply, "minimum": np.minimum, "maximum": np.maximum}


def any_index(rng, shape):
    """Each kind of item, in any order."""
    items, together, axis = [], rng.integers(1, 4, rng.integers(3)), 0
    while axis < len(shape) and rng.random() < 0.9:
        n, kind = shape[axis], rng.integers(8)
        if kind == 0 and not any(item is ... for item in items):
            items.append(...)
            axis = int(rng.integers(axis, len(shape) + 1))
            continue
        if kind == 1:
            items.append(None)
            continue
        if kind == 2:
            items.append(int(rng.integers(-n, n)))
        elif kind < 6:
            ends = [None if rng.random() < 0.7 else int(rng.integers(-n - 1, n + 2)) for _ in "ab"]
            items.append(slice(*ends, int(rng.choice([1, 1, 1, 2, -1, -3]))))
        else:
            own = [1 if rng.random() < 0.3 else m for m in together[rng.integers(2) :]]
            items.append(rng.integers(-n, n, own))
        axis += 1
    if any(item is ... for item in items):
        items += [slice(None)] * (len(shape) - axis)
    return tuple(items)


def on(device, rng, index):
    """The index with some of its arrays on the device, in any type that holds them."""

    def moved(item):
        if not isinstance(item, np.ndarray) or rng.random() < 0.3:
            return item
        dtype = rng.choice(["i4", "i8", "i1", *["u4"] * 9 * bool(item.min() >= 0)])
        return sb.asarray(item.astype(dtype), device=device)

    return tuple(map(moved, index))


def calls(device, rounds):
    """An array or a view of one, on the host and on the device, and an index for each."""
    rng = np.random.default_rng(5)
    for turn in range(rounds if device.adapter else 8 * rounds):
        shape = tuple(rng.choice([1, 2, 3, 4, 8, 12], rng.integers(1, 5)).tolist())
        values = noise(rng, shape, TYPES[turn % len(TYPES)])
        x = sb.asarray(values, device=device)
        if turn % 4 == 0:
            values, x = values[::-1].T, x[::-1].T
        elif turn % 11 == 0:
            values, x = np.broadcast_to(values[:1], shape), sb.broadcast_to(x[:1], shape)
        index = any_index(rng, values.shape)
        yield rng, values, x, index, on(device, rng, index)


def test_any_index_reads_what_numpy_reads(device):
    for _, values, x, index, ours in calls(device, 90):
        same(x[ours], values[index], (values.shape, index))


def test_any_index_writes_what_numpy_writes_and_the_last_stays(device):
    for rng, values, x, index, ours in calls(device, 63):
        places = np.arange(values.size).reshape(values.shape)[index]
        given = noise(rng, places.shape[rng.integers(2) :], values.dtype)
        wanted = values.copy().reshape(-1).view(f"u{values.itemsize}")
        for at, value in np.broadcast(places, given.view(wanted.dtype)):
            wanted[at] = value
        same(sb.scatter(x, ours, given), wanted.view(x.dtype).reshape(x.shape), (x.shape, index))
        same(x, values)


@pytest.mark.parametrize("combine", UFUNCS)
def test_any_index_combines_as_ufunc_at(some, combine):
    rng = np.random.default_rng(6)
    for dtype in ["f4", "i4", "u4", "i8", "i1", "u1", "?"] * 3:
        shape = (4, 3, 6)
        index = any_index(rng, shape)
        values, given = (
            floats(rng, each) if dtype == "f4" else noise(rng, each, np.dtype(dtype))
            for each in (shape, np.empty(shape)[index].shape)
        )
        got = sb.scatter(sb.asarray(values, device=some), index, given, combine=combine)
        UFUNCS[combine].at(values, index, given)
        same(got, values, (dtype, index))


@pytest.mark.parametrize("flavour", ["edges", "subnormal", "cancelling"])
@pytest.mark.parametrize("combine", UFUNCS)
def test_floats_combine_as_the_library_does_one_at_a_time(device, combine, flavour):
    values, rows = floats(1, (9, 37), flavour), floats(2, (40, 37), flavour)
    keys = np.random.default_rng(3).integers(0, 8, 40)
    got = sb.scatter(sb.asarray(values, device=device), keys, rows, combine=combine)
    for key, row in zip(keys, rows, strict=True):
        values[key] = getattr(sb, combine)(sb.asarray(values[key], device="reference"), row)
    same(got, values)


@pytest.mark.parametrize("rows", [1, 3, 1000])
def test_runs_longer_than_a_block_are_added_in_order(some, rows):
    count = 4 * tables.BLOCK + 77
    keys, terms = np.random.default_rng(rows).integers(0, rows, count), floats(1, (count, 2))
    got = sb.scatter_add(sb.zeros((rows, 2), device=some), keys, terms)
    same(got, np.stack([np.cumsum(terms[keys == key], axis=0)[-1] for key in range(rows)]))


@pytest.mark.parametrize("flavour", FLAVOURS)
def test_long_runs_of_hard_values_are_added_as_numpy_adds_them(device, flavour):
    terms = floats(1, (150, 20), flavour)
    got = sb.scatter_add(sb.asarray(terms[:1], device=device), [0] * 149, terms[1:])
    with np.errstate(all="ignore"):
        sums = np.cumsum(terms, axis=0)[-1:]
    same(got, np.where(np.isnan(sums), np.float32(np.nan), sums))


def test_halves_are_added_in_float32_and_rounded_once(some):
    x = sb.full(2, 2048, dtype=sb.float16, device=some)
    same(sb.scatter_add(x, [0, 0, 1], 1), np.float16([2050, 2048]))


OUTSIDE = {
    "i4": [-4, 3, 2**31 - 1, -(2**31)],
    "u4": [3, 2**31, 2**32 - 1, 2**32 - 3],
    "i8": [-4, 2**32, 1 - 2**32, -(2**63)],
}


@pytest.mark.parametrize("dtype", OUTSIDE)
def test_an_index_out_of_range_on_a_device_reads_zeros_and_writes_nothing(device, dtype):
    values = np.arange(1, 13, dtype="f4").reshape(4, 3)
    x = sb.asarray(values, device=device)
    index = sb.asarray(np.array([*OUTSIDE[dtype], 1], dtype), device=device)
    read, written = np.zeros((4, 5), "f4"), values.copy()
    read[:, 4], written[:, 1] = values[:, 1], 0
    same(sb.take(x, index, axis=1), read)
    same(sb.take(x.T, index, axis=0), read.T)
    same(sb.compile(lambda x, index: x[:, index])(x, index), read)
    same(sb.scatter(x, np.s_[:, index], 0), written)
    same(sb.scatter(x.T, index, 0, combine="multiply"), written.T)
    with pytest.raises(IndexError, match="outside an axis of 3"):
        x.T[index]


def test_a_recorded_index_is_checked_and_stays_an_input(tmp_path):
    def rows(x, index):
        return x[index] + 1

    x = np.ones((3, 2), "f4")
    assert sb.record(tmp_path / "a", rows, inputs={"x": x, "index": np.int32([-1, 0])}).exists()
    with pytest.raises(IndexError):
        sb.record(tmp_path / "b", rows, inputs={"x": x, "index": np.int32([3])})


def test_an_index_from_another_device_is_read_back(some):
    x = sb.asarray([5, 6, 7], device=some)
    same(x[sb.asarray([-1, 0], device="reference")], np.int32([7, 5]))


def test_masks_and_nonzero(some):
    values = floats(1, (3, 4, 5), "zeros")
    values[0, 0, :2] = np.nan, 1e-45
    x, mask = sb.asarray(values, device=some), values != 0
    for ours, numpys in zip(sb.nonzero(x), np.nonzero(mask), strict=True):
        same(ours, numpys.astype("i8"))
    same(x[x > 0], values[values > 0])
    same(x[x > 99], values[values > 99])
    for index in (np.s_[:, mask[0]], np.s_[mask[:, 1, 1], ..., 2], np.s_[[True, False, True]]):
        same(x[index], values[index])
    same(sb.compile(lambda x: x[mask])(x), values[mask])
    same(sb.scatter(x, x > 0, 7), np.where(values > 0, np.float32(7), values))
    for function in (lambda x: x[x > 0], sb.nonzero, lambda y: y[x > 0]):
        with pytest.raises(sb.SamebitsError, match="shape depend on values"):
            sb.compile(function)(values)


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_along_an_axis(some, axis):
    values = floats(1, (3, 4, 5))
    x, order = sb.asarray(values, device=some), np.argsort(values, axis)
    same(sb.take(x, [[2], [-1]], axis=axis), np.take(values, [[2], [-1]], axis))
    same(sb.take(x, [59, 7]), np.take(values, [59, 7]))
    same(sb.take_along_axis(x, order[:1], axis=axis), np.take_along_axis(values, order[:1], axis))

    @sb.compile
    def there_and_back(x, order):
        rising = sb.take_along_axis(x, order, axis=axis)
        return rising, sb.put_along_axis(sb.zeros_like(x), order, rising, axis=axis)

    rising, back = there_and_back(x, order)
    same(rising, np.sort(values, axis))
    same(back, values)


def test_empty_arrays_and_indices(some):
    x, none = sb.ones((2, 3), device=some), sb.zeros((0, 3), device=some)
    same(x[[]], np.ones((0, 3), "f4"))
    same(none[:, [1, 2]], np.ones((0, 2), "f4"))
    same(sb.gather(none, sb.asarray([0], device=some)), np.zeros((1, 3), "f4"))
    same(sb.scatter(x, [], none), x)


@pytest.mark.parametrize("dtype", [sb.float32, sb.float16])
def test_a_paged_cache_is_written_in_place(some, dtype):
    def write(cache, pages, slots, values):
        return sb.scatter(cache, (pages, slice(None), slots), values)

    wanted, given = np.zeros((6, 2, 4, 8), dtype), floats(1, (3, 2, 8)).astype(dtype)
    cache, pages, slots = sb.asarray(wanted, device=some), np.int32([5, 0, 5]), np.int32([1, 1, 3])
    written = compiled(write, donated=1)(cache, pages, slots, given)
    wanted[pages, :, slots] = given
    same(written, wanted)
    same(cache, wanted)


REFUSED = {
    "outside an axis of 2": (IndexError, lambda x: x[2]),
    "index -4 is outside": (IndexError, lambda x: x[:, [0, -4]]),
    f"index {2**64 - 1} is": (IndexError, lambda x: x[np.uint64([2**64 - 1])]),
    "index 6 is": (IndexError, lambda x: sb.take(x, [6])),
    "index 3 is": (IndexError, lambda x: sb.scatter(x, (0, [3]), 1)),
    "too many indices": (IndexError, lambda x: x[0, 0, 0]),
    "one ellipsis": (IndexError, lambda x: x[..., ...]),
    "mask's axis of 3": (IndexError, lambda x: x[np.zeros(3, bool)]),
    "not of float64": (ValueError, lambda x: x[1.0]),
    r"not of bool \(\)": (ValueError, lambda x: x[True]),
    "not an array": (ValueError, lambda x: x[[[0], [0, 1]]]),
    "cannot broadcast": (ValueError, lambda x: x[[0, 1], [0, 1, 2]]),
    "use a mask as": (ValueError, lambda x: sb.take(x, [True])),
    "as many axes": (ValueError, lambda x: sb.take_along_axis(x, [0])),
    "no combine 'mean'": (ValueError, lambda x: sb.scatter(x, 0, 1, combine="mean")),
    "cannot be broadcast": (ValueError, lambda x: sb.scatter(x, 0, [1, 2])),
    "float32 are needed, not int32": (ValueError, lambda x: sb.scatter(x, 0, np.int32([1]))),
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_wrong_index_is_refused_with_the_cause(message):
    error, call = REFUSED[message]
    with pytest.raises(error, match=message):
        call(sb.ones((2, 3), device="cpu"))


@pytest.mark.parametrize(
    ("strides", "offset"), [((3, 1), 8), ((3, -1), 0), ((1, 1), 0), ((0, 1), 0), ((3,), 0)]
)
def test_no_graph_pastes_outside_an_array_or_twice_in_a_place(strides, offset):
    x, part = np.zeros((4, 3), "f4"), np.zeros((2, 2), "f4")
    Tracer()(PASTE, x, part, strides=(3, 1), offset=7)
    with pytest.raises(sb.SamebitsError):
        Tracer()(PASTE, x, part, strides=strides, offset=offset)


def test_an_embedding_larger_than_a_binding_takes_few_dispatches():
    trace = Tracer()
    table = trace.view(dense((50257, 768)), sb.float32, donated=True)
    keys = trace.view(dense((4096,)), sb.uint32)
    added = trace(SCATTER, table, keys, trace(GATHER, table, keys), combine="add")
    lower(program := Program("auto"), trace.graph([added]))
    assert len(program.dispatches) < 12
    assert max(b.size for d in program.dispatches for b in d.bindings) <= 128 << 20


@pytest.mark.parametrize(
    ("text", "stand_in", "name"),
    [
        ("kept = select(vec4u(), kept, bound);", "", "moves-packed"),
        ("& vec4(params.fills != 0u)", "", "moves-packed"),
        ("f_add(a.x, b.x)", "tame_add(a.x, b.x)", "scatter/auto"),
        ("f_mul(a.x, b.x)", "tame_mul(a.x, b.x)", "scatter/auto"),
        ("if is_float & (max", "if false & (max", "scatter/auto"),
        ("(least >= (27u << 24u) - 1u) &", "", "scatter-runs/auto"),
        ("& (most < (227u << 24u))", "", "scatter-runs/auto"),
    ],
)
def test_a_case_fails_without_the_guard(swiftshader, text, stand_in, name):
    assert_fails_if_edited(swiftshader, builtin_case(name), text, stand_in)
