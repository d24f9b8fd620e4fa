"""Runs plans of WGSL on the CPU, by the specification. It needs no driver.

It gives bytes only where every conforming adapter must give the same ones, or with `floats`, where
it must once the shader is hardened. Anything else raises `Rejected`, with the file and line.
"""

import math
from collections.abc import Iterable
from itertools import combinations

import numpy as np

from samebits.plan import SENTINEL, Binding, Dispatch, Module, Output, Plan
from samebits.wgsl.drivers import source_warnings
from samebits.wgsl.findings import Finding, Place, invalid, rejection
from samebits.wgsl.limits import DEFAULT_MAX_STEPS, deep_recursion
from samebits.wgsl.machine.dispatch import Bound, Executable
from samebits.wgsl.machine.state import Budget
from samebits.wgsl.pipeline import Pipeline, checked


class InterpreterRunner:
    """`warnings` gathers what the plans so far have done that known drivers get wrong.

    `max_steps` is for each batch of workgroups, and `budget` for all of them together.
    """

    def __init__(
        self, max_steps: int = DEFAULT_MAX_STEPS, *, floats: bool = False, budget: float = math.inf
    ) -> None:
        self.warnings: set[Finding] = set()
        self._max_steps = max_steps
        self._floats = floats
        self._budget = Budget(budget)

    def run(self, plan: Plan, read: Iterable[str]) -> dict[str, bytes]:
        modules = {module.name: module for module in plan.modules}
        buffers = {
            buffer.name: Bound(
                np.frombuffer(buffer.first_contents(), "<u4").astype(np.uint32),
                np.full(buffer.size // 4, buffer.contents is not None or buffer.fill != SENTINEL),
            )
            for buffer in plan.buffers
        }
        executables: dict[object, Executable] = {}
        declared: dict[str, Place] = {}
        for dispatch in plan.dispatches:
            module, key = (
                modules[dispatch.module],
                (dispatch.module, dispatch.entry, dispatch.constants),
            )
            with deep_recursion(module.name):
                if first := key not in executables:
                    executables[key] = self._compile(module, dispatch)
                self._dispatch(executables[key], dispatch, buffers, first)
            shape = executables[key].pipeline.interface
            for binding in dispatch.bindings:
                resource = shape.resources.get((binding.group, binding.binding))
                if resource and (binding.type == "storage" or binding.buffer not in declared):
                    declared[binding.buffer] = resource.at
        writable = {b.buffer for d in plan.dispatches for b in d.bindings if b.type == "storage"}
        for output in plan.outputs:
            at = declared.get(output.buffer) or Place(plan.modules[-1].name, 1)
            _check_written(output, buffers[output.buffer], at, output.buffer in writable)
        return {name: buffers[name].data.astype("<u4").tobytes() for name in read}

    def _compile(self, module: Module, dispatch: Dispatch) -> Executable:
        constants = dict(dispatch.constants)
        pipeline = checked(module).pipeline(dispatch.entry, constants, floats=self._floats)
        self.warnings.update(pipeline.shifts, source_warnings(pipeline))
        return Executable(pipeline, self._max_steps, self._budget, hardened=self._floats)

    def _dispatch(
        self, code: Executable, dispatch: Dispatch, buffers: dict[str, Bound], first: bool
    ) -> None:
        _check_bindings(code.pipeline, dispatch)
        bindings = {}
        for binding in dispatch.bindings:
            words = slice(binding.offset // 4, (binding.offset + binding.size) // 4)
            data, written = buffers[binding.buffer]
            bindings[binding.group, binding.binding] = Bound(data[words], written[words])
        code.dispatch(dispatch.workgroups, bindings)
        self.warnings.update(
            code.warnings, code.spare_lanes(dispatch.workgroups, bindings) if first else ()
        )


def _check_bindings(pipeline: Pipeline, dispatch: Dispatch) -> None:
    """What WebGPU checks before it lets a dispatch run."""
    shape = pipeline.interface
    if shape.workgroup_size != dispatch.workgroup_size:
        raise invalid(shape.at, f"the plan says that its workgroups are {dispatch.workgroup_size}.")
    given = {(binding.group, binding.binding): binding for binding in dispatch.bindings}
    writable: list[tuple[str, Place, Binding]] = []
    for variable in pipeline.variables:
        if not variable.slot:
            continue
        at, name, wanted = variable.at, variable.name, shape.resources[variable.slot].type
        if not (binding := given.get(variable.slot)) or binding.type != wanted:
            raise invalid(at, f"`{name}` needs a {wanted} binding. Bind a buffer to it.")
        if binding.size < variable.type.size:
            message = f"`{name}` needs {variable.type.size} bytes, and is given {binding.size}."
            raise rejection(at, "bounds", f"{message} Make its buffer longer.")
        writable += [(name, at, binding)] if variable.writable else []
    for (first, _, a), (second, at, b) in combinations(writable, 2):
        if a.buffer == b.buffer and a.offset < b.offset + b.size and b.offset < a.offset + a.size:
            raise invalid(at, f"`{first}` and `{second}` are writable, and overlap. Bind one.")


def _check_written(output: Output, buffer: Bound, at: Place, writable: bool) -> None:
    missing = np.flatnonzero(~buffer.written[output.offset // 4 :][: output.size // 4])
    if len(missing):
        more = f" (nor are {len(missing) - 1} more)" if len(missing) > 1 else ""
        fault = f"word {missing[0]} of the output {output.name!r} is never written{more}"
        cure = (
            "Write every word, or make the output shorter. For one with padding, start it as "
            "`zeros` and name it under `outputs`"
            if writable
            else "No pass can write it: bind it to a `read_write` variable, and assign to that"
        )
        raise rejection(at, "unwritten", f"{fault}. {cure}.")
