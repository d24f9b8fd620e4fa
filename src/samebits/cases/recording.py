"""Turns a function over the library's arrays into a user's suite."""

import os
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from samebits.arrays import array
from samebits.arrays.array import Array, Operand
from samebits.arrays.recorder import Recorder
from samebits.cases.user import pin_suite, write_suite
from samebits.errors import InputError
from samebits.runtime.tracing import tracing


def record(
    folder: str | os.PathLike[str], function: Callable[..., Any], *, inputs: Mapping[str, Operand]
) -> Path:
    """Calls `function(**inputs)` once, and writes what it dispatched to `folder` as a suite.

    The function returns an array, or a tuple, list or dict of them. The suite is in `soft`, and is
    pinned to the CPU's result. The path of its file is returned, for `samebits run`.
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
    path = write_suite(Path(folder), {name: plan}, {name: result})
    pin_suite(path)
    return path


def _input(name: str, x: Operand, recorder: Recorder) -> Operand:
    """Arrays go to the recorder. A plain number stays one, since it may be an option."""
    if x is None or isinstance(x, int | float | str):
        return x
    try:
        return array.move(x, recorder)
    except InputError as error:
        raise InputError(f"the input {name!r}: {error}") from None


def _outputs(returned: Any) -> dict[str, Array]:
    if isinstance(returned, tuple | list):
        returned = {f"output{index}": x for index, x in enumerate(returned)}
    outputs = dict(returned) if isinstance(returned, Mapping) else {"output": returned}
    if not outputs:
        raise InputError("the function returned nothing to pin")
    for name, x in outputs.items():
        if not isinstance(name, str) or not name or not name.isprintable():
            raise InputError(f"an output's name must be printable text, not {name!r}")
        if not isinstance(x, Array):
            raise InputError(
                "the function must return arrays that it computed with samebits: one, a tuple, or "
                f"a dict by name; its {name!r} is {type(x).__name__}"
            )
    return outputs
