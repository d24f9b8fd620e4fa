"""Carries a shader's comments and blank lines over to the lines that they stood by."""

import re

from samebits.plan import Module
from samebits.wgsl.findings import Place
from samebits.wgsl.lexer import comment_spans, without_comments

_ATTRIBUTES = re.compile(r"(\s*@\w+\s*+(\([^()]*\))?)*\s*")


class Comments:
    """`opening` is what stands above the first declaration and apart from it, such as a licence."""

    def __init__(self, module: Module) -> None:
        source, written, line, position = module.source, dict[int, list[str]](), 0, 0
        for start, end in comment_spans(module):
            line, position = line + source.count("\n", position, start), start
            text = source[start:end]
            for offset, part in enumerate(text.split("\n")):
                said = [part] if text.startswith("//") else [f"// {x}" for x in _prose(part)]
                # Once it is out of its block comment, an include would be followed.
                written.setdefault(line + offset, []).extend(x for x in said if "@include" not in x)
        self._above: dict[Place, list[str]] = {}
        self._beside: dict[Place, str] = {}
        self.opening: list[str] = []
        waiting: list[str] = []
        for line, code in enumerate(without_comments(module).split("\n")):
            said = written.get(line, [])
            if not _ATTRIBUTES.fullmatch(code):
                at = Place.of(module, line + 1)
                self._above[at], waiting = waiting, []
                self._beside[at] = " ".join(said)
            elif line in written or code.strip():
                waiting += said
            elif not self._above:
                self.opening, waiting = [*self.opening, *waiting], []
            elif waiting[-1:] != [""]:
                waiting.append("")

    def around(self, at: Place, lines: list[str]) -> list[str]:
        """The lines that stand for that place, with what was written above it and beside it."""
        if lines and (beside := self._beside.get(at)):
            lines = [f"{lines[0]}  {beside}", *lines[1:]]
        return [*self._above.get(at, ()), *lines]


def _prose(line: str) -> list[str]:
    bare = re.sub(r"/\*+|\*+/|^\s*\*+(?![*/])", "", line)
    return [part.strip() for part in bare.splitlines() if part.strip()]
