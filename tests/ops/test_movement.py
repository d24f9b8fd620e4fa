"""Creation, views, joining and padding give NumPy's results, in every type."""

from fractions import Fraction

import numpy as np
import pytest

import samebits as sb
from samebits.graph.layout import dense
from samebits.graph.tracing import Tracer
from samebits.kernels.lowering import lower
from samebits.kernels.program import MAX_WORKGROUPS, Program
from samebits.ops.movement import CONCAT
from tests.graphs import graph_of
from tests.ops.moving import TYPES, fixture_of, noise, same
from tests.values import floats

device = fixture_of()
some = fixture_of("cpu", "lavapipe")
roomy = fixture_of("cpu", "lavapipe", "swiftshader", "llvmpipe", "slim")

# Each takes a library, and an array of shape (3, 1, 4, 6).
VIEWS = [
    lambda xp, x: xp.permute_dims(x, (2, -1, 0, 1)),
    lambda xp, x: xp.matrix_transpose(x),
    lambda xp, x: xp.moveaxis(x, (0, -1), (2, 0)),
    lambda xp, x: xp.expand_dims(x, axis=(0, -1)),
    lambda xp, x: xp.squeeze(x, axis=-3),
    lambda xp, x: xp.reshape(x[::2], (2, -1, 2)),
    lambda xp, x: xp.broadcast_to(x, (2, 3, 5, 4, 6)),
    lambda xp, x: xp.broadcast_arrays(x[:, 0], x)[0],
    lambda xp, x: xp.flip(x),
    lambda xp, x: xp.flip(x, axis=(0, -1)),
    lambda xp, x: xp.unstack(x, axis=2)[3],
    lambda xp, x: xp.split(x, 3, axis=-1)[1],
    lambda xp, x: xp.split(x, [1, -2], axis=-1)[1],
    lambda xp, x: xp.meshgrid(x[0, 0, 0], x[0, 0, :, 1], x[:, 0, 0, 0])[0],
    lambda xp, x: xp.meshgrid(x[0, 0, 0], x[0, 0, :, 1], indexing="ij")[1],
]
COPIES = [
    lambda xp, x: xp.concat([x[..., ::-2], x[..., :0], x, x[..., 1:2]], axis=-1),
    lambda xp, x: xp.concat([x, x[::-1]]),
    lambda xp, x: xp.concat([x.T, x[0, 0, 0, 1:]], axis=None),
    lambda xp, x: xp.concat([x[:0], x[:0, :, 1:]], axis=2),
    lambda xp, x: xp.stack([x, xp.flip(x), x], axis=-1),
    lambda xp, x: xp.tile(x, (2, 1, 3)),
    lambda xp, x: xp.tile(x[0, 0, 0], (2, 0, 3)),
    lambda xp, x: xp.repeat(x, 3, axis=2),
    lambda xp, x: xp.repeat(x[0], 2),
    lambda xp, x: xp.repeat(x, [2, 0, 1], axis=0),
    lambda xp, x: xp.roll(x, 77),
    lambda xp, x: xp.roll(x, (-1, 6, 2), axis=(0, 3, 2)),
    lambda xp, x: xp.tril(x, k=1),
    lambda xp, x: xp.triu(x, k=-2),
    lambda xp, x: xp.triu(x, k=99),
    lambda xp, x: xp.pad(x, ((0, 1), (0, 0), (2, 0), (1, 2))),
    lambda xp, x: xp.pad(x[0, 0, :0], 2),
    lambda xp, x: xp.pad(x[0], (2, 1), "edge"),
    lambda xp, x: xp.pad(x[0], ((1, 0), (3, 2), (1, 5)), "reflect"),
    lambda xp, x: xp.pad(x[0, 0], (2, 13), "reflect"),
    lambda xp, x: xp.pad(x[0, 0], (9, 1), "symmetric"),
    lambda xp, x: xp.pad(x[0, 0], (2, 13), "wrap"),
]


def agree(device, dtype, calls):
    values = noise(np.random.default_rng(1), (3, 1, 4, 6), dtype)
    x = sb.asarray(values, device=device)
    for number, call in enumerate(calls):
        got = call(sb, x)
        same(got, call(np, values.view(f"u{values.itemsize}")).view(dtype), (number, dtype))
        yield x, got


def test_views_are_numpys_and_move_nothing(some):
    for dtype in TYPES:
        for x, view in agree(some, dtype, VIEWS):
            assert view._data is x._data


def test_copies_are_numpys(device):
    every = device.name in ("cpu", "reference")
    for dtype in TYPES if every else (sb.int8, sb.bfloat16, sb.float32, sb.int64):
        assert list(agree(device, dtype, COPIES))


def test_all_of_them_compile(some):
    values = floats(1, (3, 1, 4, 6))
    calls = VIEWS + COPIES
    got = sb.compile(lambda x: [call(sb, x) for call in calls])(sb.asarray(values, device=some))
    for ours, call in zip(got, calls, strict=True):
        same(ours, call(np, values))


@pytest.mark.parametrize("dtype", [sb.uint8, sb.float16, sb.float32, sb.int64])
def test_large_transposed_parts_are_joined(roomy, dtype):
    values = noise(np.random.default_rng(2), (2, 70, 3, 37), dtype)
    x = sb.asarray(values, device=roomy)

    def joined(xp, x):
        return xp.concat([xp.permute_dims(y, (2, 3, 0, 1)) for y in (x, x[:, :0:-2])], axis=-1)

    same(joined(sb, x), joined(np, values))


def test_a_triangle_of_halves_keeps_every_bit(some):
    for dtype in (sb.float16, sb.bfloat16):
        values = np.arange(2**16, dtype="u2").view(dtype)[None]
        same(sb.triu(sb.asarray(values, device=some)), values)


def test_more_axes_than_one_dispatch_walks(some):
    values = floats(1, (2,) * 9)
    x = sb.asarray(values, device=some)
    same(sb.stack([x, x.T], axis=4), np.stack([values, values.T], axis=4))


@pytest.mark.parametrize("shape", [(16, 2**23), (2**23, 17), (17, 17, 2**18), (2**28,)])
def test_a_large_move_keeps_to_the_limits(shape):
    trace = Tracer()
    x = trace.view(dense(shape), sb.float32).T
    lower(program := Program("auto"), trace.graph([trace(CONCAT, x, x, axis=0)]))
    assert len(program.dispatches) < 1000
    for dispatch in program.dispatches:
        assert max(dispatch.workgroups) <= MAX_WORKGROUPS
        assert max(binding.size for binding in dispatch.bindings) <= 128 << 20


def test_each_part_of_a_concat_is_moved_once():
    trace = Tracer()
    parts = [trace.view(dense((8, 128)), sb.float32) for _ in range(50)]
    lower(program := Program("auto"), trace.graph([trace(CONCAT, *parts, axis=1)]))
    assert [dispatch.workgroups for dispatch in program.dispatches] == [(1, 1, 1)] * 50


def test_diff(some):
    for values in (floats(1, (3, 5)), np.int8([[-128, 127, 3]]), np.array([[True, False, False]])):
        x, one = sb.asarray(values, device=some), values.dtype.type(1)
        same(sb.diff(x, n=2), np.diff(values, 2))
        same(sb.diff(x, n=9), np.diff(values, 9))
        ends = {"prepend": one, "append": values}
        same(sb.diff(x, axis=0, **ends), np.diff(values, axis=0, **ends))


def test_filled_arrays_have_every_type_and_hold_one_value(some):
    def floats_of(x):
        assert x._layout.reach == (0, 1)
        return np.asarray(sb.astype(x, sb.float32))

    for dtype in TYPES:
        x = sb.ones((2, 3), dtype=dtype, device=some)
        made = [sb.zeros((2, 3), dtype=dtype, device=some), sb.zeros_like(x), sb.empty_like(x)]
        made += [sb.empty((2, 3), dtype=dtype, device=some), x, sb.ones_like(x), sb.full_like(x, 1)]
        assert {(y.dtype, y.device) for y in made} == {(dtype, some)}
        for y, value in zip(made, [0, 0, 0, 0, 1, 1, 1], strict=True):
            same(floats_of(y), np.full((2, 3), value, "f4"))
        same(sb.astype(sb.eye(3, 4, k=-1, dtype=dtype, device=some), "f4"), np.eye(3, 4, -1, "f4"))
    for value, dtype in ((True, "?"), (-7, "i4"), (-0.0, "f4"), (np.uint8(3), "u1")):
        same(sb.full(2, value, device=some), np.full(2, value, dtype))
    same(sb.full(2, 2**40, dtype=sb.int64, device=some), np.full(2, 2**40))
    same(
        sb.pad(sb.ones(1, device=some), 1, constant_values=-np.inf),
        np.float32([-np.inf, 1, -np.inf]),
    )


@pytest.mark.parametrize(
    ("ends", "dtype"),
    [
        ((1500,), None),
        ((5, -7, -3), None),
        ((3, 3), None),
        ((-(2**31), 2**31, 2**31 - 1), None),
        ((2**32 - 1, 0, -(2**30)), "u4"),
        ((-(2**62), 2**62, 2**60 + 1), "i8"),
        ((-128, 128), "i1"),
        ((2**24, 2**24 + 9), "f4"),
    ],
)
def test_ranges_of_integers_are_exact(device, ends, dtype):
    same(sb.arange(*ends, dtype=dtype, device=device), np.array(range(*ends), dtype or "i4"))


def test_ranges_of_floats_follow_their_formulas(device):
    at = np.arange(10, dtype="f4")
    same(sb.arange(0.3, 1.25, 0.1, device=device), np.float32(0.3) + at * np.float32(0.1))
    step = np.float32(1.4 / 9)
    halves = np.float32(0.3) + at[:5] * step, np.float32(1.7) - at[4::-1] * step
    same(sb.linspace(0.3, 1.7, 10, device=device), np.concatenate(halves))
    same(sb.linspace(0, 1, 4, endpoint=False, device=device), np.float32([0, 0.25, 0.5, 0.75]))
    for num in (0, 1, 2, 3):
        same(
            sb.linspace(-3e38, 3e38, num, device=device), np.linspace(-3e38, 3e38, num, dtype="f4")
        )


def test_linspace_keeps_its_bound():
    """Measured in ulps of the larger end."""
    rng, worst = np.random.default_rng(3), 0
    for _ in range(300):
        (start, stop), num = rng.normal(size=2).tolist(), int(rng.integers(2, 60))
        got = np.asarray(sb.linspace(start, stop, num, device="cpu")).tolist()
        step = (Fraction(stop) - Fraction(start)) / (num - 1)
        error = max(abs(Fraction(x) - Fraction(start) - step * i) for i, x in enumerate(got))
        worst = max(worst, error / float(np.spacing(np.float32(max(abs(start), abs(stop))))))
    assert 0.5 < worst <= 2.5


REFUSED = {
    "name one twice": lambda x: sb.flip(x, axis=(0, -2)),
    "not all those of": lambda x: sb.permute_dims(x, (0,)),
    "from -2 to 1, not 2": lambda x: sb.unstack(x, axis=2),
    "at least two axes": lambda x: sb.matrix_transpose(x[0]),
    "axes of size 1": lambda x: sb.squeeze(x, 0),
    "cannot be broadcast": lambda x: sb.broadcast_to(x, (3,)),
    "takes a copy": lambda x: sb.reshape(x.T, 6, copy=False),
    "2 equal parts": lambda x: sb.split(x, 2, 1),
    "at least one array": lambda x: sb.concat([]),
    "cannot join the shapes": lambda x: sb.concat([x, x.T]),
    "one type, not float32 and int32": lambda x: sb.concat([x[0], sb.arange(2, device="cpu")]),
    "of one shape": lambda x: sb.stack([x, x[0]]),
    "do not fit an axis of 2": lambda x: sb.repeat(x, [1, 2, 3], axis=0),
    "integers, of at least 0": lambda x: sb.repeat(x, -1),
    "cannot pair": lambda x: sb.roll(x, (1, 2, 3), axis=(0, 1)),
    "no mode 'mean'": lambda x: sb.pad(x, 1, "mean"),
    "width must be at least 0": lambda x: sb.pad(x, -1),
    "2 such pairs": lambda x: sb.pad(x, (1, 2, 3)),
    "one constant value": lambda x: sb.pad(x[0, :0], 1, constant_values=(1, 2)),
    "size 0 cannot be padded": lambda x: sb.pad(x[:0], 1, "wrap"),
    "no diagonal": lambda x: sb.tril(x[0]),
    "cannot be 0": lambda x: sb.arange(0, 1, 0),
    "do not fit int32": lambda x: sb.arange(2**31 - 1, 2**31 + 1, device="cpu"),
    "finite float32": lambda x: sb.linspace(0, np.inf, 3),
    "300 does not fit uint8": lambda x: sb.full_like(x, 300, dtype=sb.uint8),
    "int32 are needed": lambda x: sb.full_like(x, 0.5, dtype=sb.int32),
    "not float64": lambda x: sb.zeros(1, dtype=np.float64),
    "cannot hold an array": lambda x: sb.zeros(2**50, device="cpu"),
}


@pytest.mark.parametrize("message", REFUSED)
def test_wrong_arguments_are_refused_with_the_cause(message):
    with pytest.raises(sb.SamebitsError, match=message):
        REFUSED[message](sb.ones((2, 3), device="cpu") * 2)


def test_a_transposing_copy_goes_by_tiles(roomy):
    values = floats(1, (70, 37), "bits")
    x = sb.asarray(values, device=roomy)
    same(x.T.reshape(-1), values.T.reshape(-1))
    same(sb.softmax(x.T), sb.softmax(sb.asarray(values.T, device="reference")))
    same(sb.compile(lambda x: (-x.T).reshape(-1))(x), (-x).T.reshape(-1))
    lower(program := Program("auto"), graph_of("transpose", (70, 37)))
    assert [name.partition(",")[0] for name in program.modules] == ["transpose"]
