"""Brings parts of matrices with any strides into registers and scratch."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from samebits.cpu.values import FLOAT, WORD, Pointer, Value
from samebits.dtypes import BFLOAT16, FLOAT16, FLOAT32, INT8, UINT8, DType

Widen = Callable[[Value], Value]


def _same(x: Value) -> Value:
    return x


def _from_float16(x: Value) -> Value:
    """In integers and one exact product, since not every CPU has an instruction for it."""
    word = x.to(WORD)
    size = word & 0x7FFF
    subnormal = (size.cast("sitofp", FLOAT) * 2.0**-24).view(WORD)
    normal = (size << 13) + (size >= 0x7C00).select(size.like(224 << 23), 112 << 23)
    return ((size < 0x400).select(subnormal, normal) | (word ^ size) << 16).view(FLOAT)


# How each type is loaded, and then made a float with its value.
ELEMENTS: dict[DType, tuple[str, Widen]] = {
    FLOAT32: (FLOAT, _same),
    BFLOAT16: ("i16", lambda x: (x.to(WORD) << 16).view(FLOAT)),
    FLOAT16: ("i16", _from_float16),
    INT8: ("i8", lambda x: x.cast("sext", WORD).cast("sitofp", FLOAT)),
    UINT8: ("i8", lambda x: x.to(WORD).cast("sitofp", FLOAT)),
}


class Matrix(NamedTuple):
    """Its first element, and how many elements away the next row and the next column are."""

    start: Pointer
    down: Value
    across: Value
    widen: Widen = _same

    def at(self, row: Value | int, column: Value | int) -> "Matrix":
        return self._replace(start=self.start + (self.down * row + self.across * column))

    @property
    def T(self) -> "Matrix":
        return self._replace(down=self.across, across=self.down)

    def rows(self) -> list[Value]:
        """A square of vectors, from a matrix whose rows are runs."""
        place, vectors = self.start, []
        for _ in range(self.start.code.lanes):
            vectors.append(self.widen(place.load()))
            place += self.down
        return vectors

    def columns(self, paired: bool = False) -> list[Value]:
        """That square's columns. Elements of 16 bits may be `paired`, for twice as many."""
        if not paired:
            return transposed(self.rows())
        places = (self.at(row, 0).start.view(FLOAT) for row in range(self.start.code.lanes))
        words = [x.view(WORD) for x in transposed([place.load() for place in places])]
        return [self.widen((x >> shift).to("i16")) for x in words for shift in (0, 16)]


def transposed(square: Sequence[Value]) -> list[Value]:
    """Each round swaps one bit of a vector's number with that bit of a lane's."""
    vectors, size = list(square), len(square)
    for bit in (1 << n for n in range(size.bit_length() - 1)):
        low = [size + lane - bit if lane & bit else lane for lane in range(size)]
        for at in (at for at in range(size) if not at & bit):
            a, b = vectors[at], vectors[at + bit]
            vectors[at] = a.shuffled(low, b)
            vectors[at + bit] = a.shuffled([lane + bit for lane in low], b)
    return vectors


def pack(room: Pointer, pitch: Value | int, source: Matrix, rows: Value, columns: Value) -> None:
    """Copies a matrix into rows that are `pitch` apart. The rest of `room` is left as it was."""
    code = room.code
    by_rows = source.across.equals(1)
    by_columns = ~by_rows & source.down.equals(1)
    width = columns & -code.lanes
    height = by_rows.select(rows, by_columns.select(rows & -code.lanes, 0))
    with code.when(by_rows):
        for row in code.loop(0, rows):
            start, place = source.at(row, 0).start, room + row * pitch
            for column in code.loop(0, width, code.lanes):
                (place + column).store(source.widen((start + column).load()))
    with code.when(by_columns):
        for column in code.loop(0, width, code.lanes):
            for row in code.loop(0, height, code.lanes):
                place = room + (row * pitch + column)
                for vector in transposed(source.at(row, column).T.rows()):
                    place.store(vector)
                    place += pitch
    # Whatever fills no vector, or lies in no runs.
    for row in code.loop(width.equals(columns).select(height, 0), rows):
        for column in code.loop((row < height).select(width, 0), columns):
            room[row * pitch + column] = source.widen(source.at(row, column).start[0])


def clear(room: Pointer, elements: Value | int) -> None:
    """Zeros whole vectors. What scratch held before could be subnormal, and so slow."""
    code = room.code
    for at in code.loop(0, elements, code.lanes):
        (room + at).store(code.constant(0, room.kind, code.lanes))
