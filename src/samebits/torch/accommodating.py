"""Where torch assumes something of a device that is not true of this one."""

from typing import Any

import torch

from samebits.torch.storage import NAME, Storage, is_ours, storage_of


def accommodate(aten: Any) -> None:
    # So `module.to` keeps each parameter, and with it tied weights and an optimiser's hold.
    for key in ("PrivateUse1", "AutogradPrivateUse1"):
        aten.impl("_has_compatible_shallow_copy_type", lambda a, b: a.layout == b.layout, key)
    # There is no pinned memory, and a loader that asks for it needs none.
    aten.impl("_pin_memory", lambda x, device=None: x.clone(), "CPU")
    # Its fused layers are CPU and CUDA kernels, which it would ask of this device too.
    torch.backends.mha.set_fastpath_enabled(False)
    # It chooses how to print a tensor by arithmetic in float64.
    shown = torch._tensor_str._tensor_str
    torch._tensor_str._tensor_str = lambda x, indent: shown(x.cpu() if is_ours(x) else x, indent)
    _without_an_allocator(torch.UntypedStorage)


def _without_an_allocator(kind: Any) -> None:
    """A device that is written in Python has none, and these methods would crash for want of it."""
    base = torch._C.StorageBase

    def create(cls: Any, *args: Any, **options: Any) -> Storage:
        if str(options.get("device")).partition(":")[0] != NAME:
            return base.__new__(cls, *args, **options)
        host = base.__new__(cls, *args)
        return torch.empty(0, dtype=torch.uint8, device="cpu").set_(host).to(NAME).untyped_storage()

    def clone(self: Storage) -> Storage:
        return storage_of(self.value, self.nbytes())

    def read(self: Storage, *args: Any) -> Storage:
        return self.copy_(kind(self.nbytes())._set_from_file(*args))

    kind.__new__ = staticmethod(create)
    _divert(kind, "clone", clone)
    _divert(kind, "new", lambda self: storage_of(None, 0))
    _divert(kind, "_set_from_file", read)
    _divert(kind, "_write_file", lambda self, *args: self.cpu()._write_file(*args))


def _divert(kind: Any, name: str, ours: Any) -> None:
    theirs = getattr(kind, name)

    def method(self: Storage, *args: Any) -> Any:
        return (ours if self.device.type == NAME else theirs)(self, *args)

    setattr(kind, name, method)
