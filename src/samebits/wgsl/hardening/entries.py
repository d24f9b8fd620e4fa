"""What an entry point does before the shader's own first statement."""

from collections.abc import Iterator

from samebits.wgsl import ir
from samebits.wgsl.drivers import MESA_LANES, spare_lanes_can_return
from samebits.wgsl.hardening.lines import braced
from samebits.wgsl.hardening.spelling import Spelling
from samebits.wgsl.types import Array, Atomic, Struct, Type

_TYPES = {
    "local_invocation_id": "vec3u",
    "local_invocation_index": "u32",
    "num_workgroups": "vec3u",
}


class Inputs:
    """An entry point's built-in values. `added` has a parameter for each that it had to gain."""

    def __init__(self, parameters: dict[str, ir.Named]) -> None:
        self.added: list[str] = []
        self._texts = {named.builtin: name for name, named in parameters.items()}
        for name, named in parameters.items():
            for member in named.type.members if isinstance(named.type, Struct) else ():
                self._texts[member.builtin] = f"{name}.{member.name}"

    def __getitem__(self, builtin: str) -> str:
        if builtin not in self._texts:
            self._texts[builtin] = f"sb_{builtin}"
            self.added.append(f"@builtin({builtin}) sb_{builtin}: {_TYPES[builtin]}")
        return self._texts[builtin]


def hidden_values(used: dict[str, str], inputs: Inputs) -> Iterator[str]:
    if "sb_pin_one" in used or "sb_pin_minus_zero" in used:
        yield f"sb_set_pins(sb_hidden_zero({inputs['num_workgroups']}));"
    if "sb_always" in used:
        yield f"sb_always = sb_hidden_zero({inputs['num_workgroups']}) == 0u;"


def spare_lanes(entry: ir.Function, inputs: Inputs, width: str) -> list[str]:
    """Ends the lanes with which Mesa fills up a workgroup, before a loop can hold them."""
    functions, known = ir.call_order([entry]), int(width) if width.isdecimal() else None
    padded = not known or known % MESA_LANES
    if padded and ir.contain(functions, ir.Loop) and spare_lanes_can_return(functions, known):
        return braced(f"if {inputs['local_invocation_id']}.x >= u32({width})", ["return;"])
    return []


class Clearing:
    """Sets workgroup memory to zero, as WGSL says it starts. The invocations share the work."""

    def __init__(self, spelling: Spelling, index: str, invocations: str) -> None:
        self._spelling = spelling
        self._index = index
        self._invocations = invocations

    def lines(self, place: str, kind: Type, length: str | None = None) -> list[str]:
        """`length` is that of an array that an override sizes."""
        if isinstance(kind, Struct):
            return [x for m in kind.members for x in self.lines(f"{place}.{m.name}", m.type)]
        if not isinstance(kind, Array):
            return braced(f"if {self._index} == 0u", self._alone(place, kind, 0))
        test = f"sb_k < {length or f'{kind.count}u'}"
        head = f"for (var sb_k = {self._index}; {test}; sb_k += {self._invocations})"
        return braced(head, self._alone(f"{place}[sb_k]", kind.element, 0))

    def _alone(self, place: str, kind: Type, depth: int) -> list[str]:
        if isinstance(kind, Atomic):
            return [f"atomicStore(&{place}, 0);"]
        if not kind.atomic:
            return [f"{place} = {self._spelling.type(kind)}();"]
        if isinstance(kind, Struct):
            return [
                x for m in kind.members for x in self._alone(f"{place}.{m.name}", m.type, depth)
            ]
        assert isinstance(kind, Array)
        k = f"sb_k{depth}"
        head = f"for (var {k} = 0u; {k} < {kind.count}u; {k}++)"
        return braced(head, self._alone(f"{place}[{k}]", kind.element, depth + 1))
