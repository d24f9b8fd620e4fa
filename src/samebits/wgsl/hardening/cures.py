"""Functions that stand for what docs/drivers.md says that some driver gets wrong."""

from collections.abc import Iterator

from samebits.wgsl import ir
from samebits.wgsl.drivers import before_exits
from samebits.wgsl.hardening.lines import braced
from samebits.wgsl.hardening.output import Output
from samebits.wgsl.hardening.spelling import Spelling
from samebits.wgsl.types import I32, Type, Vector


def exposed_reads(functions: list[ir.Function]) -> set[ir.Node]:
    """The reads of buffers that an invocation can make in its last pass through a loop."""

    def nodes() -> Iterator[ir.Node]:
        loops = (n for function in functions for n in function.nodes if isinstance(n, ir.Loop))
        inside = [node for loop in loops for node in before_exits(loop)]
        yield from inside
        for called in ir.call_order(n.function for n in inside if isinstance(n, ir.Invoke)):
            yield from called.nodes

    return {n for n in nodes() if isinstance(n, ir.Load) and n.view.space == "storage"}


class Cures:
    """Each method gives the name of a function, and makes it if it is new."""

    def __init__(self, output: Output, spelling: Spelling) -> None:
        self._output = output
        self._type, self._zero = spelling.type, spelling.zero
        self._reads: dict[object, str] = {}

    def division(self, sign: str, kind: Type) -> str:
        spelt = self._type(kind)
        if sign == "%":
            quotient = f"{self.division('/', kind)}(a, b)"
            body = f"return select(a - b * {quotient}, {spelt}(0), b == {spelt}(0));"
            return self._add(f"sb_rem_{spelt}", [kind, kind], kind, [body])
        unsafe = f"b == {spelt}(0)"
        if kind.scalar == I32:
            unsafe = f"({unsafe}) | ((a == {spelt}(-0x80000000)) & (b == {spelt}(-1)))"
        body = f"return a / select(b, {spelt}(1), {unsafe});"
        return self._add(f"sb_div_{spelt}", [kind, kind], kind, [body])

    def pack(self, node: ir.Operation) -> str:
        body = f"return {node.name}(a);"
        return self._add(f"sb_{node.name}", [node.operands[0].type], node.type, [body])

    def with_component(self, kind: Vector, index: Type) -> str:
        """It takes an index, a component and a vector, in the order in which they are evaluated."""
        spelt, places = self._type(kind), self._type(Vector(index.scalar or I32, kind.count))
        numbers = ", ".join(map(str, range(kind.count)))
        body = f"return select(c, {spelt}(b), {places}({numbers}) == {places}(a));"
        name = f"sb_set_{spelt.replace('<bool>', 'b')}_{index}"
        return self._add(name, [index, kind.element, kind], kind, [body])

    def read(self, place: str, parameters: dict[str, str], test: str, kind: Type) -> str:
        """It gives zero unless the test holds. Mesa keeps a branch's value for each lane."""
        key = (place, test, *parameters.values())
        name = self._reads.setdefault(key, f"sb_read{len(self._reads)}")
        body = [
            f"var sb_value = {self._zero(kind)};",
            *braced(f"if {test}", [f"sb_value = {place};"]),
        ]
        return self._write(name, parameters, kind, [*body, "return sb_value;"])

    def _add(self, name: str, kinds: list[Type], result: Type, body: list[str]) -> str:
        parameters = dict(zip("abc", map(self._type, kinds), strict=False))
        return self._write(name, parameters, result, body)

    def _write(self, name: str, parameters: dict[str, str], result: Type, body: list[str]) -> str:
        listed = ", ".join(f"{each}: {kind}" for each, kind in parameters.items())
        head = f"fn {name}({listed}) -> {self._type(result)}"
        return self._output.add(name, "\n".join(braced(head, body)))
