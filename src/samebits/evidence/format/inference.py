"""The claim that an ONNX model, given these inputs, gave those outputs: see docs/onnx.md."""

import base64
import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from samebits.evidence.format.causes import Rejected
from samebits.plan import sha256_hex

# Bytes of values that a receipt holds: of one tensor, and of all.
SMALL_TENSOR, ALL_TENSORS = 2**16, 2**20

HUB = "Hugging Face"

ITEM_BYTES = {
    **{"bool": 1, "int8": 1, "uint8": 1, "float16": 2, "bfloat16": 2},
    **{"int32": 4, "uint32": 4, "float32": 4, "int64": 8},
}


@dataclass(frozen=True)
class Tensor:
    """`sha256` is of its elements, little-endian and in row-major order. `data` may hold them."""

    name: str
    type: str
    shape: tuple[int, ...]
    sha256: str
    data: bytes | None = field(default=None, repr=False, compare=False)

    @property
    def count(self) -> int:
        return math.prod(self.shape)

    @property
    def size(self) -> int:
        return self.count * ITEM_BYTES[self.type]

    def document(self) -> dict[str, Any]:
        held = {} if self.data is None else {"data": base64.b64encode(self.data).decode()}
        about = {"name": self.name, "type": self.type, "shape": list(self.shape)}
        return about | {"sha256": self.sha256} | held

    @classmethod
    def from_document(cls, d: Mapping[str, Any]) -> Self:
        """A reader is shown the values and a replay goes by the hash, so the two must agree."""
        tensor = cls(d["name"], d["type"], tuple(map(int, d["shape"])), d["sha256"])
        if "data" not in d:
            return tensor
        try:
            data = base64.b64decode(d["data"], validate=True)
        except ValueError:
            data = None
        if data is None or (len(data), sha256_hex(data)) != (tensor.size, tensor.sha256):
            raise Rejected("malformed", f"the values of {d['name']} do not fit its shape and hash")
        return replace(tensor, data=data)


@dataclass(frozen=True)
class Inference:
    """`source` is `HUB` or "file". `files` has the SHA-256 of each of the model's files.

    `importer` is the version of the operators' definitions. Only a random model has a `seed`.
    """

    model: str
    source: str
    files: Mapping[str, str] = field(hash=False)
    importer: int
    seed: int | None
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]

    @property
    def origin(self) -> str:
        return f"{self.model} on {HUB}" if self.source == HUB else f"the local file {self.model!r}"

    def holding(self, most: int, *, but: Collection[str] = ()) -> Self:
        """With the values of small tensors alone, to `most` bytes in all. Inputs come first."""

        def kept(tensors: Iterable[Tensor]) -> Iterator[Tensor]:
            nonlocal most
            for x in tensors:
                if x.name in but or x.size > min(most, SMALL_TENSOR):
                    yield replace(x, data=None)
                else:
                    most -= x.size
                    yield x

        return replace(self, inputs=tuple(kept(self.inputs)), outputs=tuple(kept(self.outputs)))

    def document(self) -> dict[str, Any]:
        """All but `files`. The seed is text, since it may be too large for a JSON number."""
        return {
            "model": self.model,
            "source": self.source,
            "importer": self.importer,
            "seed": None if self.seed is None else str(self.seed),
            "inputs": [x.document() for x in self.inputs],
            "outputs": [x.document() for x in self.outputs],
        }

    @classmethod
    def from_document(cls, d: Mapping[str, Any], files: Mapping[str, str]) -> Self:
        """For one that fits its schema."""
        seed = None if d["seed"] is None else int(d["seed"])
        inputs, outputs = _tensors(d["inputs"]), _tensors(d["outputs"])
        return cls(d["model"], d["source"], files, int(d["importer"]), seed, inputs, outputs)


def _tensors(documents: Iterable[Mapping[str, Any]]) -> tuple[Tensor, ...]:
    tensors = tuple(map(Tensor.from_document, documents))
    if len({x.name for x in tensors}) < len(tensors):
        raise Rejected("malformed", "it names an input or an output twice")
    return tensors
