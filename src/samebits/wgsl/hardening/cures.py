"""Functions that stand for what docs/drivers.md says that some driver gets wrong."""

from collections.abc import Iterator

from samebits.wgsl import ir
from samebits.wgsl.drivers import before_exits
from samebits.wgsl.hardening.lines import braced, wrapped
from samebits.wgsl.hardening.output import WORDS, Output
from samebits.wgsl.hardening.spelling import Spelling
from samebits.wgsl.types import I32, U32, Type, Vector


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
        if isinstance(kind, Vector):
            return self.by_component(sign, [kind, kind], kind)
        if sign == "%":
            body = f"return select(a - b * {self.division('/', kind)}(a, b), 0, b == 0);"
        else:
            unsafe = "(b == 0) | ((a == -0x80000000) & (b == -1))" if kind == I32 else "b == 0"
            body = f"return a / select(b, 1, {unsafe});"
        return self._add(f"sb_{WORDS[sign]}_{kind}", [kind, kind], kind, [body])

    def by_component(self, sign: str, kinds: list[Type], result: Vector) -> str:
        """An operator on vectors of one size."""
        form = {"unary ~": "~a.{0}"}.get(sign, f"(a.{{0}} {sign} b.{{0}})")
        if sign in ("/", "%"):
            form = self.division(sign, result.element) + "(a.{0}, b.{0})"
        elif sign in ("<<", ">>"):
            form = f"a.{{0}} {sign} (b.{{0}} & 31u)"
        parts = ", ".join(map(form.format, "xyzw"[: result.count]))
        body = wrapped(f"return {self._type(result)}({parts});")
        return self._add(f"sb_{WORDS[sign]}_{self._type(kinds[0])}", kinds, result, body)

    def bits_of(self, override: str) -> str:
        """wgpu crashes if a `var` starts as a `bitcast` of an override, but not as a call."""
        return self._add(f"sb_bits_of_{override}", [], U32, [f"return bitcast<u32>({override});"])

    def pack(self, node: ir.Operation) -> str:
        body = f"return {node.name}(a);"
        return self._add(f"sb_{node.name}", [node.operands[0].type], node.type, [body])

    def with_component(self, kind: Vector, index: Type) -> str:
        """It takes an index, a component and a vector, in the order in which they are evaluated."""
        spelt, tests = self._type(kind), ", ".join(f"a == {k}" for k in range(kind.count))
        body = f"return select(c, {spelt}(b), vec{kind.count}({tests}));"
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
