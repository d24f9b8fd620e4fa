"""Joins JavaScript modules into one script, since a page opened from a file cannot import any.

The modules keep to two forms: `import { a, b } from "./c.js";`, and `export` before a declaration.
"""

import re
from pathlib import Path

_IMPORT = re.compile(r'^import (\{[^}]*\}) from "([^"]+)";$', re.MULTILINE)
_EXPORT = re.compile(r"^export ((?:(?:async )?function\*?|class|const) ([\w$]+))", re.MULTILINE)


def link(entry: Path) -> str:
    """An expression that runs `entry` and what it imports, and has the value of its exports."""
    numbers: dict[Path, int] = {}
    parts = []

    def add(path: Path) -> str:
        if path not in numbers:
            source = path.read_text(encoding="utf-8")
            source = _IMPORT.sub(
                lambda m: f"const {m[1]} = {add((path.parent / m[2]).resolve())};", source
            )
            names = ", ".join(name for _, name in _EXPORT.findall(source))
            body = _EXPORT.sub(r"\1", source)
            number = numbers[path] = len(numbers)
            parts.append(f"const module{number} = (() => {{\n{body}return {{ {names} }};\n}})();\n")
        return f"module{numbers[path]}"

    last = add(entry.resolve())
    return '(() => {\n"use strict";\n' + "\n".join(parts) + f"return {last};\n}})()"
