"""Writes one function as LLVM's text: its loops, branches and calls. `values` has the arithmetic.

A Python `for` over `loop`, or a `with` on `when`, runs once and writes a loop or a branch. A `for`
over anything else is unrolled.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count

from samebits.cpu.machine import Target, load
from samebits.cpu.values import INDEX, WORD, Pointer, Value, Variable, spelled, type_of


class Code:
    """A function of some 64-bit integers, its `parameters`, that returns one."""

    def __init__(self, target: Target, parameters: int) -> None:
        self.target, self.lanes = target, target.lanes
        self.parameters = [Value(self, INDEX, 1, f"%p{at}") for at in range(parameters)]
        self._serials = count()
        self._declared: dict[str, str] = {}
        self._stack: list[str] = []
        self._lines: list[str] = []

    def compiled(self, result: Value | int = 0) -> int:
        """Ends the function, and gives the address of its machine code."""
        head = f"define i64 @main({', '.join(map(str, self.parameters))}) nounwind {{"
        body = [*self._stack, *self._lines, f"ret {self.index(result)}"]
        return load(self.target, "\n".join([*self._declared.values(), head, *body, "}"]))

    def line(self, text: str) -> None:
        self._lines.append(text)

    def named(self, text: str) -> str:
        name = f"%v{next(self._serials)}"
        self.line(f"{name} = {text}")
        return name

    def value(self, kind: str, lanes: int, text: str) -> Value:
        return Value(self, kind, lanes, self.named(text))

    def constant(self, number: float, kind: str, lanes: int = 1) -> Value:
        text = spelled(kind, number)
        return Value(self, kind, lanes, text if lanes == 1 else f"splat ({kind} {text})")

    def vector(self, numbers: Sequence[float], kind: str = WORD) -> Value:
        each = ", ".join(f"{kind} {spelled(kind, number)}" for number in numbers)
        return Value(self, kind, len(numbers), f"<{each}>")

    def index(self, number: Value | int) -> Value:
        return number if isinstance(number, Value) else self.constant(number, INDEX)

    def pointer(self, address: Value | int, kind: str) -> Pointer:
        return Pointer(self, kind, self.named(f"inttoptr {self.index(address)} to ptr"))

    def stack(self, kind: str, elements: int) -> Pointer:
        """Room for a few elements, until the function returns."""
        name = f"%v{next(self._serials)}"
        self._stack.append(f"{name} = alloca {type_of(kind, elements)}, align 64")
        return Pointer(self, kind, name)

    def call(
        self, kind: str, lanes: int, callee: str | Value | int, *args: Value | Pointer
    ) -> Value:
        """Calls one of LLVM's functions by name, or any other by address. `kind` may be "void"."""
        returns = type_of(kind, lanes)
        if isinstance(callee, str):
            types = ", ".join(x.type if isinstance(x, Value) else "ptr" for x in args)
            self._declared[callee] = f"declare {returns} @{callee}({types})"
        name = f"@{callee}" if isinstance(callee, str) else self.pointer(callee, INDEX).name
        text = f"call {returns} {name}({', '.join(map(str, args))})"
        if kind != "void":
            return self.value(kind, lanes, text)
        self.line(text)
        return self.index(0)

    @contextmanager
    def when(self, condition: Value) -> Iterator[None]:
        label = f"l{next(self._serials)}"
        self.line(f"br {condition}, label %{label}.then, label %{label}.end\n{label}.then:")
        yield
        self.line(f"br label %{label}.end\n{label}.end:")

    @contextmanager
    def repeat(self, going: Variable) -> Iterator[None]:
        """Runs the block for as long as the variable is true."""
        label = f"l{next(self._serials)}"
        self.line(f"br label %{label}\n{label}:")
        self.line(f"br {going.value}, label %{label}.body, label %{label}.end\n{label}.body:")
        yield
        self.line(f"br label %{label}\n{label}.end:")

    def loop(self, start: Value | int, stop: Value | int, step: Value | int = 1) -> Iterator[Value]:
        """As `range`, with a step above 0."""
        label, counter = f"l{next(self._serials)}", Variable(self.index(start))
        with self.when(counter.value < stop):
            self.line(f"br label %{label}\n{label}:")
            at = counter.value
            yield at
            counter.value = following = at + step
            self.line(f"br {following < stop}, label %{label}, label %{label}.end\n{label}.end:")

    def across(self, length: Value) -> Iterator[tuple[Value, Value | None]]:
        """Where each vector of a run starts, with a mask for a last one that is not whole."""
        whole = length & -self.lanes
        for at in self.loop(0, whole, self.lanes):
            yield at, None
        with self.when(whole < length):
            yield whole, self.lane_numbers < (length - whole).to(WORD)

    @property
    def lane_numbers(self) -> Value:
        return self.vector(range(self.lanes))
