"""What the library is timed beside: the usual call for the same work, with no promise of bits."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.typing import NDArray

from samebits.adapter import Adapter
from samebits.bench.work import Work
from samebits.dtypes import BFLOAT16
from samebits.reference.fused import widened


@dataclass(frozen=True)
class Peer:
    """`operations` take the library's arguments, once `place` has made them the peer's own."""

    name: str
    version: str
    device: str
    operations: Mapping[str, Callable[..., Any]]
    place: Callable[[str, NDArray[Any]], Any]
    synchronize: Callable[[], None]
    own: Callable[[Work], Callable[..., Any] | None]

    def prepare(self, work: Work, inputs: Sequence[NDArray[Any]]) -> Callable[[], Any]:
        placed = [self.place(work.operation, x) for x in inputs]
        function = self.own(work) or self.operations[work.operation]
        return partial(function, *placed, **work.options)


def peer_of(adapter: Adapter) -> Peer:
    """torch, if it has the same kind of GPU through CUDA, and NumPy otherwise."""
    if adapter.substrate == "hardware" and find_spec("torch"):
        import torch

        for index in range(torch.cuda.device_count()):
            if torch.cuda.get_device_name(index) in adapter.device:
                return torch_peer(f"cuda:{index}")
    return numpy_peer()


def _plain(operation: str, x: NDArray[Any]) -> NDArray[Any]:
    """Products of integers and of packed weights are set beside the float32 one."""
    if operation == "matmul_int8" or x.dtype == BFLOAT16:
        return widened(x)
    return x.astype(np.float32) / 2**16 if operation == "matmul_q16" else x


@cache
def _turns(tokens: int, width: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """The cosines and sines of `rope`, which a peer is allowed to work out beforehand."""
    angles = np.arange(tokens)[:, None, None] * 10000.0 ** (-np.arange(0, width, 2) / width)
    return np.cos(angles).astype(np.float32), np.sin(angles).astype(np.float32)


def _rotated(x: Any, cos: Any, sin: Any) -> list[Any]:
    low, high = x[..., : x.shape[-1] // 2], x[..., x.shape[-1] // 2 :]
    return [low * cos - high * sin, high * cos + low * sin]


def numpy_peer() -> Peer:
    generator = np.random.Generator(np.random.Philox(0))

    def softmax(x: Any) -> Any:
        e = np.exp(x - x.max(-1, keepdims=True))
        return e / e.sum(-1, keepdims=True)

    def rmsnorm(x: Any, weight: Any) -> Any:
        return x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5) * weight

    def attention(*tensors: Any) -> Any:
        q, k, v = (x.swapaxes(0, 1) for x in tensors)
        scores = q @ k.swapaxes(1, 2) * q.shape[-1] ** -0.5
        return (softmax(np.where(np.tri(q.shape[1], dtype=bool), scores, -np.inf)) @ v).swapaxes(
            0, 1
        )

    same = "add subtract multiply divide maximum minimum exp sqrt sum matmul"
    operations: dict[str, Callable[..., Any]] = {name: getattr(np, name) for name in same.split()}
    operations |= {
        "matmul_q16": np.matmul,
        "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
        "transpose": lambda x: x.T.copy(),
        "softmax": softmax,
        "rmsnorm": rmsnorm,
        "layernorm": lambda x, w, b: rmsnorm(x - x.mean(-1, keepdims=True), w) + b,
        "rope": lambda x: np.concatenate(_rotated(x, *_turns(len(x), x.shape[-1])), -1),
        "attention": attention,
        "philox": lambda blocks, key: generator.random((blocks, 4), np.float32),
        "uniform": lambda shape, key: generator.random(shape, np.float32),
        "sha256": hashlib.sha256,
    }
    return Peer("NumPy", np.__version__, "CPU", operations, _plain, lambda: None, lambda w: w.numpy)


def torch_peer(where: str) -> Peer:
    import torch

    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    layers, on_gpu = torch.nn.functional, where != "cpu"

    def place(operation: str, x: NDArray[Any]) -> Any:
        if operation == "sha256":
            return x
        tensor = torch.from_numpy(_plain(operation, x)).to(where)
        # Attention gets the layout that it likes best: (batch, heads, tokens, width).
        return tensor.transpose(0, 1)[None].contiguous() if operation == "attention" else tensor

    @cache
    def turns(tokens: int, width: int) -> list[Any]:
        return [place("rope", table) for table in _turns(tokens, width)]

    same = "add subtract multiply divide maximum minimum exp sqrt sigmoid matmul"
    operations: dict[str, Callable[..., Any]] = {n: getattr(torch, n) for n in same.split()}
    operations |= {
        "matmul_q16": torch.matmul,
        "sum": lambda x, axis=None: x.sum(axis),
        "transpose": lambda x: x.T.contiguous(),
        "softmax": lambda x: torch.softmax(x, -1),
        "rmsnorm": lambda x, w: layers.rms_norm(x, w.shape, w, 1e-5),
        "layernorm": lambda x, w, b: layers.layer_norm(x, w.shape, w, b, 1e-5),
        "rope": lambda x: torch.cat(_rotated(x, *turns(len(x), x.shape[-1])), -1),
        "attention": partial(layers.scaled_dot_product_attention, is_causal=True),
        "philox": lambda blocks, key: torch.rand(blocks, 4, device=where),
        "uniform": lambda shape, key: torch.rand(shape, device=where),
        "sha256": hashlib.sha256,
    }
    return Peer(
        "torch",
        torch.__version__,
        torch.cuda.get_device_name(where) if on_gpu else "CPU",
        operations,
        place,
        partial(torch.cuda.synchronize, where) if on_gpu else lambda: None,
        lambda work: work.torch and partial(work.torch, torch),
    )
