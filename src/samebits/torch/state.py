"""What a training run is at one moment: its tensors, by name."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from typing import Any

import torch

from samebits.arrays.array import Array
from samebits.dtypes import NAMES
from samebits.torch import faults, generator
from samebits.torch.recording import backend, recorder
from samebits.torch.storage import Tensor, layout_of, type_of, value_of
from samebits.torch.transfers import to_numpy


def named(model: Any, optimizer: Any = None) -> dict[str, Tensor]:
    """Each weight and buffer once, and the optimiser's tensors, some of which are on the CPU."""
    weights = dict(model.named_parameters())
    state = {f"model.{name}": x for name, x in (*weights.items(), *model.named_buffers())}
    if optimizer is not None:
        names = {id(x): name for name, x in weights.items()}
        trained = [x for group in optimizer.param_groups for x in group["params"]]
        for at, weight in enumerate(trained):
            for key, x in optimizer.state.get(weight, {}).items():
                if isinstance(x, torch.Tensor):
                    state[f"optimizer.{names.get(id(weight), at)}.{key}"] = x
    return state


def philox_state() -> Tensor:
    return generator.STATE


def settled(tensors: Iterable[Tensor]) -> list[Array]:
    """The device's tensors, as views of the very data that later graphs will take."""
    with recorder.lock:
        recorder.flush()
        device, arrays = backend(), []
        for x in tensors:
            dtype = type_of(x.dtype)
            data = value_of(x.untyped_storage(), dtype).on(device) if x.numel() else None
            arrays.append(Array(device, data, layout_of(x), dtype))
    return arrays


def digest(state: Any) -> str:
    """SHA-256, in hex, of the names, types, shapes and values of a module's `state_dict`.

    It also takes such a dict, or one tensor. They may be on any device.
    """
    if isinstance(state, torch.nn.Module):
        state = state.state_dict()
    elif isinstance(state, torch.Tensor):
        state = {"": state}
    if not isinstance(state, Mapping) or not all(map(torch.is_tensor, state.values())):
        raise TypeError("digest takes a module, a tensor, or a dict of tensors by name")
    sha = hashlib.sha256()
    for name in sorted(state):
        values = to_numpy(state[name])
        head = [name, NAMES[values.dtype], values.shape]
        sha.update(json.dumps(head, separators=(",", ":")).encode() + b"\n")
        sha.update(values.reshape(-1).view("u1").data)
    with recorder.lock:
        faults.report()
    return sha.hexdigest()
