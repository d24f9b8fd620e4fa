"""What is written from the elementwise declarations: their types, and their page of the manual."""

import inspect

from samebits.dtypes import NAMES
from samebits.ops import primitives
from samebits.ops.scalar.declaring import Elementwise
from samebits.resources import ROOT

STUBS = {"": "src/samebits/arrays/elementwise.pyi", "nn": "src/samebits/nn/activations.pyi"}
PAGE = ROOT / "docs" / "elementwise.md"
START, END = "<!-- functions:start -->\n", "<!-- functions:end -->\n"


def written():
    """Each file, and the text that it should have."""
    public = [p for p in primitives().values() if isinstance(p, Elementwise) and p.public]
    public.sort(key=lambda primitive: primitive.public)
    texts = {
        ROOT / path: _stub(p for p in public if p.public.rpartition(".")[0] == space)
        for space, path in STUBS.items()
    }
    before, _, rest = PAGE.read_text(encoding="utf-8").partition(START)
    texts[PAGE] = before + START + _table(public) + END + rest.partition(END)[2]
    return texts


def _parameters(primitive, typed):
    shown = []
    for p in inspect.signature(primitive.scalar).parameters.values():
        option = p.kind is p.KEYWORD_ONLY
        shown += ["*"] * (option and "*" not in shown)
        default = "" if p.default is p.empty else " = ..." if typed else f"={p.default!r}"
        shown.append(p.name + (": Any" if option else ": Operand") * typed + default)
    return ", ".join(shown).replace("'", '"')


def _stub(public):
    lines = [
        f"def {p.public.rpartition('.')[2]}({_parameters(p, typed=True)}) -> Array: ..."
        for p in public
    ]
    head = ["from typing import Any", ""] * any(": Any" in line for line in lines)
    head += ["from samebits.arrays.array import Array, Operand", ""] * bool(lines)
    return "\n".join(["# Written by `make repin`, from the declarations.", *head, *lines, ""])


def _table(public):
    lines = ["", "| Function | Takes | Gives | Error |", "| --- | --- | --- | --- |"]
    for p in public:
        takes = ", ".join(dict.fromkeys(NAMES[types[-1]] for types in p.types))
        gives = " ".join(inspect.getdoc(p.scalar).split()).replace("|", r"\|")
        error = f"{p.accuracy.ulps:g} ulp" if p.accuracy else ""
        lines.append(f"| `sb.{p.public}({_parameters(p, False)})` | {takes} | {gives} | {error} |")
    return "\n".join([*lines, "", ""])


if __name__ == "__main__":
    for file, text in written().items():
        file.write_text(text, encoding="utf-8", newline="\n")
