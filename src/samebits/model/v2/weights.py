"""Puts a model's weights on a device. Matrices stay as stored, and vectors are widened."""

import hashlib
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from samebits.arrays.array import Array, cast, store
from samebits.arrays.manipulation import concat
from samebits.arrays.views import broadcast_to
from samebits.dtypes import FLOAT32, UINT8
from samebits.errors import InputError
from samebits.model.files import ModelFiles
from samebits.model.v2.architecture import Architecture
from samebits.model.v2.checkpoint import DTYPES, Shard
from samebits.model.v2.tensors import EMBEDDING, STORED_HEAD, Source, plain_name, sources
from samebits.runtime.device import Device

Weights = Mapping[str, Array]

# Hashing is the slowest part of loading, and so many shards are read at once.
_READERS = 4


def load_weights(files: ModelFiles, shape: Architecture, device: Device) -> Weights:
    """Exactly the tensors that `shape` calls for: one that would go unused is refused."""
    wanted, shards = sources(shape), [Shard(files, name) for name in files.shards()]
    (embedding,) = wanted[EMBEDDING].parts
    aliases = {STORED_HEAD: embedding} if shape.tied else {}
    _check(files, shards, wanted, aliases)
    loader = _Loader(files, wanted, aliases, device)
    with ThreadPoolExecutor(_READERS) as pool:
        try:
            list(pool.map(loader.read, shards))
        finally:
            loader.stopped = True
    weights = loader.weights
    for name, x in weights.items():
        if x.ndim == 1:
            x = cast(x, FLOAT32)
            weights[name] = x + shape.norm_offset if shape.norm_offset and "norm" in name else x
    for at in range(len(shape.layers) * shape.head_norms):
        q, k = weights.pop(f"{at}.q_norm"), weights.pop(f"{at}.k_norm")
        rows = (q, shape.heads), (k, 2 * shape.groups)
        weights[f"{at}.head_norms"] = concat([broadcast_to(x, (n, x.size)) for x, n in rows])
    device.trim()
    return weights


def _check(
    files: ModelFiles,
    shards: Sequence[Shard],
    wanted: Mapping[str, Source],
    aliases: Mapping[str, str],
) -> None:
    """From the headers alone, before any tensor is read."""
    sizes = {name: size for source in wanted.values() for name, size in source.parts.items()}
    found: set[str] = set()
    for shard in shards:
        for entry in shard.entries:
            if (name := plain_name(entry.name)) is None:
                continue
            if name in found:
                raise InputError(f"{shard.path}: {entry.name} is in the weights twice")
            found.add(name)
            if (size := sizes.get(aliases.get(name, name))) is None:
                raise InputError(
                    f"{files.name}: the weights hold {entry.name}, "
                    "for which a model with this config has no place"
                )
            if entry.dtype not in DTYPES:
                raise InputError(
                    f"{shard.path}: {entry.name} has the dtype {entry.dtype}; "
                    f"samebits implements {', '.join(DTYPES)}"
                )
            if entry.shape != size:
                raise InputError(
                    f"{files.name}: {entry.name} is {entry.shape}, but the config calls for {size}"
                )
    found |= {aliases[name] for name in found & aliases.keys()}
    if lacking := [name for name in sizes if name not in found]:
        raise InputError(f"{files.name}: the config calls for {lacking[0]}, which the weights lack")


class _Loader:
    """A weight goes to the device as soon as its last part has been read."""

    def __init__(
        self,
        files: ModelFiles,
        wanted: Mapping[str, Source],
        aliases: Mapping[str, str],
        device: Device,
    ) -> None:
        self.weights: dict[str, Array] = {}
        self.stopped = False
        self._files, self._wanted, self._aliases, self._device = files, wanted, aliases, device
        self._roles = {name: role for role, source in wanted.items() for name in source.parts}
        self._waiting: dict[str, NDArray[Any]] = {}
        self._lock = threading.Lock()

    def read(self, shard: Shard) -> None:
        for entry, values in shard.tensors():
            if self.stopped:
                return
            if name := plain_name(entry.name):
                with self._lock:
                    self._take(self._aliases.get(name, name), values)

    def _take(self, name: str, values: NDArray[Any]) -> None:
        source = self._wanted[role := self._roles[name]]
        if role in self.weights:
            if _digest(values) != _digest(np.asarray(self.weights[role])):
                raise InputError(
                    f"{self._files.name}: tie_word_embeddings is true, but {STORED_HEAD} is not "
                    "the embedding; set it to false to use both"
                )
            return
        self._waiting[name] = values
        if not self._waiting.keys() >= source.parts.keys():
            return
        parts = [self._waiting.pop(part) for part in source.parts]
        if len({part.dtype for part in parts}) > 1:
            whole = concat([cast(store(part, self._device), FLOAT32) for part in parts])
        else:
            whole = store(np.concatenate(parts) if parts[1:] else parts[0], self._device)
        self.weights[role] = whole.T if source.turned else whole


def _digest(values: NDArray[Any]) -> object:
    return values.dtype, hashlib.sha256(values.reshape(-1).view(UINT8).data).digest()
