"""Holds the arrays that a verifier has to those of a claim, and says how two differ."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from samebits.errors import InputError, SamebitsError
from samebits.evidence.format.inference import ITEM_BYTES, Tensor
from samebits.evidence.render.tensors import element, form, position
from samebits.evidence.verify.rules import some
from samebits.onnx.npz import read_arrays
from samebits.onnx.receipts import tensor_of

_NAMELESS = ""


class Untrue(SamebitsError):
    """What is here is not what the claim says. `output` names an output that differs."""

    def __init__(self, message: str, output: str | None = None) -> None:
        super().__init__(message)
        self.output = output


@dataclass(frozen=True)
class Given:
    """A verifier's .npz or .npy file."""

    path: Path
    arrays: Mapping[str, NDArray[Any]]

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls(path, read_arrays(path, _NAMELESS))

    def matched(
        self, whose: str, meant: Sequence[Tensor], others: Sequence[Tensor] = ()
    ) -> Iterator[Tensor]:
        """Each array as the tensor of its name. One with no name may be any that is `meant`."""
        if not self.arrays:
            raise InputError(f"{self.path} holds no array")
        known = [*meant, *others]
        for name, values in self.arrays.items():
            named = [x for x in known if x.name == (name or self.path.stem)]
            if not (fitting := named if name else named or meant):
                names = some(list(dict.fromkeys(x.name for x in known))) or "none"
                raise Untrue(
                    f"{self.path} holds {name or 'an array'!r}, and {whose} has only {names}"
                )
            here = tensor_of(fitting[0].name, values)
            if same := [x for x in fitting if replace(here, name=x.name) == x]:
                yield replace(here, name=same[0].name)
            elif named or len(fitting) == 1:
                how = difference(fitting[0], here)
                raise Untrue(f"{here.name!r} in {self.path} is not {whose}'s: {how}")
            else:
                raise Untrue(f"{self.path} is none of {whose}'s {some([x.name for x in fitting])}")


def difference(claimed: Tensor, here: Tensor) -> str:
    if (here.type, here.shape) != (claimed.type, claimed.shape):
        return f"it is {form(here)}, not {form(claimed)}"
    if claimed.data is None or here.data is None:
        return f"its SHA-256 is {here.sha256}, not {claimed.sha256}"
    word = f"<u{ITEM_BYTES[here.type]}"
    wrong = np.flatnonzero(np.frombuffer(here.data, word) != np.frombuffer(claimed.data, word))
    at = int(wrong[0])
    return (
        f"its value at {position(here, at)} is {element(here, at)}, not {element(claimed, at)} "
        f"({len(wrong):,} of {here.count:,} differ)"
    )
