"""A model's files: finding them, and reading each once, so that what is hashed is what runs."""

import glob
import io
import os
import re
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath, PureWindowsPath

from samebits import hub
from samebits.errors import InputError, explained
from samebits.onnx.reading import Bytes, Reader

# Protocol Buffers cannot hold more. A larger model keeps its weights as external data.
LARGEST_MODEL = 2**31

_HUB_FILE = re.compile(r"(?P<model>[^:]+):(?P<path>[^:\\]+)")


def is_hub_file(name: str) -> bool:
    """`OWNER/NAME:PATH` or `OWNER/NAME@REVISION:PATH`. A local file's name never has this form."""
    match = _HUB_FILE.fullmatch(name)
    return bool(match and hub.is_hub_name(match["model"]))


@dataclass
class ModelFiles:
    """`name` finds these files again. `sha256` has each that was read, by its path from the model.

    The model's own file is `main` there, so that a copy under another name has the same hashes.
    Without a `path`, the model is the bytes that were `given`.
    """

    name: str
    path: Path | None = None
    snapshot: tuple[str, str, PurePosixPath] | None = None
    sha256: dict[str, str] = field(default_factory=dict)
    given: bytes = field(default=b"", repr=False)
    _beside: dict[PurePosixPath, Bytes] = field(default_factory=dict, repr=False)
    main = "model.onnx"

    @classmethod
    def locate(cls, model: str | os.PathLike[str]) -> "ModelFiles":
        """A file, or else one on Hugging Face. A name with a commit never means a local file."""
        name = os.fspath(model)
        match = _HUB_FILE.fullmatch(name) if isinstance(model, str) and is_hub_file(name) else None
        if not match or (Path(name).exists() and not hub.names_hub_commit(match["model"])):
            if not Path(name).is_file():
                raise InputError(
                    f"{name}: no such file. Give an .onnx file, or one on Hugging Face, such as "
                    "Xenova/all-MiniLM-L6-v2:onnx/model.onnx"
                )
            plain = Path(name).as_posix()
            return cls(f"./{plain}" if is_hub_file(plain) else plain, Path(name))
        repository, _, revision = match["model"].partition("@")
        inside = _inside(match["path"], name)
        folder = hub.download(repository, revision or None, [glob.escape(str(inside))], "onnx")
        if not (folder / inside).is_file():
            raise InputError(f"{repository} has no file {inside}")
        snapshot = repository, folder.name, inside.parent
        return cls(f"{repository}@{folder.name}:{inside}", folder / inside, snapshot)

    def read_model(self) -> tuple[bytes, dict[bytes, Bytes]]:
        """Its message with tokens for its large tensors, and each token's bytes."""
        with explained(), self.path.open("rb") if self.path else io.BytesIO(self.given) as stream:
            size, reader = stream.seek(0, os.SEEK_END), Reader(stream)
            if size >= LARGEST_MODEL:
                raise InputError(f"{self.name}: an ONNX file must be under 2 GiB")
            stream.seek(0)
            message = reader.model(size)
        self.sha256[self.main] = reader.sha256.hexdigest()
        return message, reader.large

    def read_beside(self, location: str) -> Bytes:
        """A file of external data, which must be in the model's folder or below it."""
        if self.path is None:
            raise InputError("a model that is given as bytes can have no external data")
        inside = _inside(location, self.name)
        path = self.path.parent / inside
        if inside in self._beside:
            return self._beside[inside]
        if self.snapshot:
            repository, commit, folder = self.snapshot
            hub.download(repository, commit, [glob.escape(str(folder / inside))], "onnx")
        # In Hugging Face's cache, the model and its data are links to neighbours elsewhere.
        homes = self.path.parent.resolve(), self.path.resolve().parent
        if not any(map(path.resolve().is_relative_to, homes)):
            raise InputError(f"{self.name}: {location!r} is a link out of the model's folder")
        if not path.is_file():
            raise InputError(f"{self.name}: its external data {location!r} is missing")
        with explained(), path.open("rb") as stream:
            reader = Reader(stream)
            self._beside[inside] = reader.aligned(path.stat().st_size)
        self.sha256[f"data/{inside}"] = reader.sha256.hexdigest()
        return self._beside[inside]

    @property
    def bytes_beside(self) -> int:
        return sum(map(len, self._beside.values()))


def _inside(location: str, model: str) -> PurePosixPath:
    path = PureWindowsPath(location)  # It knows both separators, and drives.
    if path.anchor or ".." in path.parts or not path.parts or not location.isprintable():
        raise InputError(f"{model}: {location!r} is outside the model's folder")
    return PurePosixPath(*path.parts)
