"""The softmax and the norms of `sb.nn`: against float64 and plain float32, and on every device."""

import numpy as np
import pytest

import samebits as sb
from samebits import nn
from samebits.errors import InputError
from samebits.reference.samples import EDGES, hard_rows, spread
from tests.edits import assert_fails_if_edited, builtin_case
from tests.ops.rowwise import normal, on, same, soiled

ULP = 2.0**-24
WIDTHS = [1, 2, 7, 64, 197, 768, 4096, 50257]


def fold(values):
    """The order of docs/nn-rows.md, one addition at a time."""
    if len(values) > 4096:
        return fold([fold(values[at : at + 4096]) for at in range(0, len(values), 4096)])
    return values[0] if len(values) == 1 else fold(values[::2]) + fold(values[1::2])


def exact_norm(x, eps, centred=True):
    x = x.astype("f8")
    x = x - x.mean(-1, keepdims=True) if centred else x
    return x / np.sqrt((x * x).mean(-1, keepdims=True) + np.float32(eps))


@pytest.mark.parametrize("width", [3, 100, 9000])
def test_ordinary_rows_have_the_bits_of_the_plain_formulas(width):
    x, w, b = normal(3, width) * np.float32(3)
    one, n, eps = np.float32([1, width, 1e-5])
    e = on("reference", nn.exp, x - x.max())
    same(on("reference", nn.softmax, x), e * (one / fold(e)))
    same(on("reference", nn.log_softmax, x), x - x.max() - on("reference", sb.log, fold(e)))
    same(on("reference", nn.rms_norm, x, w), x * (one / np.sqrt(fold(x * x) / n + eps)) * w)
    offset = fold(x - x[0]) / n
    c = x - x[0] - offset
    variance = fold(c * c) / n
    same(on("reference", nn.layer_norm, x, w, b), c * (one / np.sqrt(variance + eps)) * w + b)
    same(on("reference", nn.moments, x), (x[0] + offset, variance))


@pytest.mark.parametrize("width", WIDTHS)
def test_softmax_is_within_its_bound(width):
    for size in (0.1, 1, 8, 40):
        x = normal(max(20000 // width, 2), width) * np.float32(size)
        gap = x.astype("f8") - x.max(-1, keepdims=True)
        logs = gap - np.log(np.exp(gap).sum(-1, keepdims=True))
        error = abs(on("cpu", nn.softmax, x) - np.exp(logs))
        assert (error <= (8 - gap) * ULP * np.exp(logs) + 2.0**-149).all()
        assert (abs(on("cpu", nn.log_softmax, x) - logs) <= 5 * ULP * np.maximum(-logs, 1)).all()


@pytest.mark.parametrize("width", WIDTHS[1:])
def test_the_norms_are_within_their_bound_at_any_size(width):
    for size, shift, eps in [
        (1, 0, 1e-5),
        (1, 1e4, 1e-5),
        (1e-30, 0, 1e-5),
        (1e-40, 0, 0),
        (1e37, 0, 1),
    ]:
        x = (normal(max(20000 // width, 2), width).astype("f8") * size + shift).astype("f4")
        exact = exact_norm(x, eps)
        error = abs(on("cpu", nn.layer_norm, x, eps=eps) - exact)
        assert (error <= 8 * ULP * abs(exact).max(-1, keepdims=True)).all()
        exact = exact_norm(x, eps, centred=False)
        assert (abs(on("cpu", nn.rms_norm, x, eps=eps) - exact) <= 5 * ULP * abs(exact)).all()


def test_moments_round_to_subnormals_and_overflow():
    x = np.array([[1e-20, 3e-20], [-3e38, 1e38], [1e-44, 3e-44], [1, np.inf]], "f4")
    mean, variance = on("cpu", nn.moments, x)
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(mean[:3], x[:3].astype("f8").mean(1).astype("f4"), 1e-6)
        np.testing.assert_allclose(variance[:3], x[:3].astype("f8").var(1).astype("f4"), 1e-6)
    assert np.isnan([mean[3], variance[3]]).all()


def test_what_is_exact():
    for n in (0, 1, 5, 13):
        for value in (0, -3.4e38, 77.7, 1e-42):
            assert (on("cpu", nn.softmax, np.full(2**n, value, "f4")) == 2.0**-n).all()
    w, b = normal(2, 5001)
    for value in (300, 0.1, -3.4e38, 1e-42):
        same(on("cpu", nn.layer_norm, np.full(5001, value, "f4"), w, b, 0), b)
    same(on("cpu", nn.layer_norm, [300.0, 300]), np.zeros(2, "f4"))
    small = np.round(4 * normal(3, 5001))
    same(*[on("cpu", nn.layer_norm, small + np.float32(shift), w, b) for shift in (0, 1e6)])


@pytest.mark.parametrize("mask", [-np.inf, -3.4e38])
def test_trailing_masks_change_no_bit(mask):
    x = normal(2, 300)
    for function in (nn.softmax, nn.log_softmax):
        for more in (1, 700, 9000):
            padded = np.pad(x, [(0, 0), (0, more)], constant_values=mask)
            same(on("cpu", function, padded)[:, :300], on("cpu", function, x))


def test_rows_that_are_not_finite():
    x = np.array([[-np.inf, -np.inf], [0, np.inf], [np.nan, -np.inf], [3e38, -3e38]], "f4")
    nans = [[np.nan] * 2] * 2
    same(on("cpu", nn.softmax, x), np.array([[0, 0], *nans, [1, 0]], "f4"))
    same(on("cpu", nn.log_softmax, x), np.array([x[0], *nans, [0, -np.inf]], "f4"))
    assert np.isnan(on("cpu", nn.rms_norm, x[:3])).all()


def test_axes_channels_and_tracing():
    x, (w, b) = normal(2, 6, 3, 4), normal(2, 6, 1, 1, seed=1)
    same(on("cpu", nn.softmax, x, 1), on("cpu", nn.softmax, x.swapaxes(1, 3)).swapaxes(1, 3))
    flat = on("cpu", nn.layer_norm, x.reshape(12, 12), x[0, 0].ravel()).reshape(x.shape)
    same(on("cpu", nn.layer_norm, x, x[0, 0]), flat)
    whole = on("cpu", nn.layer_norm, x, np.broadcast_to(w, x.shape[1:]))
    same(on("cpu", nn.layer_norm, x, w, axis=(1, 2, 3)), whole)
    same(on("cpu", nn.layer_norm, x, None, x[0, 0, 0]), on("cpu", nn.layer_norm, x) + x[0, 0, 0])

    def batch(x, *vectors):
        return nn.batch_norm(x, *nn.moments(x, (0, 2, 3)), *vectors)

    for function, exact in [
        (lambda x, *v: nn.group_norm(x, 2, *v), exact_norm(x.reshape(4, -1), 1e-5)),
        (nn.instance_norm, exact_norm(x.reshape(12, -1), 1e-5)),
        (batch, exact_norm(x.swapaxes(0, 1).reshape(6, -1), 1e-5).reshape(6, 2, -1).swapaxes(0, 1)),
    ]:
        got = on("cpu", function, x, w.ravel(), b.ravel())
        np.testing.assert_allclose(got, exact.reshape(x.shape) * w + b, atol=2e-6)
        same(on("cpu", sb.compile(function), x, w.ravel(), b.ravel()), got)
        assert on("cpu", function, x[:0], w.ravel(), b.ravel()).shape == (0, 6, 3, 4)
    assert on("cpu", nn.softmax, x[..., :0]).shape == (2, 6, 3, 0)
    assert np.isnan(on("cpu", nn.moments, x[..., :0], keepdims=True)[0]).sum() == 36


def check(device, width, rows=slice(None)):
    x = np.stack([np.resize(row, width) for row in hard_rows()[rows]])
    w, b = spread(1, (2, width))
    hard = np.resize(EDGES, width)
    for function, *others in [
        (nn.softmax,),
        (nn.log_softmax,),
        (nn.layer_norm, w, b),
        (nn.layer_norm, hard, hard[::-1], 0),
        (nn.rms_norm, w),
        (nn.moments,),
    ]:
        same(on(device, function, x, *others), on("reference", function, x, *others))


@pytest.mark.parametrize("width", [1, 33, 523])
def test_every_adapter_has_the_references_bits(runner, width):
    check(soiled(runner), width)


@pytest.mark.parametrize("width", [5, 300, 4096, 20000])
def test_so_do_the_cpu_soft_and_narrow_bindings(lavapipe, width):
    for device in ("cpu", soiled(lavapipe, "soft"), soiled(lavapipe, binding_words=4096)):
        check(device, width, [0, 1, 10, 18] if width > 300 else slice(None))


@pytest.mark.long
def test_a_row_whose_blocks_are_more_than_a_block(lavapipe):
    x = normal(4096 * 4097 + 5)
    for function in (nn.softmax, nn.moments):
        wanted = on("reference", function, x)
        for device in ("cpu", soiled(lavapipe)):
            same(on(device, function, x), wanted)


@pytest.mark.parametrize(
    ("text", "stand_in"),
    [
        ("(product < 255u) |", ""),
        ("| (fields.z < 25u)", ""),
        ("| is_subnormal", ""),
        ("most = max(most, w[i] << 1u);", ""),
        ("most = max(most, b[i] << 1u);", ""),
        ("(peak < 40u) |", ""),
        ("| ((least >> 24u) + 80u < max(peak, 81u))", ""),
    ],
)
def test_a_case_fails_without_the_guard(swiftshader, text, stand_in):
    assert_fails_if_edited(swiftshader, builtin_case("nn-norm-edges/auto"), text, stand_in)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda x: nn.softmax(x, 2), "from -2 to 1"),
        (lambda x: nn.softmax(x, (1, -1)), "twice"),
        (lambda x: nn.softmax(x[0, 0]), "has none"),
        (lambda x: nn.softmax(sb.astype(x, "int32")), "float32"),
        (lambda x: nn.layer_norm(x, x[0, :3]), r"of shape \(4,\)"),
        (lambda x: nn.rms_norm(x, eps=-1), "eps must be"),
        (lambda x: nn.group_norm(x, 3), "4 channels into 3"),
        (lambda x: nn.batch_norm(x, x[0], None), "needs a mean"),
        (lambda x: nn.instance_norm(x, x[:, 0]), "needs a weight"),
    ],
)
def test_bad_calls_are_refused(call, words):
    with pytest.raises(InputError, match=words):
        call(sb.asarray(normal(2, 4), device="cpu"))


@pytest.mark.parametrize(
    ("text", "stand_in"),
    [
        ("squares[0], squares[2], squares[1]", "squares[0], squares[1], squares[2]"),
        ("in_pairs(last.xzyw)", "in_pairs(last)"),
        ("b ^ vec4u(bitcast<u32>(opaque.minus_zero) << 1u)", "b"),
    ],
)
def test_a_case_fails_if_a_sum_of_squares_is_regrouped(llvmpipe, text, stand_in):
    assert_fails_if_edited(llvmpipe, builtin_case("nn-norm-grouped/auto"), text, stand_in)
