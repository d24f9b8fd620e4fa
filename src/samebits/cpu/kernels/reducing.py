"""The two walks of a reduction whose order cannot matter: along a row, and down some columns."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from numpy.typing import NDArray

from samebits.cpu import threads
from samebits.cpu.routine import Array, Body, Routine, even_part, parts
from samebits.cpu.values import WORD, Pointer, Value, Variable, bits_of

State = Sequence[Value]

# An item has at most so many columns, whose states of so many bytes then stay in the nearest cache.
_WIDTH, _STATE_BYTES = 1024, 24

# The rows that a state takes in while it is in registers.
_HEIGHT = 8


class Reducer(NamedTuple):
    """Each lane has a state. `take` gives it an element and that one's index."""

    start: State
    take: Callable[[State, Value, Value], State]
    join: Callable[[State, State], State]


def _assign(variables: Sequence[Variable], state: State) -> None:
    for variable, value in zip(variables, state, strict=True):
        variable.value = value


def along(reducer: Reducer, x: Pointer, length: Value) -> State:
    """The state of a whole row, in single values."""
    code = x.code
    variables = [Variable(value) for value in reducer.start]
    for at, mask in code.across(length):
        old = [variable.value for variable in variables]
        (x + (at + 512)).prefetch()
        new = reducer.take(old, (x + at).load(mask=mask), code.lane_numbers + at.to(WORD))
        _assign(variables, new if mask is None else list(map(mask.select, new, old)))
    state: State = [variable.value for variable in variables]
    for bit in reversed(range(code.lanes.bit_length() - 1)):
        partners = [lane ^ 1 << bit for lane in range(code.lanes)]
        state = reducer.join(state, [value.shuffled(partners) for value in state])
    return [value.lane(0) for value in state]


class Columns(NamedTuple):
    """A vector of columns: their state, their first elements, and their place in the result."""

    state: State
    top: Pointer
    place: Value
    mask: Value


def down(reducer: Reducer, code: Body, x: Array, width: Value) -> Iterator[Columns]:
    """Loops over the items of (outer, length, inner), each of which has `width` columns."""
    _, length, inner = x.shape(3)
    rooms, used = [], 0
    for value in reducer.start:
        rooms.append((code.scratch + used).view(value.kind))
        used += _WIDTH * bits_of(value.kind) // 32
    assert 4 * used <= _WIDTH * _STATE_BYTES
    blocks = (inner + width - 1) // width
    for item in code.items():
        left = item % blocks * width
        top, count = x + (item // blocks * length * inner + left), (inner - left).min(width)
        for at in code.loop(0, count, code.lanes):
            for room, value in zip(rooms, reducer.start, strict=True):
                (room + at).store(value)
        for first in code.loop(0, length, _HEIGHT):
            for at, mask in code.across(count):
                variables = [Variable((room + at).load()) for room in rooms]
                for row in code.loop(first, (first + _HEIGHT).min(length)):
                    (top + ((row + _HEIGHT) * inner + at)).prefetch()
                    elements = (top + (row * inner + at)).load(mask=mask)
                    state = [variable.value for variable in variables]
                    _assign(variables, reducer.take(state, elements, row.to(WORD)))
                for room, variable in zip(rooms, variables, strict=True):
                    (room + at).store(variable.value)
        for at in code.loop(0, count, code.lanes):
            yield Columns(
                [(room + at).load() for room in rooms],
                top + at,
                item // blocks * inner + left + at,
                code.lane_numbers < (count - at).to(WORD),
            )


def run_down(routine: Routine, x: NDArray[Any], *arguments: NDArray[Any] | int) -> None:
    """Runs a kernel that takes `x`, a width for `down`, and then these arguments."""
    outer, length, inner = x.shape
    width = even_part(inner, min(parts(inner, parts(threads.count(), outer)), _WIDTH), 16)
    items, cost = outer * parts(inner, width), 20 + length * width // 3
    routine(items, cost, x, width, *arguments, scratch=_WIDTH * _STATE_BYTES)
