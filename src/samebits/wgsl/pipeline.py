"""Checks a module as a compiler must, and makes a pipeline of one entry point and its constants."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, lru_cache

from samebits.plan import Module
from samebits.wgsl import ir
from samebits.wgsl import syntax as s
from samebits.wgsl.findings import Finding, Rejected
from samebits.wgsl.interface import (
    Interface,
    by_name,
    check_interface,
    entry_points,
    interface,
    override_keys,
)
from samebits.wgsl.limits import deep_recursion
from samebits.wgsl.parser import parse
from samebits.wgsl.rules import beyond_reach, float_finding
from samebits.wgsl.semantics.aliasing import check_aliasing
from samebits.wgsl.semantics.declarations import Constants, Declarations
from samebits.wgsl.semantics.spelling import check_spelling, render_stage
from samebits.wgsl.semantics.uniformity import check_uniformity
from samebits.wgsl.shifts import unmasked_shifts
from samebits.wgsl.types import Pointer


@dataclass(frozen=True)
class Pipeline:
    """`functions` ends with the entry point, and has each function after those that it calls."""

    interface: Interface
    functions: list[ir.Function]
    shifts: tuple[Finding, ...]

    @cached_property
    def variables(self) -> list[ir.Variable]:
        """The module-scope variables that it uses."""
        nodes = (node for function in self.functions for node in function.nodes)
        used = dict.fromkeys(node.variable for node in nodes if isinstance(node, ir.Root))
        return [variable for variable in used if variable.space != "function"]


class CheckedModule:
    """A module that is valid WGSL, as far as the interpreter can tell. Else it raises `Rejected`.

    What the interpreter cannot run is refused only for an entry point that reaches it.
    """

    def __init__(self, module: Module) -> None:
        self.module = module
        self.unit = parse(module)
        self.declarations = Declarations(self.unit)
        with deep_recursion(module.name):
            self._validate()

    def entry(self, name: str, *, floats: bool) -> ir.Function:
        """The entry point before its overrides have values. Without `floats`, it may reach none."""
        reached = self.unit.reached([name])
        if findings := beyond_reach(self.unit, reached.values()):
            raise Rejected(findings)
        with deep_recursion(self.module.name):
            check_interface(self.unit, name, self.declarations)
            meanings = [self.declarations.meaning(each) for each in reached]
        function = meanings[0]
        assert isinstance(function, ir.Function)
        lines = {at for each in reached for at in self.declarations.floats[each]}
        if lines and not floats:
            raise Rejected(map(float_finding, sorted(lines)))
        return function

    def pipeline(self, entry: str, constants: Constants, *, floats: bool = False) -> Pipeline:
        module = self.module
        shape = interface(module, entry, constants)
        function: object = self.entry(entry, floats=floats)
        with deep_recursion(module.name):
            if override_keys(module):
                function = Declarations(self.unit, by_name(module, constants)).meaning(entry)
            assert isinstance(function, ir.Function)
            shifts = tuple(unmasked_shifts(self.unit, self.unit.reached([entry]).values()))
            return Pipeline(shape, ir.call_order([function]), shifts)

    def _validate(self) -> None:
        unit, declarations, entries = self.unit, self.declarations, entry_points(self.module)
        check_spelling(unit)
        stages = [name for name, item in unit.declared.items() if render_stage(item.node)]
        drawing = unit.reached(stages).keys() - unit.reached(entries).keys()
        meanings = []
        for name in unit.declared:
            with _if_it_can_be_run():
                meanings += [] if name in drawing else [declarations.meaning(name)]
        for item in unit.items:
            with _if_it_can_be_run():
                if isinstance(item.node, s.ConstAssert):
                    declarations.expressions(item).assertion(item.node)
        override_keys(self.module)
        for entry in entries:
            with _if_it_can_be_run():
                check_interface(unit, entry, declarations)
        functions = ir.call_order(each for each in meanings if isinstance(each, ir.Function))
        if any(isinstance(p.type, Pointer) for f in functions for p in f.parameters):
            check_aliasing(functions)
        if ir.contain(functions, ir.Barrier) and (findings := check_uniformity(functions)):
            raise Rejected(sorted(set(findings)))


@contextmanager
def _if_it_can_be_run() -> Iterator[None]:
    try:
        yield
    except Rejected as error:
        if error.findings[0].kind not in ("unsupported", "atomic"):
            raise


def checked(module: Module) -> CheckedModule:
    """Modules that are equal may differ in their origins, so those are part of the cache's key."""
    return _checked(module, module.origins)


@lru_cache(maxsize=16)
def _checked(module: Module, _origins: object) -> CheckedModule:
    return CheckedModule(module)
