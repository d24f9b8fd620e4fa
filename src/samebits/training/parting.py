"""Where two runs part: the step, and then the operation or the input."""

import base64
import hashlib
import json
import math
import struct
from collections.abc import Iterator
from typing import Any, NamedTuple

from samebits.evidence.verify.verification import counted
from samebits.training.flows import elements_read, malformed, parts_of
from samebits.training.format.graphs import Source, read_graph
from samebits.training.format.log import Log, at_step
from samebits.training.format.state import Form

_CODES = {"float32": "f", "float16": "e", "int64": "q", "int32": "i", "uint32": "I", "int8": "b"}


class Parting(NamedTuple):
    """`kind` is "input", "operation", "state" or "result"."""

    step: int
    kind: str
    detail: str


def parting(a: Log, b: Log) -> Parting | None:
    """At the first step whose root or loss differs. Both start that step from the same state."""
    for step, (x, y) in enumerate(zip(a.chain.steps, b.chain.steps, strict=False)):
        if x.root != y.root or (x.loss and y.loss and x.loss != y.loss):
            with at_step(step), malformed():
                return Parting(step, *_cause(a, b, step))
    return None


class _Value(NamedTuple):
    """Two that have one `key` are made in one way from the same things, and so are equal."""

    key: bytes
    name: str
    primitive: str = ""
    options: Any = None
    operands: tuple[tuple["_Value", Any], ...] = ()
    form: Form | None = None
    data: bytes | None = None


def _cause(a: Log, b: Log, step: int) -> tuple[str, str]:
    tables = a.wiring(step).table, b.wiring(step).table
    readable = bool(a.batches and b.batches)
    first, second = (dict(_results(log, step, readable)) for log in (a, b))
    for name in sorted(first.keys() & second.keys(), key=lambda name: name != "the loss"):
        if first[name].key != second[name].key:
            return _difference(first[name], second[name], name)
    for name in sorted(tables[0].keys() | tables[1].keys()):
        if (forms := [table.get(name, "absent") for table in tables])[0] != forms[1]:
            return "state", f"{name} is {forms[0]} in the first, and {forms[1]} in the second"
    cure = f"`samebits verify LOG --steps {step}` shows which"
    return "result", f"they ran the same operations on the same inputs, so one is false; {cure}"


def _results(log: Log, step: int, readable: bool) -> Iterator[tuple[str, _Value]]:
    wiring, graph = read_graph(log.folder, log.chain.steps[step].graph)
    nodes, outputs = parts_of(graph)
    places, values = log.places(step), list[_Value]()
    host = [
        _Value(
            _key(place.sha256, form.dtype),
            f"host value {at}",
            form=form,
            data=log.value(place, at) if readable else None,
        )
        for at, (place, form) in enumerate(zip(places, wiring.host, strict=True))
    ]

    def value_of(source: Source) -> _Value:
        if source.kind == "state":
            return _Value(_key("state", source.which), source.which)
        found: _Value = host[source[1]] if source[0] == "host" else values[outputs[source[1]][0]]
        return found

    inputs = iter(wiring.inputs)
    for at, node in enumerate(nodes):
        primitive, options = node["primitive"], node["options"]
        if primitive == "input":
            values.append(value_of(next(inputs)))
        elif primitive == "constant":
            form = Form(options["dtype"]["dtype"], tuple(options["shape"]))
            data = base64.b64decode(options["data"]["bytes"])
            key = _key(hashlib.sha256(data).hexdigest(), form.dtype)
            values.append(_Value(key, "a constant", form=form, data=data))
        else:
            operands = tuple(_read(values[view[0]], view) for view in node["operands"])
            key = _key(primitive, options, [(x.key.hex(), view) for x, view in operands])
            values.append(_Value(key, f"node {at}, {primitive}", primitive, options, operands))
    return ((name, value_of(source)) for name, _, source in wiring.results())


def _read(x: _Value, view: Any) -> tuple[_Value, Any]:
    """One number is the same whether it is a constant, or is among others from the host."""
    _, shape, strides, offset = view
    if x.form and x.data and elements_read(view) == 1:
        size = x.form.nbytes // x.form.size
        data, form = x.data[offset * size : (offset + 1) * size], Form(x.form.dtype, ())
        name = f"element {offset} of {x.name}" if x.form.size > 1 else x.name
        return _Value(_key(data.hex(), form.dtype), name, form=form, data=data), [math.prod(shape)]
    return x, [shape, strides, offset]


def _key(*parts: Any) -> bytes:
    return hashlib.sha256(json.dumps(parts).encode()).digest()


def _difference(x: _Value, y: _Value, result: str) -> tuple[str, str]:
    """Goes back through the operations that both have, to where the difference starts."""
    reader = ""
    while x.primitive and x.primitive == y.primitive and len(x.operands) == len(y.operands):
        pairs = [(p, q) for (p, _), (q, _) in zip(x.operands, y.operands, strict=True)]
        if not (differing := [(p, q) for p, q in pairs if p.key != q.key]):
            break
        reader, (x, y) = f", read by {x.name},", differing[0]
    if x.form and y.form:
        kind = "operation" if x.name.endswith("constant") and y.name == x.name else "input"
        name = x.name if x.name == y.name else f"{x.name} of the first, or {y.name} of the second"
        return kind, f"{name}{reader} differs on the way to {result}: {_values(x, y)}"
    ways = [_way(x, y), _way(y, x)]
    return "operation", f"on the way to {result}, the first has {ways[0]}; the second, {ways[1]}"


def _way(x: _Value, other: _Value) -> str:
    if x.primitive != other.primitive or not x.primitive:
        return x.name
    if x.options != other.options:
        return f"{x.name} with {json.dumps(x.options):.200}"
    return f"{x.name} of the views {json.dumps([view for _, view in x.operands]):.200}"


def _values(x: _Value, y: _Value) -> str:
    assert x.form and y.form
    if not x.form.fits(y.form):
        return f"it is {x.form} against {y.form}"
    if not (x.data and y.data):
        return f"it is {x.form}, and is withheld"
    size = x.form.nbytes // x.form.size
    pairs = ((x.data[at : at + size], y.data[at : at + size]) for at in range(0, len(x.data), size))
    differing = ((at, pair) for at, pair in enumerate(pairs) if pair[0] != pair[1])
    at, pair = next(differing)
    values = " against ".join(_number(x.form.dtype, data) for data in pair)
    if x.form.size == 1:
        return values
    count = counted(1 + sum(1 for _ in differing), "element")
    return f"in {count} of {x.form}, first in element {at}, {values}"


def _number(dtype: str, data: bytes) -> str:
    if dtype not in _CODES:
        return f"0x{data[::-1].hex()}"
    (number,) = struct.unpack(f"<{_CODES[dtype]}", data)
    return f"{number:.9g}" if isinstance(number, float) else str(number)
