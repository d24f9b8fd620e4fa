"""Works out a state's Merkle root on the device that holds it."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np

from samebits.dtypes import FLOAT32, UINT32, DType
from samebits.graph.layout import Layout, dense
from samebits.graph.nodes import Ref
from samebits.graph.tracing import Tracer
from samebits.ops.hashing import SHA256_PIECES
from samebits.ops.movement import CONCAT
from samebits.runtime.device import Device, Runnable
from samebits.training.composing import form_of
from samebits.training.format.state import Root
from samebits.training.journal import View

_Seen = tuple[Layout, DType]


class Roots:
    """The latest `depth` roots and losses stay on the device, so that no step is waited for."""

    def __init__(self, device: Device, depth: int) -> None:
        self._device, self.depth = device, depth
        self._shapes = [(dense((depth, 8)), UINT32), (dense((depth,)), FLOAT32)]
        self._latest = [device._store(np.zeros(x.shape, t), shared=False) for x, t in self._shapes]
        self._waiting: list[tuple[Root, bool, bool]] = []
        self._ready = lru_cache(16)(self._prepare)

    def add(self, state: Mapping[str, View], loss: View | None) -> None:
        assert len(self._waiting) < self.depth
        seen = tuple((x._layout, x._dtype) for x in state.values())
        last = loss and (loss._layout, loss._dtype)
        run, root = self._ready(tuple(state), seen, last, self._device.arithmetic)
        data = [x._data for x in state.values() if x._data is not None]
        self._latest = list(run([*self._latest, *data, *([loss._data] if loss else [])]))
        self._waiting.append((root, bool(data), bool(loss)))

    def read(self) -> list[tuple[str, str | None]]:
        """The root, and the bits of the loss, of each state that was added since the last read."""
        waiting, self._waiting = self._waiting, []
        views = (View(data, *seen) for data, seen in zip(self._latest, self._shapes, strict=True))
        tops, losses = (self._device._load(x).view(UINT32) for x in views)
        return [
            (
                root(tops[at].tobytes() if has_top else b""),
                f"{losses[at]:08x}" if has_loss else None,
            )
            for at, (root, has_top, has_loss) in enumerate(waiting, self.depth - len(waiting))
        ]

    def _prepare(
        self, names: Sequence[str], state: Sequence[_Seen], loss: _Seen | None, arithmetic: str
    ) -> tuple[Runnable, Root]:
        tracer = Tracer()
        tops, losses = (tracer.view(*seen) for seen in self._shapes)

        def pushed(latest: Ref, new: Ref) -> Ref:
            if self.depth == 1:
                return new
            rest = latest._replace(layout=latest.layout.sliced(0, slice(1, None)))
            return tracer(CONCAT, rest, new, axis=0)

        if level := [tracer.view(*seen) for seen in state if seen[0].size]:
            top = tracer(SHA256_PIECES, *level)
            while top.shape[0] > 1:
                top = tracer(SHA256_PIECES, top)
            tops = pushed(tops, top)
        else:
            tops = pushed(tops, tracer.constant(np.zeros((1, 8), UINT32)))
        new = tracer.view(*loss) if loss else tracer.constant(np.zeros(1, FLOAT32))
        losses = pushed(losses, tracer.reshape(new, 1))
        table = {name: form_of(x.shape, t) for name, (x, t) in zip(names, state, strict=True)}
        return self._device._prepare(tracer.graph([tops, losses])), Root(table)
