"""A bundle's models.json: which cases are said to be ONNX models, and where their weights are."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

from samebits.evidence.format.inference import Inference


class Weight(NamedTuple):
    """A buffer that the bundle leaves out: `size` bytes of the file with the SHA-256 `file`.

    Zeros fill its last word. It has no `file` if the model keeps it in another form.
    """

    sha256: str
    size: int
    file: str | None = None
    offset: int = 0


@dataclass(frozen=True)
class ModelCase:
    """Only the signer says that the case's plan has anything to do with this."""

    inference: Inference
    weights: tuple[Weight, ...]

    def by_hash(self) -> Self:
        """Without the values of any input or output."""
        names = [x.name for x in (*self.inference.inputs, *self.inference.outputs)]
        return replace(self, inference=self.inference.holding(0, but=names))

    def document(self) -> dict[str, Any]:
        files, weights = dict(self.inference.files), [each._asdict() for each in self.weights]
        return self.inference.document() | {"files": files, "weights": weights}

    @classmethod
    def from_document(cls, d: Mapping[str, Any]) -> Self:
        weights = tuple(Weight(**each) for each in d["weights"])
        return cls(Inference.from_document(d, d["files"]), weights)


class Imported(NamedTuple):
    """A model that gave a case's pin on the verifier's machine, and that run's values."""

    description: str
    inference: Inference
