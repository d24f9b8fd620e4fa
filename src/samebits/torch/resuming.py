"""A `state_dict` as JSON, with no pickle. A tensor on the device is only named."""

import base64
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import torch

from samebits.errors import InputError
from samebits.torch.storage import Tensor, is_ours

_SEQUENCES = {"list": list, "tuple": tuple}


def tensors_in(x: Any, path: str) -> Iterator[tuple[str, Tensor]]:
    """Each tensor, named by the keys that lead to it."""
    if isinstance(x, torch.Tensor):
        yield path, x
    elif isinstance(x, Mapping | list | tuple):
        for key, each in x.items() if isinstance(x, Mapping) else enumerate(x):
            yield from tensors_in(each, f"{path}.{key}")


def plain(x: Any, names: Mapping[int, str], path: str = "") -> Any:
    """A tensor on the device has its name in `names`, by its id, or else as in `tensors_in`."""
    if x is None or isinstance(x, int | float | str):
        return x
    if isinstance(x, torch.Tensor):
        if is_ours(x):
            return {"state": names.get(id(x), path)}
        data = bytes(x.detach().reshape(-1).contiguous().view(torch.uint8).tolist())
        kind = str(x.dtype).removeprefix("torch.")
        return {"tensor": [kind, list(x.shape), base64.b64encode(data).decode()]}
    if isinstance(x, Mapping):
        items = [[plain(k, names), plain(v, names, f"{path}.{k}")] for k, v in x.items()]
        return {"counter" if isinstance(x, Counter) else "dict": items}
    if isinstance(x, list | tuple):
        items = [plain(each, names, f"{path}.{at}") for at, each in enumerate(x)]
        return {"list" if isinstance(x, list) else "tuple": items}
    kind = f"{type(x).__module__}.{type(x).__name__}".removeprefix("builtins.")
    raise InputError(
        f"a log holds no pickle, so it cannot keep the {kind} at {path.strip('.')} "
        "in a state_dict: keep to Python's numbers, text, tensors, lists, tuples and dicts"
    )


def restored(document: Any, tensors: Mapping[str, Tensor]) -> Any:
    if not isinstance(document, dict):
        return document
    ((kind, x),) = document.items()
    if kind == "state":
        return tensors[x]
    if kind == "tensor":
        data = torch.tensor(list(base64.b64decode(x[2])), dtype=torch.uint8, device="cpu")
        return data.view(getattr(torch, x[0])).reshape(x[1])
    if kind in _SEQUENCES:
        return _SEQUENCES[kind](restored(each, tensors) for each in x)
    items = {restored(key, tensors): restored(value, tensors) for key, value in x}
    return Counter(items) if kind == "counter" else items


def misfit(optimizer: Any, saved: Mapping[str, Any]) -> str | None:
    """Why it is another optimiser. A newer torch, or a scheduler, only adds settings."""
    there, here = saved["param_groups"], optimizer.param_groups
    sizes = [[len(group["params"]) for group in groups] for groups in (there, here)]
    if sizes[0] != sizes[1]:
        return f"its groups have {sizes[0]} weights in the log, and {sizes[1]} here"
    old, new = there[0].keys() - here[0].keys(), here[0].keys() - there[0].keys()
    if old and new:
        return f"it has the settings {sorted(old)} in the log, and {sorted(new)} here"
    return None


def load_optimizer(optimizer: Any, saved: Mapping[str, Any]) -> None:
    """torch gives each tensor its weight's type and device, which would change the next step."""
    optimizer.load_state_dict(saved)
    for group, numbered in zip(optimizer.param_groups, saved["param_groups"], strict=True):
        for weight, number in zip(group["params"], numbered["params"], strict=True):
            for key, x in saved["state"].get(number, {}).items():
                if isinstance(x, torch.Tensor):
                    optimizer.state[weight][key] = x
