"""Convolution: against its written order, against torch in float64, and on every device."""

from itertools import cycle

import numpy as np
import pytest
import torch

import samebits as sb
from samebits.arrays import array
from samebits.errors import InputError
from samebits.graph.layout import dense
from samebits.graph.tracing import Tracer
from samebits.kernels.lowering import lower
from samebits.kernels.program import BINDING_WORDS, MAX_WORKGROUPS, Program
from samebits.ops.convolution import CONV
from samebits.runtime.executable import share_by_liveness
from tests.edits import assert_fails_if_edited, builtin_case
from tests.ops.test_products import device_on, laid_out
from tests.values import FLAVOURS, assert_same_bits, floats

pytestmark = pytest.mark.filterwarnings("error:.* failed the self-test")


def on(device, *arrays):
    return [sb.asarray(x, device=device) for x in arrays]


def layers(count):
    """Seeded shapes of an input and a weight, and the options."""
    rng = np.random.default_rng(0)
    for rank in np.resize([1, 2, 2, 3], count):
        batch, groups, channels, outputs = rng.integers(1, 4, 4).tolist()
        taps, stride, dilation = rng.integers(1, 4, (3, rank))
        padding = rng.integers(-1, 4, (rank, 2))
        sizes = np.maximum((taps - 1) * dilation - padding.sum(1), 1) + rng.integers(1, 6, rank)
        options = {"stride": stride, "padding": padding, "dilation": dilation}
        yield (
            (batch, groups * channels, *sizes.tolist()),
            (groups * outputs, channels, *taps.tolist()),
            {name: value.tolist() for name, value in options.items()} | {"groups": groups},
        )


def by_torch(x, weight, bias=None, *, padding, **options):
    padded = torch.nn.functional.pad(x, [n for pair in padding[::-1] for n in pair])
    return getattr(torch, f"conv{x.ndim - 2}d")(padded, weight, bias, **options)


@pytest.mark.parametrize("device", ["reference", "cpu"])
def test_it_and_its_gradients_are_torchs_where_no_step_rounds(device):
    for seed, (shape, taps, options) in enumerate(layers(40)):
        given = [np.round(9 * floats(seed, each)) for each in (shape, taps, taps[:1])]
        theirs = [torch.tensor(each, dtype=torch.float64, requires_grad=True) for each in given]
        wanted = by_torch(*theirs, **options)
        gradient = np.round(9 * floats(99, wanted.shape))
        wanted.backward(torch.tensor(gradient))
        x, weight, bias, gradient = on(device, *given, gradient)
        for got, exact in [
            (sb.nn.conv(x, weight, bias, **options), wanted.detach()),
            (sb.nn.conv_input_gradient(gradient, weight, shape, **options), theirs[0].grad),
            (sb.nn.conv_weight_gradient(gradient, x, taps, **options), theirs[1].grad),
        ]:
            assert_same_bits(got, np.float32(exact.numpy() + 0), f"{shape} {taps} {options}")


def test_the_transpose_is_torchs():
    for seed, (shape, taps, options) in enumerate(layers(24)):
        groups = options["groups"]
        taps = (shape[1], taps[0] // groups, *taps[2:])
        shape = (*shape[:2], *[n + 2 for n in shape[2:]])
        options |= {
            "padding": [abs(before) % 2 for before, _ in options["padding"]],
            "output_padding": [(seed + 1) % step for step in options["stride"]],
        }
        given = [np.round(9 * floats(seed, each)) for each in (shape, taps, (taps[1] * groups,))]
        function = getattr(torch, f"conv_transpose{len(shape) - 2}d")
        wanted = function(*[torch.tensor(each).double() for each in given], **options)
        got = sb.nn.conv_transpose(*on("cpu", *given), **options)
        assert_same_bits(got, np.float32(wanted.numpy() + 0), f"{shape} {taps} {options}")


def blocked(a, b):
    return np.asarray(sb.matmul(sb.asarray(a, device="reference"), b, order="blocked"))


def test_the_order_is_the_written_one():
    x, weight, bias = floats(1, (3, 40, 21, 20)), floats(2, (2, 40, 3, 3)), floats(3, (2,))
    padded = np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (2, 3))[:, :, ::2, ::2]
    patches = windows.transpose(0, 2, 3, 1, 4, 5).reshape(3, 11, 10, 360)
    result = sb.nn.conv(*on("reference", x, weight, bias), stride=2, padding=1)
    assert_same_bits(result, np.moveaxis(blocked(patches, weight.reshape(2, -1).T) + bias, 3, 1))

    gradient = floats(4, (3, 2, 11, 10))
    got = sb.nn.conv_weight_gradient(*on("reference", gradient, x), weight.shape, 2, 1)
    wanted = blocked(gradient.swapaxes(0, 1).reshape(2, -1), patches.reshape(-1, 360))
    assert_same_bits(got, wanted.reshape(weight.shape))

    # With a stride of 2, result 4 takes the taps 0, 2 and 4 of the inputs 2, 1 and 0.
    x, weight = floats(5, (1, 100, 3)), floats(6, (100, 1, 5))
    got = sb.nn.conv_transpose(*on("reference", x, weight), stride=2)
    assert_same_bits(got[0, 0, 4], blocked(x[0, :, ::-1].ravel(), weight[:, 0, ::2].ravel()))


def test_padding_is_plus_zero_and_is_multiplied():
    x, weight = on("reference", np.ones((1, 1, 2), "f4"), np.float32([[[np.inf, 1]]]))
    assert_same_bits(sb.nn.conv(x, weight, padding=1), np.float32([[[np.nan, np.inf, np.inf]]]))
    assert_same_bits(sb.nn.conv(-0.0 * x, x), np.zeros((1, 1, 1), "f4"))


def test_the_error_is_within_its_bound():
    x, weight = floats(1, (2, 512, 7, 7)), floats(2, (8, 512, 3, 3))
    exact, scale = (
        torch.conv2d(torch.tensor(f(x)).double(), torch.tensor(f(weight)).double()).numpy()
        for f in (np.positive, np.abs)
    )
    error = abs(np.asarray(sb.nn.conv(*on("cpu", x, weight))) - exact)
    assert (error <= (256 + 18) * 2.0**-24 * scale).all() and 0 < error.max() < 1e-4


@pytest.mark.parametrize(
    ("shape", "taps"),
    [
        ((1, 4, 5, 6), (6, 2, 2, 3)),
        ((2, 140, 5, 3), (2, 70, 3, 3)),
        ((1, 2, 3, 610), (2, 1, 2, 600)),
    ],
)
def test_bytes_are_exact(shape, taps):
    rng = np.random.default_rng(0)
    x, weight = rng.integers(250, 256, shape, "u1"), rng.integers(-128, -124, taps, "i1")
    zeros = rng.integers(124, 128, taps[0], "i1")
    options = {"stride": 1, "padding": [(1, 0), (2, 1)], "dilation": [2, 1], "groups": 2}
    centred = x - 1.0, weight - np.float64(zeros).reshape(-1, 1, 1, 1)
    wanted = by_torch(*map(torch.tensor, centred), **options).numpy().astype("i4")
    assert_same_bits(sb.nn.conv_int8(*on("cpu", x, weight), 1, zeros, **options), wanted)


def test_nothing_gives_zeros():
    x, weight = on("cpu", np.ones((0, 2, 5), "f4"), np.ones((3, 2, 2), "f4"))
    result = sb.nn.conv(x, weight, np.ones(3, "f4"))
    assert result.shape == (0, 3, 4)
    assert_same_bits(sb.nn.conv_weight_gradient(result, x, (3, 2, 2)), np.zeros((3, 2, 2), "f4"))


X, W = np.ones((1, 4, 5), "f4"), np.ones((2, 4, 3), "f4")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sb.nn.conv(X[0], W), "as many axes"),
        (lambda: sb.nn.conv(X, W, groups=2), "in 2 groups"),
        (lambda: sb.nn.conv(X, W, groups=0), "groups must be at least 1"),
        (lambda: sb.nn.conv(X, W, np.ones(3, "f4")), "a bias needs"),
        (lambda: sb.nn.conv(X, W, dilation=3), "spans 7"),
        (lambda: sb.nn.conv(X, W, stride=(1, 1)), "stride must be one integer or 1"),
        (lambda: sb.nn.conv(X, W, padding=2**30), "with its padding|must be from"),
        (lambda: sb.nn.conv(X.astype("i4"), W), "float32"),
        (lambda: sb.nn.conv_transpose(X, W), "whole groups"),
        (lambda: sb.nn.conv_transpose(X[:, :2], W, padding=4), "leaves nothing"),
        (lambda: sb.nn.conv_input_gradient(X, W, X.shape), r"the result's shape \(1, 2, 3\)"),
        (lambda: sb.nn.conv_int8(X, W), "int8 or uint8"),
        (lambda: sb.nn.conv_int8(X.astype("u1"), W.astype("i1"), -1), "from 0 to 255"),
        (lambda: sb.nn.conv_int8(X.astype("u1"), W.astype("i1"), 0, np.int8([1] * 3)), "or 2"),
    ],
)
def test_bad_input_is_refused(monkeypatch, call, message):
    monkeypatch.setenv("SAMEBITS_DEVICE", "reference")
    with pytest.raises(InputError, match=message):
        call()


# The input, the weight, each axis's (size, stride, dilation, before), and whether it is transposed.
CALLS = [
    ((2, 2, 3, 9, 8), (2, 5, 3, 3, 3), ((9, 1, 1, 1), (8, 1, 1, 1)), False),
    ((3, 1, 40, 5, 6), (1, 3, 40, 3, 3), ((3, 2, 1, 1), (2, 3, 2, 2)), False),
    ((1, 1, 300, 35), (1, 1, 300, 1), ((19, 2, 1, 1),), False),
    ((2, 2, 2, 4, 5), (2, 34, 2, 3, 2), ((8, 2, 1, 1), (15, 3, 2, -1)), True),
    ((2, 1, 3, 19, 18), (1, 2, 3, 18, 17), ((3, 1, 1, 1), (3, 1, 1, 0)), False),
    ((1, 3, 2, 3, 4, 5), (3, 1, 2, 2, 3, 2), ((4, 1, 1, 1), (2, 2, 1, 1), (6, 1, 2, 1)), False),
    ((2, 1, 90, 4), (1, 3, 90, 3), ((6, 1, 1, 0),), True),
]


def agree(device, variants, count):
    rng, flavours = np.random.default_rng(1), cycle(["exact", *FLAVOURS, "exact"])
    for seed, flavour, variant, call in zip(range(count), flavours, cycle(variants), cycle(CALLS)):
        given = [
            floats(2 * seed + at, shape, flavour.replace("exact", "bfloat16"))
            for at, shape in enumerate(call[:2])
        ]
        hows = rng.integers(3, size=2)
        results = [
            array.apply(
                CONV,
                [laid_out(x, how, sb.float32, where) for x, how in zip(given, hows, strict=True)],
                axes=call[2],
                transposed=call[3],
                variant=variant,
            )
            for where in (device, sb.device("reference"))
        ]
        assert_same_bits(*results, f"{call} {flavour} {hows} {variant}")


def test_the_kernels_give_the_references_bits(swiftshader):
    agree(device_on(swiftshader), ["small", "depthwise", "medium-split", "depthwise-split"], 28)


def test_the_kernels_give_them_in_pieces(lavapipe):
    variants = ["small", "depthwise", "small-split", "depthwise-split"]
    agree(device_on(lavapipe, binding_words=2048), variants, 28)


def test_the_kernels_give_them_in_integers(lavapipe):
    agree(device_on(lavapipe, "soft"), [None, "small-split"], 7)


def test_the_cpu_gives_them():
    agree(sb.device("cpu"), [None], 42)


@pytest.mark.parametrize("variant", ["small", "depthwise"])
def test_more_terms_than_a_dispatch_takes(lavapipe, variant):
    given = floats(1, (1, 1, 1500, 4)), floats(2, (1, 2, 1500, 3))
    options = {"axes": ((3, 1, 1, 1),), "transposed": False, "variant": variant}
    devices = device_on(lavapipe), "reference"
    assert_same_bits(*[array.apply(CONV, on(each, *given), **options) for each in devices])


def test_a_case_fails_without_the_depthwise_guard(swiftshader):
    case = builtin_case("conv-edges-depthwise/auto")
    assert_fails_if_edited(swiftshader, case, "if !is_tame(seen)", "if false")


@pytest.mark.parametrize(
    ("x", "weight", "axis"),
    [
        ((64, 1, 3, 224, 224), (1, 64, 3, 7, 7), (112, 2, 1, 3)),
        ((1, 1, 256, 1024, 1024), (1, 128, 256, 1, 1), (1024, 1, 1, 0)),
        ((1, 1, 128, 1024, 1024), (1, 128, 128, 3, 3), (1024, 1, 1, 1)),
        ((64, 96, 1, 112, 112), (96, 1, 1, 3, 3), (112, 1, 1, 1)),
        ((64, 1, 64, 112, 112), (1, 64, 64, 112, 112), (3, 1, 1, 1)),
    ],
)
def test_large_layers_keep_to_the_limits_in_few_dispatches(x, weight, axis):
    trace, program = Tracer(), Program("auto")
    operands = [trace.view(dense(shape), sb.float32) for shape in (x, weight)]
    graph = trace.graph([trace(CONV, *operands, axes=(axis, axis), transposed=False)])
    inputs, outputs, _ = lower(program, graph)
    data = {each.buffer: 4 * each.words for each in (*inputs, *outputs)}
    scratch = {name: each for name, each in program.buffers.items() if name not in data}
    assert sum(share_by_liveness(program.dispatches, scratch)[1]) <= sum(data.values())
    assert len(program.dispatches) <= 400
    for dispatch in program.dispatches:
        assert max(dispatch.workgroups) <= MAX_WORKGROUPS
        assert max(binding.size for binding in dispatch.bindings) <= 4 * BINDING_WORDS
