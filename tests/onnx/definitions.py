"""Small models that are written as expressions, with inputs that are the same everywhere.

`definitions-N.txt` pins what they give under the importer's version N. A released line is never
edited. `python -m tests.onnx.definitions` gives a digest to each new line, which starts with `?`.
"""

import hashlib
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
from onnx import helper

from samebits.onnx import InferenceSession
from samebits.onnx.declaring import IMPORTER_VERSION
from samebits.reference.samples import EDGES, spread, words


def file_of(version):
    return Path(__file__).with_name(f"definitions-{version}.txt")


def pins(version=IMPORTER_VERSION):
    lines = file_of(version).read_text(encoding="utf-8").splitlines()
    return {text: digest for digest, text in (line.split(" ", 1) for line in lines)}


class Name(str):
    """A value in the graph."""


class Expression(dict):
    """A capitalised name is an operator, which also takes `opset` and a number of `outputs`.

    `f`, `positive`, `unit` and `whole` are inputs. Numbers, lists and `typed` ones are stored.
    """

    def __init__(self, text):
        self.nodes, self.stored, self.feed, self.hard, self.opset = [], [], {}, {}, 22
        super().__init__(
            f=self.floats,
            positive=lambda *shape: self.given(abs(spread(len(self.feed), shape))),
            unit=lambda *shape: self.given(spread(len(self.feed), shape, 122, 126)),
            whole=self.whole,
            typed=lambda dtype, values: np.array(values, dtype),
            graph=onnx.parser.parse_graph,
        )
        made = eval(text, {"__builtins__": {}}, self)
        inputs = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in self.feed.items()
        ]
        outputs = list(
            map(helper.make_empty_tensor_value_info, made if isinstance(made, list) else [made])
        )
        graph = helper.make_graph(self.nodes, "expression", inputs, outputs, self.stored)
        opsets = [helper.make_opsetid("", self.opset)]
        self.model = helper.make_model(graph, opset_imports=opsets, ir_version=10)

    def __missing__(self, kind):
        return partial(self.node, kind)

    def given(self, values):
        self.feed[name := Name(f"in{len(self.feed)}")] = np.asarray(values)
        return name

    def floats(self, *shape):
        name = self.given(x := spread(len(self.feed), shape))
        choices = words(99 + len(self.feed), shape)
        self.hard[name] = np.where(choices % 8 == 0, EDGES[choices // 8 % len(EDGES)], x)
        return name

    def whole(self, dtype, low, high, *shape):
        drawn = words(len(self.feed), shape).astype(np.int64)
        return self.given((low + drawn % (high - low)).astype(dtype))

    def named(self, x):
        if x is None or isinstance(x, Name):
            return x or ""
        values = np.asarray(x)
        values = values.astype("f4") if values.dtype == "f8" else values
        self.stored.append(onnx.numpy_helper.from_array(values, f"stored{len(self.stored)}"))
        return self.stored[-1].name

    def node(self, kind, *inputs, opset=None, outputs=1, **attributes):
        self.opset = opset or self.opset
        names = [Name(f"out{len(self.nodes)}_{at}") for at in range(outputs)]
        for name, value in attributes.items():
            if isinstance(value, np.ndarray):
                attributes[name] = onnx.numpy_helper.from_array(value)
        self.nodes.append(helper.make_node(kind, map(self.named, inputs), names, **attributes))
        return names if outputs > 1 else names[0]

    def session(self, device, **options):
        return InferenceSession(self.model.SerializeToString(), device=device, **options)

    def digest(self, device, version=IMPORTER_VERSION):
        """Of its outputs, and then of those that it gives with edge values among each `f`."""
        session, found = self.session(device, seed=7, importer_version=version), hashlib.sha256()
        for x in (*session.run(None, self.feed), *session.run(None, self.feed | self.hard)):
            found.update(f"{x.dtype.name}{x.shape}".encode() + x.tobytes())
        return found.hexdigest()[:16]


if __name__ == "__main__":
    lines = [
        f"{Expression(text).digest('reference') if digest == '?' else digest} {text}\n"
        for text, digest in pins().items()
    ]
    file_of(IMPORTER_VERSION).write_text("".join(lines), encoding="utf-8")
