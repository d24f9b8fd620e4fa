"""wgpu's errors, which are drawn over many lines for a terminal, as one line for a record."""

import re

from samebits.plan import Module

_FRAME = re.compile(r"Validation Error|Caused by:|In wgpu\w+.*|[0-9]+ +│.*")
_PLACE = re.compile(r"┌─ .*:([0-9]+):[0-9]+")
_DRAWING = re.compile(r"^(?:Shader (?:'.*?' )?|[\s│·╭╰─^=-]+'?)")


def one_line(error: Exception, module: Module | None = None) -> str:
    """What the error says, without its frame. With a `module`, it starts with the file and line."""
    where, parts = module.name if module else "", list[str]()
    lines = [line.strip() for line in str(error).splitlines()]
    places = [int(found[1]) for line in lines if (found := _PLACE.fullmatch(line))]
    if module and places:
        where = "{}:{}".format(*module.locate(places[0]))
    for line in lines:
        if not _FRAME.fullmatch(line) and not _PLACE.fullmatch(line):
            part = _DRAWING.sub("", line).strip()
            if part and not any(part in earlier for earlier in parts):
                parts.append(part)
    text = "; ".join(parts) or " ".join(str(error).split())
    return f"{where}: {text}" if where else text
