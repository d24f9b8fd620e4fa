"""Reads a suite's file, in any form, into plans. A fault in it is refused with its line."""

import math
import unicodedata
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

from samebits.cases.case import Model
from samebits.cases.user.data import DATA_KEYS, MAX_BUFFER_BYTES, Data, only_key
from samebits.cases.user.document import CONTROL, Node, definitions, read_yaml
from samebits.cases.user.hardening import arithmetic_of, contract_of, hardened, with_features
from samebits.cases.user.passes import Sources, dispatch
from samebits.errors import InputError, explained
from samebits.evidence.format.documents import read_document
from samebits.pins import SuitePins
from samebits.plan import Buffer, Contract, Output, Plan, WordType
from samebits.wgsl import Rejected
from samebits.wgsl.limits import DEFAULT_MAX_STEPS

SUITE_VERSION = 2
SUITE_FILES = ("suite.yaml", "suite.yml")
MOST_STEPS = 2**62
# With `repeat`, which is as many as a replay takes.
MOST_PASSES = 50_000

Fields = Mapping[str, Node]

# The key that tells each form of case, with its words and its definition in the schema.
_FORMS = {"model": ("a case with `model`", "modelCase"), "passes": ("a case with `passes`", "case")}
_SHORT_FORM = "a case without `passes`", "shortCase"

_NOT_SUITES = {
    ".wgsl": "this is a shader, and a suite must give it inputs; `samebits init` writes an "
    "example, and `samebits capture` one from a wgpu-py program",
    ".onnx": "this is a model, and a suite must give it inputs; write a suite.yaml that holds "
    "`cases: [{name: NAME, model: FILE.onnx, inputs: FILE.npz}]`, or run it with `samebits infer`",
}


@dataclass(frozen=True)
class Expected:
    at: str
    data: bytes


@dataclass(frozen=True)
class UserCase:
    """`at` is its file and line. `expected` has the user's known answer for each output, if any.

    An integer case that is not `interpreted` is pinned to those answers. A hardened case has
    the plan of the WGSL as it was `written`, and that is the one to interpret.
    """

    at: str
    contract: Contract
    plan: Plan
    expected: tuple[Expected | None, ...]
    max_steps: int
    interpreted: bool = True
    model: Model | None = None
    written: Plan | None = None


@dataclass(frozen=True)
class UserSuite:
    """`cases` are by the names that their records carry, and hold the fault if the WGSL has one.

    `files` has each file that a plan reads, with the SHA-256 of the data in it. `recorded` is
    what its pins file holds, if it has one.
    """

    path: Path
    name: str
    cases: Mapping[str, UserCase | Rejected]
    files: Mapping[str, str]
    pins_path: Path
    recorded: SuitePins | None


def _read_suite(path: Path) -> Node:
    """A suite may have any name but a shader's or a model's."""
    suffix = path.suffix.lower()
    if suffix in _NOT_SUITES:
        raise InputError(f"{path}: {_NOT_SUITES[suffix]}")
    try:
        return read_yaml(path)
    except InputError as error:
        if suffix in (".yaml", ".yml"):
            raise
        cure = "This takes a suite, which is a YAML file; `samebits init` writes an example."
        raise InputError(f"{error}\n{cure}") from None


def load_suite(path: Path) -> UserSuite:
    """`path` is the suite's file, or a folder that holds a suite.yaml."""
    with explained():
        if path.is_dir():
            path = next(filter(Path.exists, (path / n for n in SUITE_FILES)), path / SUITE_FILES[0])
        if path.exists() and not path.is_file():
            raise InputError(f"{path}: this is not a file; name a suite's YAML file")
        root = _read_suite(path)
    version = _version(root)
    fields = root.fields("a suite", "suite")
    recorded = _read_pins(pins_path := path.with_suffix(".pins.json"))
    name = fields["suite"].name("`suite`") if "suite" in fields else _default_name(path, recorded)
    data, sources = Data(), Sources()
    cases: dict[str, UserCase | Rejected] = {}
    for node in fields["cases"].items("`cases`"):
        keys = [key.value for key, _ in node.pairs("a case")]
        what, form = next((_FORMS[key] for key in _FORMS if key in keys), _SHORT_FORM)
        case = node.fields(what, form, version)
        if (kernel := f"{name}:{case['name'].name('`name`')}") in cases:
            raise case["name"].fault("another case has this name; rename one")
        try:
            cases[kernel] = (
                _model(node, case) if "model" in case else _case(node, case, data, sources)
            )
        except Rejected as error:
            cases[kernel] = error
        if recorded and sources.skipped_includes and "model" not in case:
            cases[kernel] = _as_pinned(node, case, data, recorded) or cases[kernel]
    return UserSuite(path, name, cases, sources.files | data.inputs, pins_path, recorded)


def _as_pinned(node: Node, fields: Fields, data: Data, pins: SuitePins) -> UserCase | None:
    """0.1.0 followed an include inside a block comment. A pin of the plan that it made holds."""
    with suppress(InputError, Rejected):
        case = _case(node, fields, data, Sources(in_comments=True))
        if any(pin.plan_sha256 == case.plan.sha256 for pin in pins.cases.values()):
            return case
    return None


def _version(root: Node) -> int:
    """It is read before any other key, which a later version might have added."""
    for key, value in root.pairs("a suite"):
        if key.value == "version":
            if (version := value.integer("`version`", 1, 2**32)) > SUITE_VERSION:
                raise value.fault(f"this samebits reads version {SUITE_VERSION}; upgrade it")
            return version
    return SUITE_VERSION


def _read_pins(path: Path) -> SuitePins | None:
    try:
        return SuitePins.from_document(read_document(path, "pins")) if path.exists() else None
    except InputError as error:
        raise InputError(f"{error}; restore the file, or delete it and pin again") from None


def _default_name(path: Path, recorded: SuitePins | None) -> str:
    """Once pinned, a suite keeps its name wherever it is moved or cloned to, as `--pins` needs."""
    name = (recorded and recorded.suite) or unicodedata.normalize("NFC", path.parent.resolve().name)
    return CONTROL.sub("_", name) or "suite"


def _model(node: Node, fields: Fields) -> UserCase:
    from samebits.cases.user.models import planned

    contract: Contract = "integer"
    if "contract" in fields:
        chosen = fields["contract"].choice("a model's contract", ("integer", "pinned"))
        contract = cast(Contract, chosen)
    plan, outputs, model = planned(node, fields, contract)
    expected = tuple(Expected(str(node), data) for data in outputs)
    return UserCase(str(node), contract, plan, expected, 0, False, model)


def _interpret(fields: Fields, expected: Sequence[Expected | None]) -> bool:
    if "interpret" not in fields:
        return True
    wanted = fields["interpret"].choice("a truth value", ("true", "false")) == "true"
    if not wanted and not all(expected):
        raise fields["interpret"].fault("without the interpreter, each output needs an `expect`")
    return wanted


def _case(node: Node, fields: Fields, data: Data, sources: Sources) -> UserCase:
    contract = "integer"
    if "contract" in fields:
        contract = fields["contract"].choice("a contract", definitions()["contract"]["enum"])
    arithmetic = arithmetic_of(fields["harden"]) if "harden" in fields else None
    if arithmetic:
        contract = contract_of(arithmetic, fields.get("contract"))
    max_steps = DEFAULT_MAX_STEPS
    if "max_steps" in fields:
        max_steps = fields["max_steps"].integer("`max_steps`", 1, MOST_STEPS)
    features = _features(fields["features"], contract) if "features" in fields else ()
    described = _described_buffers(fields)
    buffers = _buffers(described, data)
    outputs = _outputs(node, fields, described, buffers)
    expected = tuple(_expected(expect, output, contract, data) for output, _, expect in outputs)

    if "passes" in fields:
        passes = [each.fields("a pass", "pass") for each in fields["passes"].items("`passes`")]
    else:
        names = [replace(at, value=name) for name, (at, _) in described.items()]
        passes = [{**fields, "bind": replace(fields["buffers"], value=names)}]
    modules = [sources.module(each["wgsl"]) for each in passes]
    dispatches = tuple(
        dispatch(each, module, buffers, integer=contract == "integer" and not arithmetic)
        for each, module in zip(passes, modules, strict=True)
    )
    if "repeat" in fields:
        dispatches *= fields["repeat"].integer("`repeat`", 1, MOST_PASSES // len(dispatches))
    interpreted = _interpret(fields, expected)
    writable = {b.buffer for d in dispatches for b in d.bindings if b.type == "storage"}
    for output, at, _ in outputs:
        # The interpreter refuses an unwritten `output` itself, and names the line of WGSL.
        by_it = interpreted and contract == "integer" and "output" in described[output.buffer][1]
        if output.buffer not in writable and not by_it:
            cure = "bind it to a `read_write` variable"
            raise at.fault(f"no pass can write the output {output.name!r}; {cure}")
    plan = Plan(
        tuple(dict.fromkeys(modules)),
        tuple(buffers.values()),
        dispatches,
        tuple(output for output, _, _ in outputs),
        features,
    )
    case = UserCase(str(node), cast(Contract, contract), plan, expected, max_steps, interpreted)
    if arithmetic:
        return replace(case, plan=hardened(plan, arithmetic), written=plan)
    return replace(case, plan=with_features(plan)) if contract == "integer" else case


def _features(node: Node, contract: str) -> tuple[str, ...]:
    known = definitions()["features"]["items"]["enum"]
    features = sorted({each.choice("a feature", known) for each in node.items("`features`", 0)})
    if features and contract == "integer":
        raise node.fault("the integer subset has no features; give the case `contract: pinned`")
    return tuple(features)


def _described_buffers(fields: Fields) -> dict[str, tuple[Node, Fields]]:
    """The short form's buffers are named by their places in its list."""
    node = fields["buffers"]
    if node.is_map or "passes" in fields:
        named = {key.name("a buffer's name"): value for key, value in node.pairs("`buffers`")}
    else:
        named = {str(index): value for index, value in enumerate(node.items("`buffers`"))}
    return {name: (value, value.fields("a buffer", "buffer")) for name, value in named.items()}


def _buffers(described: Mapping[str, tuple[Node, Fields]], data: Data) -> dict[str, Buffer]:
    buffers, total = {}, 0
    for name, (node, fields) in described.items():
        key = only_key(node, fields, (*DATA_KEYS, "zeros", "output"), "a buffer")
        if key in DATA_KEYS:
            contents = data.contents(key, fields[key])
            buffer = Buffer(name, len(contents), contents)
        else:
            size = fields[key].integer(f"`{key}`, in bytes,", 4, MAX_BUFFER_BYTES, 4)
            buffer = Buffer(name, size) if key == "output" else Buffer(name, size, fill=0)
        if (total := total + buffer.size) > MAX_BUFFER_BYTES:
            raise node.fault(f"a case's buffers may hold {MAX_BUFFER_BYTES} bytes; split the case")
        buffers[name] = buffer
    return buffers


def _outputs(
    case: Node,
    fields: Fields,
    described: Mapping[str, tuple[Node, Fields]],
    buffers: Mapping[str, Buffer],
) -> list[tuple[Output, Node, Node | None]]:
    """Each output, where it is named, and its `expect`."""
    if "outputs" in fields:
        named = fields["outputs"].items("`outputs`")
    else:
        named = [replace(at, value=name) for name, (at, f) in described.items() if "output" in f]
    if not named:
        raise case.fault("this case has no output; add an `output` buffer, or a list of `outputs`")
    found: dict[str, tuple[Output, Node, Node | None]] = {}
    for node in named:
        given = node.fields("an output", "output") if node.is_map else {"buffer": node}
        output = _output(given, buffers)
        if output.name in found:
            raise node.fault(f"{output.name!r} is already an output; remove one, or give a `name`")
        expect = described[output.buffer][1].get("expect")
        if expect and "expect" in given:
            raise node.fault(f"this output already has an `expect` at line {expect.line}; keep one")
        found[output.name] = output, node, given.get("expect", expect)
    read = {output.buffer for output, _, _ in found.values()}
    for name, (_, buffer) in described.items():
        if "expect" in buffer and name not in read:
            raise buffer["expect"].fault(f"only an output is compared; list {name!r} in `outputs`")
    return list(found.values())


def _output(fields: Fields, buffers: Mapping[str, Buffer]) -> Output:
    buffer = buffers[fields["buffer"].choice("a buffer of this case", buffers)]
    name = fields["name"].name("`name`") if "name" in fields else buffer.name
    kind = fields["type"].choice("a type", ("u32", "i32", "f32")) if "type" in fields else "u32"
    offset = 0
    if "offset" in fields:
        offset = fields["offset"].integer("`offset`", 0, buffer.size - 4, 4)
    words = (buffer.size - offset) // 4
    shape: tuple[int, ...] = (words,)
    if "shape" in fields:
        lengths = fields["shape"].items("`shape`", 0, 32)
        shape = tuple(length.integer("a length", 1, words) for length in lengths)
        if math.prod(shape) > words:
            raise fields["shape"].fault(f"the buffer has only {words} words for this; lengthen it")
    return Output(name, buffer.name, cast(WordType, kind), shape, offset)


def _expected(node: Node | None, output: Output, contract: str, data: Data) -> Expected | None:
    if node is None:
        return None
    if contract == "control":
        raise node.fault("a control promises nothing; remove `expect`, or use `contract: pinned`")
    if len(answer := data.expected(node)) != output.size:
        sizes = f"{len(answer)} bytes, and the output {output.name!r} has {output.size}"
        raise node.fault(f"`expect` has {sizes}; make them agree")
    return Expected(str(node), answer)
