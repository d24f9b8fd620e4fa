"""Constructs that the specification defines and that known drivers get wrong.

Each is a warning, since the interpreter's bytes are still the right ones. Some show in the source;
the interpreter reports the others when the suite's inputs lead to them.
"""

from collections.abc import Iterable, Iterator, Mapping

from samebits.wgsl import ir
from samebits.wgsl.choices import UNCHOSEN
from samebits.wgsl.findings import Finding, Place
from samebits.wgsl.operations import ONES, SIGN, Rule, signed
from samebits.wgsl.pipeline import Pipeline
from samebits.wgsl.types import I32, U32, Pointer, Struct, Vector, nested_types, round_up

MESA_LOOP_PASSES = 65535
MESA_LANES = 8
_WORKGROUP_BYTES = 16384

# For a fault that our own random programs found, and of which we know no other report.
_OURS = "see samebits' docs/drivers.md"

_SPARE_LANES = (
    f"Mesa 22.3 fills a workgroup's width up to a multiple of {MESA_LANES} with spare lanes. They "
    "read only zeros, so they run on in this loop, which can spoil what follows it"
)

# What goes wrong, the way round it, and the public report on GitHub.
_HAZARDS = {
    "abs": (
        "`abs` of a u32 is the value itself, but wgpu's OpenGL back end treats it as an i32",
        "Remove the call",
        "gfx-rs/naga#1978",
    ),
    "align": (
        "wgpu ignores this `@align` when it lays out what encloses the structure",
        "Pad with explicit members",
        "gfx-rs/wgpu#4377",
    ),
    "break if": (
        "through OpenGL and Metal, wgpu works out this `let` again after the loop has moved on",
        "Keep the condition in a `var`",
        "gfx-rs/wgpu#4558",
    ),
    "clamp": (
        "the bounds of this `clamp` cross on these inputs, which some drivers leave undefined",
        "Write `min(max(x, low), high)`",
        "gfx-rs/wgpu#5300",
    ),
    "division": (
        "on these inputs this divides by zero, or the lowest i32 by -1, which OpenGL gets wrong",
        "Test the divisor first",
        "gfx-rs/wgpu#6961",
    ),
    "long loop": (
        f"Mesa's software drivers silently leave every loop after {MESA_LOOP_PASSES} passes in "
        "all, and these inputs can take more",
        "Split the work between passes",
        "ggml-org/llama.cpp#13813",
    ),
    "loop exit": (
        "invocations leave this loop in different passes, and Mesa 22.3's OpenGL driver may then "
        "give zero for what they read from a buffer in their last",
        "Read it before the loop, or keep it in a `var` that the loop's condition tests",
        _OURS,
    ),
    "loop variable": (
        "this `var` should start at zero in every pass, but drivers keep its last value",
        "Give it a first value",
        "gfx-rs/wgpu#9489",
    ),
    "component": (
        "Direct3D's FXC compiler can reject an assignment to a local vector's component by an "
        "index that is not a constant",
        "Use an array, or assign the whole vector with `select`",
        "gfx-rs/wgpu#4460",
    ),
    "pack": (
        "wgpu's OpenGL back end writes this `pack4x` call with no brackets around it",
        "Name its result with `let`",
        _OURS,
    ),
    "padding": (
        "wgpu's OpenGL back end ignores `@size` and `@align`, and so moves the members",
        "Pad with explicit members",
        "gfx-rs/wgpu#4374",
    ),
    "pointer": (
        "wgpu rejects, or crashes on, an argument that points to part of a variable, to a buffer "
        "or to workgroup memory",
        "Pass an index, or a pointer to a whole `var` of the function",
        "gfx-rs/wgpu#5158",
    ),
    "remainder": (
        "OpenGL, and Vulkan on some drivers, get `%` of an i32 wrong when an operand is negative",
        "Write `a - b * (a / b)`, or use u32",
        "gfx-rs/wgpu#9687",
    ),
    "spare lanes": (
        _SPARE_LANES,
        "First return if `local_invocation_id.x` is not below the width",
        _OURS,
    ),
    "spare lanes that stay": (
        _SPARE_LANES,
        f"Make the width a multiple of {MESA_LANES}, or bound the loop by a small count",
        _OURS,
    ),
    "workgroup zero": (
        "this reads workgroup memory that nothing has written. It should be zero, and under wgpu "
        "it is not",
        "Write it first, and then call `workgroupBarrier`",
        "gfx-rs/wgpu#2430",
    ),
}


def warning(at: Place, hazard: str) -> Finding:
    fault, cure, report = _HAZARDS[hazard]
    return Finding(at, "driver", f"{fault} ({report}). {cure}.")


def outlasts_hardening(finding: Finding) -> bool:
    """Whether a warning of a shader holds of its hardened form too."""
    if UNCHOSEN in finding.message:
        return False
    lasting = [warning(finding.at, hazard) for hazard in ("long loop", "spare lanes that stay")]
    return finding.kind not in ("driver", "shift") or finding in lasting


def spare_lanes_can_return(functions: Iterable[ir.Function], width: int | None) -> bool:
    """No lane may return ahead of a barrier, and Mesa gives all the x of 0 if the width is 1."""
    return width != 1 and not ir.contain(functions, ir.Barrier)


def loops_in(nodes: Iterable[ir.Node], counted: Mapping[ir.Function, int]) -> int:
    """With those of each call. Mesa makes a pass through each, even if no invocation is there."""
    each = (
        counted[n.function] if isinstance(n, ir.Invoke) else isinstance(n, ir.Loop) for n in nodes
    )
    return min(sum(each), MESA_LOOP_PASSES)


def clearing_passes(pipeline: Pipeline) -> int:
    """No fewer than the loops take with which hardening clears workgroup memory: two a word."""
    return sum(v.type.size // 2 for v in pipeline.variables if v.space == "workgroup")


def sets_component(node: ir.Assign) -> bool:
    """Whether it is `v[i] = x`, on a vector that is the invocation's own."""
    target = node.target
    if not isinstance(target, ir.Indexed) or isinstance(target.index, ir.Constant):
        return False
    return isinstance(target.base.type, Vector) and target.space in ("function", "private")


def trigger(node: ir.Operation) -> tuple[str, Rule] | None:
    """The hazard of an operation, and the test that a component of its operands meets it."""
    if node.name in ("/", "%"):
        divisor = node.operands[1]
        if node.scalar == I32:
            return "division", lambda a, b: (b == 0) | ((a == SIGN) & (b == ONES))
        return None if isinstance(divisor, ir.Constant) else ("division", lambda _, b: b == 0)
    if node.name == "clamp" and not all(isinstance(x, ir.Constant) for x in node.operands[1:]):
        number = signed if node.scalar == I32 else lambda x: x
        return "clamp", lambda _, low, high: number(low) > number(high)
    return None


def fragile_loops(function: ir.Function) -> Iterator[ir.Loop]:
    """The loops that read a buffer on the way to an exit, for a value that may outlive the loop."""
    everywhere = _buffer_reads(function.nodes)
    for loop in function.nodes:
        if not isinstance(loop, ir.Loop):
            continue
        nodes = before_exits(loop)
        kept = (n.value for n in nodes if isinstance(n, ir.Assign) and n.target.space == "function")
        inside = _buffer_reads(loop.walk())
        if any(_buffer_reads(value.walk()) for value in kept) or any(
            len(everywhere[buffer]) > len(inside[buffer]) and max(everywhere[buffer]) >= max(lines)
            for buffer, lines in _buffer_reads(nodes).items()
            if not buffer.writable
        ):
            yield loop


def before_exits(loop: ir.Loop) -> list[ir.Node]:
    """All that an invocation may run in the pass in which it leaves the loop."""
    if loop.break_if:
        return list(loop.walk())
    return [node for statement in _until_exit(loop.body) for node in statement.walk()]


def _until_exit(block: ir.Block) -> list[ir.Statement]:
    before = list(block.statements)
    while before and not before[-1].behavior & {"break", "return"}:
        before.pop()
    return (
        before[:-1] + _until_exit(before[-1])
        if before and isinstance(before[-1], ir.Block)
        else before
    )


def _buffer_reads(nodes: Iterable[ir.Node]) -> dict[ir.Variable, list[int]]:
    """The lines that read each storage buffer by its name."""
    reads: dict[ir.Variable, list[int]] = {}
    for node in nodes:
        view = node.view if isinstance(node, ir.Load) else None
        while isinstance(view, ir.Part | ir.Indexed):
            view = view.base
        if isinstance(view, ir.Root) and view.space == "storage":
            reads.setdefault(view.variable, []).append(node.at.line)
    return reads


def source_warnings(pipeline: Pipeline) -> Iterator[Finding]:
    for function in pipeline.functions:
        yield from _in_function(function)
    for variable in pipeline.variables:
        if variable.slot:
            yield from _in_buffer(variable)
    shared = [variable for variable in pipeline.variables if variable.space == "workgroup"]
    if (size := sum(round_up(variable.type.size, 16) for variable in shared)) > _WORKGROUP_BYTES:
        yield Finding(
            shared[-1].at,
            "limit",
            f"this needs a maxComputeWorkgroupStorageSize of {size}, and not every adapter grants "
            f"more than {_WORKGROUP_BYTES}. Use less workgroup memory.",
        )


def _in_function(function: ir.Function) -> Iterator[Finding]:
    values = {node.named: node.value for node in function.nodes if isinstance(node, ir.Let)}
    looped: set[ir.Node] = set()
    for node in function.nodes:
        if isinstance(node, ir.Operation):
            if (node.name, node.scalar) == ("abs", U32):
                yield warning(node.at, "abs")
            elif (node.name, node.scalar) == ("%", I32):
                yield warning(node.at, "remainder")
            for operand in () if node.name[-1].isalnum() else node.operands:
                if isinstance(operand, ir.Operation) and operand.name.startswith("pack4x"):
                    yield warning(operand.at, "pack")
        elif isinstance(node, ir.Invoke):
            if any(_is_unrestricted(argument, values) for argument in node.arguments):
                yield warning(node.at, "pointer")
        elif isinstance(node, ir.Assign) and sets_component(node):
            yield warning(node.at, "component")
        elif isinstance(node, ir.Declare) and not node.value and node in looped:
            yield warning(node.at, "loop variable")
        elif isinstance(node, ir.Loop):
            looped.update(() if node in looped else node.walk())
            inside = set(node.walk()) if node.break_if else set()
            for use in node.break_if.walk() if node.break_if else ():
                if isinstance(use, ir.Use) and values.get(use.named) in inside:
                    yield warning(use.at, "break if")


def _is_unrestricted(argument: ir.Expression, values: dict[ir.Named, ir.Expression]) -> bool:
    """Whether to pass it takes the language extension `unrestricted_pointer_parameters`."""
    if not isinstance(kind := argument.type, Pointer):
        return False
    while True:
        if isinstance(argument, ir.Use) and argument.named in values:
            argument = values[argument.named]
        elif isinstance(argument, ir.Address) and isinstance(argument.view, ir.Dereference):
            argument = argument.view.pointer
        else:
            part = isinstance(argument, ir.Address) and not isinstance(argument.view, ir.Root)
            return part or kind.space not in ("function", "private")


def _in_buffer(variable: ir.Variable) -> Iterator[Finding]:
    for kind in nested_types(variable.type):
        for member in kind.members if isinstance(kind, Struct) else ():
            aligned = member.alignment != member.type.alignment
            if aligned or member.size != member.type.size:
                yield warning(member.at, "padding")
            if aligned and kind is not variable.type:
                yield warning(member.at, "align")
