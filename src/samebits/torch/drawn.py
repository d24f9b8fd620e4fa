"""Tells which tensors torch drew at random on the CPU, where its results vary by machine."""

from typing import Any

import torch

from samebits.torch.storage import Tensor

_SAMPLES = 8


def watch(library: Any) -> None:
    """Notes a few values of each draw. The draws themselves stay torch's."""
    below = torch._C._dispatch_keyset_full_after(torch._C.DispatchKey.BackendSelect)
    for overload in (torch.ops.aten.uniform_.default, torch.ops.aten.normal_.default):

        def kernel(keys: Any, x: Tensor, *args: Any, overload: Any = overload, **more: Any) -> Any:
            result = overload.redispatch(keys & below, x, *args, **more)
            # `rand` scales nothing, and is the same everywhere.
            is_rand = overload is torch.ops.aten.uniform_.default and args in ((), (0, 1))
            if _is_plain(x) and not is_rand:
                x.untyped_storage().drawn = _samples(x)
            return result

        library.impl(overload, kernel, "BackendSelect", with_keyset=True)


def is_drawn(x: Tensor) -> bool:
    """Whether its storage still has some of the values that were drawn into it."""
    noted = _is_plain(x) and getattr(x.untyped_storage(), "drawn", None)
    return bool(noted and noted & _samples(x))


def _is_plain(x: Tensor) -> bool:
    plain = type(x) in (torch.Tensor, torch.nn.Parameter) and x.is_cpu
    return bool(plain and x.layout == torch.strided and x.dtype == torch.float32 and x.numel())


def _samples(x: Tensor) -> set[tuple[int, float]]:
    size = x.untyped_storage().nbytes() // x.itemsize
    step = -(-size // _SAMPLES)
    values = x.detach().as_strided((-(-size // step),), (step,), 0).tolist()
    return {(at, value) for at, value in enumerate(values) if value}
