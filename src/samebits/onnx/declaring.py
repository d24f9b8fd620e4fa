"""How an operator is declared: as a function whose signature says what it accepts.

Its positional parameters are the node's inputs, with None for one that is left out. Its keywords
are the attributes, with our own copy of their defaults, so that no new `onnx` can move a result:

- A `Literal` lists the values that are supported, and a `DType` is one of ONNX's types.
- Text is `str`, a list is a tuple, a tensor is an `Array`, and a graph is a `Subgraph`.
- `output_count` and `run` are not attributes. They are given if the function asks for them.
- Inputs that were attributes before the opset `since` are named in `once_attributes`.
- `refuses` looks at the attributes together, and names what is not supported about them.

A released declaration never changes its bits. To mend one, raise `IMPORTER_VERSION`, and declare it
again beside the old with that `version`.
"""

import inspect
import pkgutil
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property
from importlib import import_module
from typing import Any, Literal, TypeVar, get_type_hints

import numpy as np

from samebits.arrays.array import Array
from samebits.errors import InputError
from samebits.runtime.deferred import is_folded

# What an operator is turned into is a definition, and receipts record this version of them all.
IMPORTER_VERSION = 1

OLDEST_OPSET, NEWEST_OPSET = 7, 29

F = TypeVar("F", bound=Callable[..., Any])

Refusal = Callable[[Mapping[str, Any]], str | None]

Flag = Literal[0, 1]

# An input, or the attribute that it once was.
Integers = Array | tuple[int, ...]


@dataclass(frozen=True)
class Operator:
    """It serves from the opset `since` until another declaration of its name does.

    Half-precision inputs are widened to float32 first, unless it takes them `packed`.
    """

    name: str
    since: int
    function: Callable[..., Any]
    refuses: Refusal
    packed: bool = False
    attributes: tuple[str, ...] = ()
    version: int = 1

    @cached_property
    def signature(self) -> inspect.Signature:
        """The function's own, but its inputs from the first of `attributes` on are not inputs."""
        parameters = list(inspect.signature(self.function).parameters.values())
        cut = next((at for at, p in enumerate(parameters) if p.name in self.attributes), None)
        if cut is not None:
            parameters[cut:] = [
                p.replace(kind=p.KEYWORD_ONLY)
                for p in parameters[cut:]
                if p.name in self.attributes or p.kind == p.KEYWORD_ONLY
            ]
        return inspect.Signature(parameters)

    @cached_property
    def keywords(self) -> Mapping[str, Any]:
        """Each keyword's annotation."""
        hints, parameters = get_type_hints(self.function), self.signature.parameters.values()
        return {p.name: hints.get(p.name) for p in parameters if p.kind == p.KEYWORD_ONLY}


_declared: dict[str, list[Operator]] = defaultdict(list)


def operator(
    name: str,
    *,
    since: int = 1,
    packed: bool = False,
    once_attributes: str = "",
    version: int = 1,
    refuses: Refusal = lambda _: None,
) -> Callable[[F], F]:
    def declare(function: F) -> F:
        forms = [Operator(name, since, function, refuses, packed, (), version)]
        if once_attributes:
            forms.append(replace(forms[0], since=1, attributes=tuple(once_attributes.split())))
        for form in forms:
            if any(
                (other.since, other.version) == (form.since, version) for other in _declared[name]
            ):
                raise RuntimeError(f"{name} is declared twice for the opset {form.since}")
            _declared[name].append(form)
        return function

    return declare


@cache
def operators() -> Mapping[str, list[Operator]]:
    """Each one's declarations, the newest first."""
    package = import_module("samebits.onnx.operators")
    for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
        import_module(module.name)
    return {
        name: sorted(each, key=lambda o: (-o.since, -o.version)) for name, each in _declared.items()
    }


def find(name: str, opset: int, version: int) -> Operator | None:
    forms = operators().get(name, ())
    return next((each for each in forms if each.since <= opset and each.version <= version), None)


def numbers(x: Array | tuple[Any, ...] | None) -> list[Any]:
    """An input's values, for a shape or an axis. Reading one that is data ends a stretch."""
    if not isinstance(x, Array):
        return list(x or ())
    if x.size > 4096:
        raise InputError(f"an input of shape {x.shape} stands where a few numbers are needed")
    return list(np.asarray(x).reshape(-1).tolist())


def number(x: Array) -> Any:
    if x.size != 1:
        raise InputError(f"an input of shape {x.shape} stands where one number is needed")
    return numbers(x)[0]


def constant(x: Array) -> Any:
    """The one number of an input, if that is known without running anything. Otherwise None."""
    return number(x) if x.size == 1 and is_folded(x) else None
