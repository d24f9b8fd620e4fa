"""Checks a module as a compiler must, and makes a pipeline of one entry point and its constants."""

from dataclasses import dataclass
from functools import cached_property

from samebits.plan import Module
from samebits.wgsl import ir
from samebits.wgsl import syntax as s
from samebits.wgsl.findings import Rejected
from samebits.wgsl.interface import Interface, by_name, check_interfaces, interface, override_keys
from samebits.wgsl.limits import deep_recursion
from samebits.wgsl.parser import parse
from samebits.wgsl.rules import require_subset
from samebits.wgsl.semantics.aliasing import check_aliasing
from samebits.wgsl.semantics.declarations import Constants, Declarations
from samebits.wgsl.semantics.spelling import check_spelling
from samebits.wgsl.semantics.uniformity import check_uniformity


@dataclass(frozen=True)
class Pipeline:
    """`functions` ends with the entry point, and has each function after those that it calls."""

    interface: Interface
    functions: list[ir.Function]

    @cached_property
    def variables(self) -> list[ir.Variable]:
        """The module-scope variables that it uses."""
        nodes = (node for function in self.functions for node in function.nodes)
        used = dict.fromkeys(node.variable for node in nodes if isinstance(node, ir.Root))
        return [variable for variable in used if variable.space != "function"]


class CheckedModule:
    """A module that is valid WGSL and inside the subset. Any other raises `Rejected`."""

    def __init__(self, module: Module) -> None:
        self._module = module
        self.warnings = require_subset(module)
        self._unit = parse(module)
        self._declarations = Declarations(self._unit)
        with deep_recursion(module.name):
            self._validate()

    def pipeline(self, entry: str, constants: Constants) -> Pipeline:
        module, declarations = self._module, self._declarations
        shape = interface(module, entry, constants)
        if override_keys(module):
            declarations = Declarations(self._unit, by_name(module, constants))
        with deep_recursion(module.name):
            function = declarations.meaning(entry)
            assert isinstance(function, ir.Function)
            return Pipeline(shape, ir.call_order([function]))

    def _validate(self) -> None:
        check_spelling(self._unit)
        meanings = [self._declarations.meaning(name) for name in self._unit.declared]
        for item in self._unit.items:
            if isinstance(item.node, s.ConstAssert):
                self._declarations.expressions(item).assertion(item.node)
        check_interfaces(self._module, self._declarations)
        functions = ir.call_order(each for each in meanings if isinstance(each, ir.Function))
        check_aliasing(functions)
        barriers = any(isinstance(node, ir.Barrier) for f in functions for node in f.nodes)
        if barriers and (findings := check_uniformity(functions)):
            raise Rejected(sorted(set(findings)))
