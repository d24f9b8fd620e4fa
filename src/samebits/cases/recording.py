"""Turns a function over the library's arrays into a user's suite."""

import os
import unicodedata
import warnings
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from samebits.arrays import host
from samebits.arrays.array import Array
from samebits.arrays.manipulation import stack
from samebits.arrays.nesting import MOST_DEPTH, unflatten
from samebits.arrays.recorder import Recorder
from samebits.cases.user import pin_suite, write_suite
from samebits.cases.user.document import LONGEST_NAME
from samebits.errors import InputError
from samebits.runtime.tracing import tracing
from samebits.terminal import printable


def record(
    folder: str | os.PathLike[str], function: Callable[..., Any], *, inputs: Mapping[str, Any]
) -> Path:
    """Calls `function(**inputs)` once, and writes what it dispatched to `folder` as a suite.

    Inputs and results are arrays, or tuples, lists and dicts that hold them at any depth. The suite
    is in `soft`, and is pinned to the CPU's result. Its path is returned, for `samebits run`.
    """
    if not (
        isinstance(folder, str | os.PathLike) and callable(function) and isinstance(inputs, Mapping)
    ):
        raise InputError("record takes a folder, a function, and inputs={name: array}")
    if tracing.get():
        raise InputError("record cannot be called by a function that is being recorded or compiled")
    with Recorder().open() as recorder:
        returned = function(**{name: _input(name, x, recorder) for name, x in inputs.items()})
    plan, result = recorder.finish(_outputs(returned))
    if recorder.read_back:
        warnings.warn(
            "a result was read back while recording: the suite will not cover what the host does "
            "with it",
            stacklevel=2,
        )
    name = getattr(function, "__name__", "")
    name = name if name.isidentifier() else "function"
    path = write_suite(Path(folder), {name: plan}, {name: result}, interpret=False)
    pin_suite(path)
    return path


def _input(name: str, x: Any, recorder: Recorder, depth: int = 0) -> Any:
    """Arrays go to the recorder. A plain number stays one, since it may be an option."""
    if x is None or isinstance(x, int | float | str):
        return x
    parts = _parts(x, depth)
    if parts is not None and (isinstance(x, dict) or not _is_numbers(x, depth)):
        items = [_input(f"{name}.{key}", item, recorder, depth + 1) for key, item in parts]
        keys = tuple(x) if isinstance(x, dict) else None
        whole = unflatten((type(x), keys, (None,) * len(items)), iter(items))
        return _stacked(whole) if not depth and _is_one_array(x) else whole
    try:
        return recorder.input(_name(name), np.asarray(x) if isinstance(x, Array) else host.words(x))
    except InputError as error:
        raise InputError(f"the input {name!r}: {error}") from None


def _parts(x: Any, depth: int) -> list[tuple[Any, Any]] | None:
    """A container's items, each with its key, field or index."""
    if not isinstance(x, list | tuple | dict):
        return None
    if depth == MOST_DEPTH:
        raise InputError(f"lists and dicts nest more than {MOST_DEPTH} deep, or hold themselves")
    if isinstance(x, dict):
        return list(x.items())
    return list(zip(getattr(x, "_fields", range(len(x))), x, strict=True))


def _is_numbers(x: Any, depth: int) -> bool:
    """Whether it is a number, or plain lists of them."""
    if not isinstance(x, list | tuple) or hasattr(x, "_fields"):
        return isinstance(x, int | float | np.generic | range)
    return all(_is_numbers(item, depth + 1) for _, item in _parts(x, depth) or ())


def _is_one_array(x: Any) -> bool:
    """Release 0.1.0 took a list of like arrays as one array, and so must every later one."""
    try:
        return type(x) in (list, tuple) and host.words(x) is not None
    except (InputError, ValueError, TypeError):
        return False


def _stacked(x: Any) -> Any:
    return stack(list(map(_stacked, x))) if isinstance(x, list | tuple) else x


def _name(name: str) -> str:
    """As a suite's file can hold it, with room for a mark that tells it from another."""
    name = unicodedata.normalize("NFC", printable(name))[-(LONGEST_NAME - 20) :]
    return name if name.strip("<") else "input"  # YAML gives << a meaning.


def _outputs(returned: Any) -> dict[str, Array]:
    if isinstance(returned, tuple | list):
        returned = {f"output{index}": x for index, x in enumerate(returned)}
    outputs: dict[str, Array] = {}
    for key, x in (returned if isinstance(returned, Mapping) else {"output": returned}).items():
        if not isinstance(key, str) or not key or not key.isprintable():
            raise InputError(f"an output's name must be printable text, not {key!r}")
        for name, leaf in _leaves(key, x):
            if not isinstance(leaf, Array):
                raise InputError(
                    "the function must return arrays that it computed with samebits: one, a tuple, "
                    f"or a dict by name; its {name!r} is {type(leaf).__name__}"
                )
            if outputs.setdefault(name, leaf) is not leaf:
                raise InputError(f"two outputs have the name {name!r}")
    if not outputs:
        raise InputError("the function returned nothing to pin")
    return outputs


def _leaves(name: str, x: Any, depth: int = 0) -> Iterator[tuple[str, Any]]:
    if (parts := _parts(x, depth)) is None:
        yield name, x
    for key, item in parts or ():
        yield from _leaves(f"{name}.{printable(key)}", item, depth + 1)
