"""Tells torch of the device, and gives each of ATen's operators that it can do a kernel."""

import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch._decomp import decomposition_table
from torch.optim.optimizer import register_optimizer_step_post_hook
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

from samebits.torch import drawn, generator, module, transfers
from samebits.torch.accommodating import accommodate
from samebits.torch.calls import Kernel, recorded
from samebits.torch.operators import DEFINITIONS
from samebits.torch.operators.optimizers import STEPWISE
from samebits.torch.operators.pointwise import SCALING
from samebits.torch.recording import recorder
from samebits.torch.storage import DEVICE, NAME, Tensor, is_ours

KEY = "PrivateUse1"

# A registration lasts as long as its library.
_libraries: list[Any] = []
_decomposing = threading.local()


def register() -> None:
    _setup_privateuseone_for_python_backend(NAME, module)
    aten, others = torch.library.Library("aten", "IMPL"), torch.library.Library("_", "IMPL")
    _libraries.extend([aten, others])
    for overload, kernel in (dict(_kernels()) | transfers.KERNELS).items():
        aten.impl(overload, _indexed(overload, kernel), KEY)
    others.fallback(_missing, KEY)
    drawn.watch(aten)
    torch.serialization.register_package(19, lambda storage: None, transfers.restored)
    register_optimizer_step_post_hook(lambda *_: recorder.flush())
    accommodate(aten)


def _missing(overload: Any, *args: Any, **kwargs: Any) -> None:
    raise NotImplementedError(
        f"samebits has no {overload.name()}, and never falls back to torch's own kernels, whose "
        "bits vary from machine to machine"
    )


def _has(overload: Any, key: str) -> bool:
    return bool(torch._C._dispatch_has_kernel_for_dispatch_key(overload.name(), key))


def _kernels() -> Iterator[tuple[Any, Kernel]]:
    """Ours or torch's decomposition, and from each of those its in-place and `out` forms."""
    decomposed = {op.name().partition(".")[0] for op in decomposition_table if hasattr(op, "name")}
    families = defaultdict(list)
    for name in sorted(torch._C._dispatch_get_all_op_names()):
        packet, _, form = name.partition(".")
        family = packet if packet.endswith("__") else packet.removesuffix("_")
        defined = family[6:] in DEFINITIONS or packet[6:] in DEFINITIONS
        if packet.startswith("aten::") and (defined or family in decomposed):
            overload = getattr(getattr(torch.ops.aten, packet[6:]), form or "default")
            if not overload.is_view and not _has(overload, "CompositeImplicitAutograd"):
                families[family[6:]].append(overload)
    for name, overloads in families.items():
        for overload in overloads:
            if overload._opname == name and not _outs(overload):
                yield from _forms(overload, [x for x in overloads if _is_form(x, overload)])
            elif overload._opname in DEFINITIONS and not _outs(overload):
                run = DEFINITIONS[overload._opname](overload)
                whole = run if overload._opname in STEPWISE else recorded(run, in_place=True)
                yield overload, _seeded(overload, whole)


def _forms(overload: Any, others: Sequence[Any]) -> Iterator[tuple[Any, Kernel]]:
    if overload._opname in DEFINITIONS:
        run = DEFINITIONS[overload._opname](overload)
    elif overload not in decomposition_table or all(
        _has(x, "CompositeExplicitAutograd") for x in (overload, *others)
    ):
        return  # If torch has a kernel for every device, that only calls other operators.
    else:
        run = _decomposition(overload)
    scales = overload._opname in SCALING
    kernel = _seeded(overload, recorded(run, scales=scales))
    yield overload, kernel
    for other in others:
        if _outs(other):
            yield other, _into(overload, kernel, _outs(other))
        elif other._opname not in DEFINITIONS:
            yield other, _seeded(other, recorded(_in_place(kernel), in_place=True, scales=scales))


def _outs(overload: Any) -> list[str]:
    return [argument.name for argument in overload._schema.arguments if argument.is_out]


def _inputs(overload: Any) -> list[str]:
    """The types of its arguments, but for those of a factory that an `out` tensor would settle."""
    given = {x.name: str(x.type) for x in overload._schema.arguments if not x.is_out}
    settled = ("dtype", "layout", "device", "pin_memory") if "device" in given else ()
    return [kind for name, kind in given.items() if name not in settled]


def _is_form(other: Any, overload: Any) -> bool:
    """Whether it does the same, but in place or into an `out` tensor."""
    writes = bool(_outs(other)) or other._opname != overload._opname
    return writes and _inputs(other) == _inputs(overload)


def _decomposition(overload: Any) -> Kernel:
    """Some only lead back to the operator itself, which is then one that is missing."""
    function = decomposition_table[overload]

    def run(*args: Any, **kwargs: Any) -> Any:
        active = vars(_decomposing).setdefault("active", [])
        if active.count(overload) > 2:
            _missing(overload)
        active.append(overload)
        try:
            return function(*args, **kwargs)
        finally:
            active.pop()

    return run


def _seeded(overload: Any, kernel: Kernel) -> Kernel:
    if all(x.name != "generator" or not x.kwarg_only for x in overload._schema.arguments):
        return kernel

    def seeded(*args: Any, **kwargs: Any) -> Any:
        if kwargs.get("generator") is None:
            return kernel(*args, **kwargs)
        with generator.following(kwargs["generator"]):
            return kernel(*args, **kwargs | {"generator": None})

    return seeded


def _indexed(overload: Any, kernel: Kernel) -> Kernel:
    """As on CUDA, the indices in square brackets may be on the CPU."""
    if "List[Optional[Tensor]]" not in _inputs(overload)[1:2]:
        return kernel

    def indexed(x: Tensor, indices: Sequence[Tensor], *args: Any, **kwargs: Any) -> Any:
        moved = [index if index is None else index.to(DEVICE) for index in indices]
        return kernel(x, moved, *args, **kwargs)

    return indexed


def _assign(target: Tensor, result: Tensor) -> Tensor:
    if not is_ours(target):
        raise RuntimeError(f"a result on {DEVICE} cannot be written to a tensor on {target.device}")
    if not torch.can_cast(result.dtype, target.dtype):
        raise RuntimeError(
            f"result type {result.dtype} can't be cast to the desired output type {target.dtype}"
        )
    if result.shape != target.shape:
        raise RuntimeError(
            f"output with shape {list(target.shape)} doesn't match the broadcast shape "
            f"{list(result.shape)}"
        )
    return transfers.copy_from(result, target)


def _in_place(kernel: Kernel) -> Kernel:
    return lambda x, *args, **kwargs: _assign(x, kernel(x, *args, **kwargs))


def _into(overload: Any, kernel: Kernel, names: Sequence[str]) -> Kernel:
    takes = {argument.name for argument in overload._schema.arguments}

    def run(*args: Any, **kwargs: Any) -> Any:
        outs = [kwargs.pop(name) for name in names]
        if "device" in takes:
            kwargs |= {"dtype": outs[0].dtype, "device": DEVICE}
        results = kernel(*args, **kwargs)
        results = results if len(outs) > 1 else [results]
        for out, result in zip(outs, results, strict=True):
            if result is not None:
                _assign(transfers.resize(out, result.shape), result)
        return tuple(outs) if len(outs) > 1 else outs[0]

    return run
