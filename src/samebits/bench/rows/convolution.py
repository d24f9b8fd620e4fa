"""The convolutions of whole networks, and their gradients."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from samebits import nn
from samebits.bench.data import Input
from samebits.bench.work import Row, Work, part
from samebits.reference.shapes import Shape


class Layer(NamedTuple):
    """On square images. The padding is half the kernel."""

    channels: int
    outputs: int
    side: int
    kernel: int
    stride: int = 1
    groups: int = 1

    @property
    def options(self) -> dict[str, Any]:
        return {"stride": self.stride, "padding": self.kernel // 2, "groups": self.groups}

    def shapes(self, batch: int) -> tuple[Shape, Shape, Shape]:
        """Of the input, the weight and the result."""
        return (
            (batch, self.channels, self.side, self.side),
            (self.outputs, self.channels // self.groups, self.kernel, self.kernel),
            (batch, self.outputs, *[-(-self.side // self.stride)] * 2),
        )


STEM = Layer(3, 64, 224, 7, 2)


def resnet(depths: Sequence[int], widening: int) -> Iterator[Layer]:
    yield STEM
    channels, side = 64, 56
    for stage, depth in enumerate(depths):
        width = 64 << stage
        for block in range(depth):
            stride = 2 if stage and not block else 1
            if channels != width * widening:
                yield Layer(channels, width * widening, side, 1, stride)
            if widening > 1:
                yield Layer(channels, width, side, 1)
            yield Layer(width if widening > 1 else channels, width, side, 3, stride)
            channels, side = width * widening, side // stride
            yield Layer(width, channels, side, 1 if widening > 1 else 3)


RESNET_50, RESNET_18 = list(resnet((3, 4, 6, 3), 4)), list(resnet((2, 2, 2, 2), 1))

# MobileNetV2's depthwise layers: the channels, the side and the stride, and how many there are.
_DEPTHWISE = {(32, 112, 1): 1, (96, 112, 2): 1, (144, 56, 1): 1, (144, 56, 2): 1, (192, 28, 1): 2}
_DEPTHWISE |= {(192, 28, 2): 1, (384, 14, 1): 4, (576, 14, 1): 2, (576, 14, 2): 1, (960, 7, 1): 3}
MOBILENET = [Layer(c, c, side, 3, step, c) for c, side, step in Counter(_DEPTHWISE).elements()]


def _patches(x: Any, layer: Layer) -> Any:
    """(images, groups, terms, places)."""
    padded = np.pad(x, [(0, 0), (0, 0), *[(layer.kernel // 2,) * 2] * 2])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (layer.kernel,) * 2, (2, 3))
    taken = np.moveaxis(windows[:, :, :: layer.stride, :: layer.stride], (4, 5), (2, 3))
    return taken.reshape(len(x), layer.groups, -1, math.prod(taken.shape[4:]))


def _numpy(layer: Layer, x: Any, weight: Any, gradient: Any = None) -> Any:
    """The input's gradient stays as patches, which spares this peer some work."""
    patches = _patches(x, layer)
    rows = weight.reshape(layer.groups, -1, patches.shape[2])
    result = (rows @ patches).reshape(layer.shapes(len(x))[2])
    if gradient is None:
        return result
    lines = gradient.reshape(len(x), *rows.shape[:2], -1)
    if layer != STEM:
        np.matmul(rows.mT, lines)
    return (lines @ patches.mT).sum(0).reshape(weight.shape)


def _torch(torch: Any, layer: Layer, x: Any, weight: Any, gradient: Any = None) -> Any:
    result = torch.conv2d(x, weight, **layer.options)
    if gradient is None:
        return result
    if layer != STEM:
        torch.nn.grad.conv2d_input(x.shape, weight, gradient, **layer.options)
    return torch.nn.grad.conv2d_weight(x, weight.shape, gradient, **layer.options)


def _ours(layer: Layer, x: Any, weight: Any, gradient: Any = None) -> Any:
    result = nn.conv(x, weight, **layer.options)
    if gradient is None:
        return result
    if layer != STEM:
        nn.conv_input_gradient(gradient, weight, x.shape, **layer.options)
    return nn.conv_weight_gradient(gradient, x, weight.shape, **layer.options)


def _network(
    name: str, layers: Sequence[Layer], batch: int, gradient: str | None = None
) -> Callable[[float], Work]:
    """Every layer, each on the start of the same inputs. The first goes last, and is kept.

    With the kind of a `gradient`, each layer's gradients follow it: an image needs none.
    """

    def work(fraction: float) -> Work:
        images = part(batch, fraction)
        # Less than one image is fewer of the layers.
        kept = layers[:: max(round(1 / (batch * fraction)), 1)]
        sizes = np.max([list(map(math.prod, layer.shapes(images))) for layer in kept], 0).tolist()

        def each(function: Callable[..., Any], *flat: Any) -> Any:
            def call(layer: Layer) -> Any:
                pairs = zip(flat, layer.shapes(images), strict=False)
                return function(layer, *[x[: math.prod(n)].reshape(n) for x, n in pairs])

            for layer in kept[:0:-1]:
                call(layer)
            return call(kept[0])

        kinds = ["relu", "normal", gradient] if gradient else ["relu", "normal"]
        return Work(
            "nn.conv",
            f"{name}, {images}·224²",
            images * len(kept),
            tuple(Input((n,), kind) for n, kind in zip(sizes, kinds, strict=False)),
            ours=partial(each, _ours),
            torch=lambda torch, *flat: each(partial(_torch, torch), *flat),
            numpy=partial(each, _numpy),
        )

    return work


def rows() -> Iterator[Row]:
    yield Row("nn-conv", "speed", _network("ResNet-50", RESNET_50, 32), target=1 / 0.4)
    yield Row("nn-conv-training", "others", _network("ResNet-18", RESNET_18, 64, "normal"))
    yield Row("nn-conv-tiny", "guards", _network("ResNet-18", RESNET_18, 64, "tiny"))
    yield Row("nn-conv-depthwise", "others", _network("MobileNetV2", MOBILENET, 32))
