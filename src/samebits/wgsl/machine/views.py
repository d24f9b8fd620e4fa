"""Turns views into functions that find, read and write memory, and checks every index."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from samebits.wgsl import ir
from samebits.wgsl.findings import Finding, Place, Rejected
from samebits.wgsl.machine.memory import Memory, Own, Shared, Site
from samebits.wgsl.machine.state import Lanes, State
from samebits.wgsl.operations import Value, flat, signed, word
from samebits.wgsl.types import BOOL, I32, Array, Atomic, Matrix, Scalar, Type, Vector

Thunk = Callable[[], Value]


class Stray(NamedTuple):
    """An index that is out of bounds in some lanes. It is an error once one of them uses it."""

    at: Place
    what: str
    index: Value
    type: Type
    length: int

    def check(self, state: State) -> None:
        if finding := self.among(state.active, "Test the index first with `if`"):
            raise Rejected([finding])

    def among(self, lanes: Lanes | None, cure: str) -> Finding | None:
        if not lanes or (lane := lanes.first(self.index >= self.length)) is None:
            return None
        index = self.index if self.index.__class__ is int else int(self.index[lane])
        return Finding(
            self.at,
            "bounds",
            f"the index {signed(index) if self.type == I32 else index} is out of bounds for "
            f"{self.what}, which has {self.length} elements, and adapters differ in what they do "
            f"then. {cure}, or make the array longer.",
        )


# What a pointer holds at run time.
Location = tuple[Memory, Value, tuple[Stray, ...]]


def inside(index: Value, length: int) -> tuple[Value, bool]:
    """The index as an offset that is in bounds in every lane, and whether it already was."""
    if index.__class__ is int:
        return (index, True) if index < length else (0, False)
    if index.max() < length:
        return index.astype(np.intp), True
    return np.minimum(index, length - 1).astype(np.intp), False


def array_length(memory: Memory, offset: int, kind: Array) -> int:
    return (memory.words - offset) // (kind.stride // 4)


class Views:
    def __init__(self, state: State, value: Callable[[ir.Expression], Thunk]) -> None:
        self._state = state
        self._value = value
        self.memories: dict[ir.Variable, Memory] = {}
        self.sites: dict[Place, Site] = {}

    def memory(self, variable: ir.Variable) -> Memory:
        if variable not in self.memories:
            if variable.space in ("function", "private"):
                self.memories[variable] = Own(self._state, variable.type.size // 4)
            else:
                self.memories[variable] = Shared(self._state, zeroed=variable.space == "workgroup")
        return self.memories[variable]

    def register(self, view: ir.View) -> Own | None:
        """The memory of a view of one whole integer variable, which needs no addressing."""
        if isinstance(view, ir.Root) and isinstance(view.type, Scalar) and view.type != BOOL:
            memory = self.memory(view.variable)
            return memory if isinstance(memory, Own) else None
        return None

    def locate(self, view: ir.View) -> Callable[[], Location]:
        if isinstance(view, ir.Indexed):
            return self._locate_element(view)
        base, shift = view, 0
        while isinstance(base, ir.Part):
            shift += base.offset
            base = base.base
        if isinstance(base, ir.Root):
            fixed: Location = (self.memory(base.variable), shift, ())
            return lambda: fixed
        start = self._value(base.pointer) if isinstance(base, ir.Dereference) else self.locate(base)

        def shifted() -> Location:
            memory, offset, strays = start()
            return memory, offset + shift, strays

        return shifted if shift else start

    def reader(self, view: ir.View) -> Callable[[Location], Value]:
        state, site, leaves = self._state, self.site(view.at), view.type.leaves
        single = isinstance(view.type, Scalar | Atomic)
        truths = [k for k, (_, leaf) in enumerate(leaves) if leaf == BOOL]

        def read(location: Location) -> Value:
            memory, offset, strays = location
            for stray in strays:
                stray.check(state)
            if single and not truths:
                return memory.read(offset, site)
            scalars = [memory.read(offset + at, site) for at, _ in leaves]
            for k in truths:
                scalars[k] = scalars[k] != 0
            return scalars[0] if single else scalars

        return read

    def writer(self, view: ir.View) -> Callable[[Location, Value], None]:
        state, site = self._state, self.site(view.at)
        leaves = [(at, leaf == BOOL) for at, leaf in view.type.leaves]
        neighbours = self._neighbours(view)

        def write(location: Location, value: Value) -> None:
            memory, offset, strays = location
            for stray in strays:
                stray.check(state)
            for (at, truth), scalar in zip(leaves, flat(value), strict=True):
                memory.write(offset + at if at else offset, word(scalar) if truth else scalar, site)
            for at in neighbours(offset) if neighbours else ():
                memory.claim(at, site)

        return write

    def _neighbours(self, view: ir.View) -> Callable[[Value], list[Value]] | None:
        """For a component of a vector that others can see, the offsets of the whole vector."""
        if not isinstance(view, ir.Part | ir.Indexed) or view.space in ("function", "private"):
            return None
        if not isinstance(vector := view.base.type, Vector):
            return None
        return lambda at: [(at & -(vector.alignment // 4)) + k for k in range(vector.count)]

    def site(self, at: Place) -> Site:
        return self.sites.setdefault(at, Site(at, len(self.sites) + 1))

    def _locate_element(self, view: ir.Indexed) -> Callable[[], Location]:
        base, index, kind = self.locate(view.base), self._value(view.index), view.base.type
        assert isinstance(kind, Array | Vector | Matrix)
        count, stride = kind.count, kind.stride // 4
        what = f"`{view.base.variable.name}`" if isinstance(view.base, ir.Root) else str(kind)

        def locate() -> Location:
            memory, offset, strays = base()
            length = count or (memory.words - offset) // stride
            given = index()
            steps, fits = inside(given, length)
            if not fits:
                strays += (Stray(view.at, what, given, view.index.type, length),)
            if stride > 1:
                steps = steps * stride
            return (
                memory,
                steps if offset.__class__ is int and not offset else offset + steps,
                strays,
            )

        return locate
