"""Writes the module-scope declarations that the hardened entry points reach."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from samebits.wgsl import ir
from samebits.wgsl import syntax as s
from samebits.wgsl.choices import optional_reads
from samebits.wgsl.findings import rejection
from samebits.wgsl.floats.abstract import number_of
from samebits.wgsl.hardening.columns import stored_type
from samebits.wgsl.hardening.comments import Comments
from samebits.wgsl.hardening.cures import Cures, exposed_reads
from samebits.wgsl.hardening.entries import Clearing, Inputs, hidden_values, spare_lanes
from samebits.wgsl.hardening.expressions import Context, Expressions, Path, is_fixed
from samebits.wgsl.hardening.floats import Arithmetic, Floats
from samebits.wgsl.hardening.lines import braced, wrapped
from samebits.wgsl.hardening.output import Output
from samebits.wgsl.hardening.spelling import Spelling, decimal
from samebits.wgsl.hardening.statements import Statements
from samebits.wgsl.interface import override_keys
from samebits.wgsl.pipeline import CheckedModule
from samebits.wgsl.semantics.constants import check_size, numbers
from samebits.wgsl.semantics.uniformity import steering
from samebits.wgsl.types import F32, NOTHING, Array, Pointer


class Declarations:
    """Each method writes a declaration if it is new, and gives its name."""

    def __init__(
        self,
        source: CheckedModule,
        output: Output,
        comments: Comments,
        arithmetic: Arithmetic,
        entries: Sequence[ir.Function],
        buffers: Mapping[str, ir.Variable],
    ) -> None:
        self._source = source
        self._output = output
        self._buffers = buffers
        self._keys = override_keys(source.module)
        self._spelling = spelling = Spelling(output, comments, buffers.values())
        self._variables: dict[ir.Variable, str] = {}
        self._functions: dict[object, str] = {}
        functions = ir.call_order(entries)
        self._context = Context(
            output,
            comments,
            spelling,
            Floats(output, spelling, arithmetic),
            Cures(output, spelling),
            steering(functions) if ir.contain(functions, ir.Barrier) else set(),
            exposed_reads(functions),
            {read for function in functions for read in optional_reads(function)},
            bool(self._keys),
            self.variable,
            self.function,
        )
        self._value = Expressions(self._context).value

    def override(self, name: str) -> str:
        """It keeps its type, for the host's sake."""
        item, declarations = self._source.unit.declared[name], self._source.declarations
        assert isinstance(item.node, s.Value)
        meant, default = (
            declarations.meaning(name),
            declarations.expressions(item).initializer(item.node),
        )
        assert isinstance(meant, ir.Constant)
        key = self._keys[name]
        text = f"{'' if key == name else f'@id({key}) '}override {name}: {meant.type}"
        if isinstance(default, ir.Constant) and default.type == F32 and default.value is not None:
            digits, power = number_of(default.value).hex().split("p")
            text += f" = {digits.rstrip('0').rstrip('.')}p{power}f /* {decimal(default.value)} */"
        elif isinstance(default, ir.Constant) and default.overridden and default.name:
            text += f" = {default.name}"
        elif default:
            text += f" = {self._fixed(default)}"
        return self._output.add(name, f"{text};")

    def variable(self, variable: ir.Variable) -> str:
        if variable not in self._variables:
            name = self._variables[variable] = self._output.claim(variable.name)
            kind, space, marks = variable.type, variable.space, ""
            if variable.slot:
                marks = "@group({}) @binding({}) ".format(*variable.slot)
                space += {"storage": ", read_write" if variable.writable else ", read"}.get(
                    space, ""
                )
            if variable.space == "uniform":  # There, padding takes a member for each word.
                check_size(variable.at, kind)
            spelt = self._spelling.type(stored_type(variable))
            if isinstance(kind, Array) and kind.overridden:
                spelt = f"array<{self._spelling.type(kind.element)}, ({self._fixed(kind.length)})>"
            first = variable.initial
            rest = f" = {self._value(first)}" if first and not first.overridden else ""
            self._output.add(
                name, "\n".join(wrapped(f"{marks}var<{space}> {name}: {spelt}{rest};"))
            )
        return self._variables[variable]

    def function(self, function: ir.Function, pointees: Sequence[Path] = ()) -> str:
        """There is a copy for each choice of what its pointers lead to."""
        blank = [replace(p, indices=tuple(("", k) for _, k in p.indices)) for p in pointees]
        key = (function, *[replace(p, root="", pointed=True) if p.local else p for p in blank])
        if key in self._functions:
            return self._functions[key]
        name = function.name if function.is_entry else self._output.claim(function.name)
        self._functions[key] = name
        statements, spelt, paths = (
            Statements(self._context, function),
            self._spelling.type,
            iter(blank),
        )
        parameters, by_name = [], {}
        for named in function.parameters:
            own = statements.name(named.name)
            if isinstance(named.type, Pointer):
                if (path := next(paths)).local:
                    path = replace(path, root=own, pointed=True)
                    parameters.append(f"{own}: ptr<function, {spelt(path.variable)}>")
                indices = [(statements.name(f"{own}_at", new=True), k) for _, k in path.indices]
                parameters += [f"{index}: {spelt(kind)}" for index, kind in indices]
                statements.expressions.paths[named] = replace(path, indices=tuple(indices))
            else:
                mark = f"@builtin({named.builtin}) " if named.builtin else ""
                parameters.append(f"{mark}{own}: {spelt(named.type)}")
                statements.expressions.values[named], by_name[own] = own, named
        statements.expressions.varying.update(function.parameters if function.is_entry else ())
        body, marks = statements.body(function.body), []
        if function.is_entry:
            inputs, sizes = Inputs(by_name), self._workgroup_size(name)
            body = [*self._prologue(function, body, inputs, sizes), *body]
            parameters += inputs.added
            marks = [f"@compute @workgroup_size({', '.join(sizes)})"]
        result = "" if function.result == NOTHING else f" -> {spelt(function.result)}"
        lines = braced(f"fn {name}({', '.join(parameters)}){result}", body)
        return self._output.add(name, "\n".join([*marks, *lines]))

    def _fixed(self, node: ir.Expression) -> str:
        if not is_fixed(node):
            raise rejection(
                node.at,
                "unsupported",
                "a compiler works this out in floats from an override, out of `harden`'s reach. "
                "Work it out in the host, or in a function.",
            )
        return self._value(node).whole

    def _workgroup_size(self, entry: str) -> list[str]:
        item = self._source.unit.declared[entry]
        assert isinstance(item.node, s.Function)
        attribute = item.node.attribute("workgroup_size")
        assert attribute
        sizes = map(self._source.declarations.expressions(item).value, attribute.arguments)
        return [str(known[0]) if (known := numbers(x)) else self._fixed(x) for x in sizes]

    def _prologue(
        self, entry: ir.Function, body: list[str], inputs: Inputs, sizes: list[str]
    ) -> list[str]:
        used, first = self._output.used_by("\n".join(body)), []
        variables = {name: each for each, name in self._variables.items() if name in used}
        for name, variable in variables.items():
            if variable.initial and variable.initial.overridden:
                first.append(f"{name} = {self._value(variable.initial)};")
        # A layout that a host derives from the shader has each buffer that the shader mentions.
        for name in self._source.unit.reached([entry.name]):
            if name in self._buffers and (own := self.variable(self._buffers[name])) not in used:
                first.append(f"_ = &{own};")
        lines = [*hidden_values(used, inputs), *first, *self._clearing(variables, inputs, sizes)]
        lines += spare_lanes(entry, inputs, sizes[0])
        return [*lines, ""] if lines and body[:1] != [""] else lines

    def _clearing(
        self, variables: Mapping[str, ir.Variable], inputs: Inputs, sizes: list[str]
    ) -> Iterator[str]:
        if shared := {name: v.type for name, v in variables.items() if v.space == "workgroup"}:
            known = math.prod(int(size) for size in sizes if size.isdecimal())
            factors = [f"u32({size})" for size in sizes if not size.isdecimal()]
            invocations = " * ".join([*factors, f"{known}u"])
            clearing = Clearing(self._spelling, inputs["local_invocation_index"], invocations)
            for name, kind in shared.items():
                given = kind.length if isinstance(kind, Array) else None
                yield from clearing.lines(name, kind, given and f"u32({self._fixed(given)})")
            yield "workgroupBarrier();"
