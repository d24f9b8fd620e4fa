"""Lays out lines of WGSL."""

import re
from itertools import pairwise

_WIDTH = 92
# Past this many levels, a line stays long.
_DEEPEST = 8
_MARKS = re.compile(r"(?:array|ptr)<[^()]*?>+|[()\[\],]")


def wrapped(line: str, depth: int = 0) -> list[str]:
    """A long line has the arguments of its longest call on lines of their own."""
    if len(line) + 2 * depth <= _WIDTH or depth == _DEEPEST or not (cuts := _longest_call(line)):
        return [line]
    rows: list[str] = []
    fills = False
    for start, end in pairwise(cuts):
        parts = wrapped(line[start + 1 : end].strip() + "," * (end != cuts[-1]), depth + 1)
        if fills and len(parts) == 1 and len(rows[-1] + parts[0]) + 2 * depth + 3 <= _WIDTH:
            rows[-1] += f" {parts[0]}"
        else:
            rows += parts
        fills = len(parts) == 1
    return [line[: cuts[0] + 1], *indented(rows), line[cuts[-1] :]]


def _longest_call(line: str) -> list[int]:
    """Where its brackets and its commas are."""
    groups: list[list[int]] = []
    depth = 0
    for mark in _MARKS.finditer(line):
        depth += mark[0] in ("(", "[")
        groups += [[]] if depth == 1 and mark[0] in ("(", "[") else []
        if depth == 1 and len(mark[0]) == 1:
            groups[-1].append(mark.start())
        depth -= mark[0] in (")", "]")
    return max(groups, key=lambda cuts: cuts[-1] - cuts[0], default=[])


def indented(lines: list[str]) -> list[str]:
    return [f"  {line}" if line else line for line in lines]


def braced(head: str, body: list[str]) -> list[str]:
    return [*wrapped(f"{head} {{".lstrip()), *indented(body[body[:1] == [""] :]), "}"]
