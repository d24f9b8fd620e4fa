"""The specification's "Alias Analysis": a function gets one name for memory that it writes."""

from collections.abc import Iterable

from samebits.wgsl import ir
from samebits.wgsl.findings import invalid
from samebits.wgsl.types import Pointer

Holder = ir.Variable | ir.Named

# Each variable or pointer parameter that a function accesses, and whether it writes to it.
Effects = dict[Holder, bool]


def check_aliasing(functions: Iterable[ir.Function]) -> None:
    """`functions` has each after those that it calls."""
    effects: dict[ir.Function, Effects] = {}
    for function in functions:
        effects[function] = _effects(function, effects)


def _effects(function: ir.Function, known: dict[ir.Function, Effects]) -> Effects:
    values = {node.named: node.value for node in function.nodes if isinstance(node, ir.Let)}

    def root(node: ir.Node) -> Holder:
        while not isinstance(node, ir.Root):
            if isinstance(node, ir.Use):
                if node.named not in values:
                    return node.named
                node = values[node.named]
            elif isinstance(node, ir.Part | ir.Indexed):
                node = node.base
            else:
                assert isinstance(node, ir.Address | ir.Dereference)
                node = node.view if isinstance(node, ir.Address) else node.pointer
        return node.variable

    accesses: list[tuple[Holder, bool]] = []
    for node in function.nodes:
        if isinstance(node, ir.Assign):
            accesses.append((root(node.target), True))
        elif isinstance(node, ir.Load | ir.Barrier) and node.view:
            accesses.append((root(node.view), False))
        elif isinstance(node, ir.AtomicCall):
            accesses.append((root(node.view), node.name != "atomicLoad"))
        elif isinstance(node, ir.Invoke):
            pairs = zip(node.function.parameters, node.arguments, strict=True)
            passed: dict[Holder, Holder] = {
                p: root(argument) for p, argument in pairs if isinstance(p.type, Pointer)
            }
            inner: Effects = {}
            for name, writes in known[node.function].items():
                holder = passed.get(name, name)
                if holder in inner and (writes or inner[holder]):
                    message = f"`{node.function.name}` gets `{holder.name}` under two names, and"
                    raise invalid(node.at, f"{message} writes to it. Pass it once, or pass a copy.")
                inner[holder] = writes
            accesses += inner.items()
    effects: Effects = {}
    for holder, writes in accesses:
        if isinstance(holder, ir.Named) or holder.space != "function":
            effects[holder] = effects.get(holder, False) or writes
    return effects
