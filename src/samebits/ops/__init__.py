"""The primitives, by kind. A declaration in any file here is found, and needs no other mention."""

import pkgutil
from collections.abc import Mapping
from functools import cache
from importlib import import_module

from samebits.graph.nodes import Primitive
from samebits.graph.tracing import COPY, Example


@cache
def primitives() -> Mapping[str, Primitive]:
    found = {COPY.name: COPY}
    for module in pkgutil.walk_packages(__path__, f"{__name__}."):
        for value in vars(import_module(module.name)).values():
            if isinstance(value, Primitive) and found.setdefault(value.name, value) is not value:
                raise RuntimeError(f"two primitives are named {value.name}")
    return found


def examples() -> list[Example]:
    """Every primitive's, and each once, though several may share one."""
    return list(dict.fromkeys(e for primitive in primitives().values() for e in primitive.examples))
