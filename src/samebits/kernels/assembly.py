"""Assembles a module from WGSL files. Directives are comments, so each file still reads as WGSL.

`// @include "name.wgsl"`, on a line of its own, stands for that file: the one beside the including
file, else the one under `wgsl/`. A file is included once, however often it is named, and
never from inside a block comment.

In the built-in kernels, `// @unroll` or `// @unroll if CONSTANT` writes out the counted loop below
it. That keeps arrays in registers, which drivers do not manage once wgpu has guarded the loop.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from samebits.errors import InputError
from samebits.plan import Module
from samebits.resources import ROOT

LIBRARY = ROOT / "wgsl"
MAX_FILE_BYTES = 4 << 20
MAX_INCLUDE_DEPTH = 32

_INCLUDE = re.compile(r'\s*//\s*@include\s+"([^"\0]+)"\s*')
_OUTSIDE = re.compile("//[^\v\f\r\x85\u2028\u2029]*|/\\*")
_INSIDE = re.compile(r"/\*|\*/")
_UNROLL = re.compile(r"\s*// @unroll(?: if (\w+))?")
_COUNTED = re.compile(r"( *)for \(var (\w+) = 0u; \2 < (\w+); \2\+\+\) \{")


class _Line(NamedTuple):
    text: str
    file: str
    number: int


def assemble(path: Path, name: str | None = None, *, in_comments: bool = False) -> Module:
    """A user's file with its includes filled in, and otherwise as written, but for LF line ends.

    With `in_comments`, those inside block comments are filled in too, as 0.1.0 did.
    """
    return _module(name or path.name, list(_expand(path, str(path), set(), 0, in_comments)))


def in_block_comments(lines: Iterable[str]) -> Iterator[bool]:
    """Whether each line begins inside one. They nest, and `//` hides an opening but no closing."""
    depth = 0
    for line in lines:
        yield depth > 0
        position = 0 if depth or "/*" in line else len(line)
        while mark := (_INSIDE if depth else _OUTSIDE).search(line, position):
            depth, position = depth + {"/*": 1, "*/": -1}.get(mark[0], 0), mark.end()


def assemble_builtin(
    files: Sequence[str],
    constants: Mapping[str, int],
    generated: tuple[str, Iterable[str]] | None = None,
) -> Module:
    """Files under `wgsl/`, after a `const` for each constant, without comments or blank lines.

    `generated` is a name for the module, and lines to follow the files.
    """
    seen: set[Path] = set()
    lines = [_Line(_declare(*item), f"wgsl/{files[-1]}", 1) for item in constants.items()]
    for file in files:
        lines += _expand(LIBRARY / file, f"wgsl/{file}", seen)
    parts = [Path(file).stem for file in reversed(files)]
    parts += [f"{key}={int(value)}" for key, value in constants.items()]
    name, more = generated or (",".join(parts), ())
    lines += [_Line(text, name, number) for number, text in enumerate(more, 1)]
    bare = [x._replace(text=x.text.partition("//")[0].rstrip()) for x in _unroll(lines, constants)]
    return _module(name, [line for line in bare if line.text])


def _module(name: str, lines: Sequence[_Line]) -> Module:
    source = "".join(line.text + "\n" for line in lines)
    return Module(name, source, tuple((line.file, line.number) for line in lines))


def _declare(name: str, value: int) -> str:
    return f"const {name} = {str(value).lower() if isinstance(value, bool) else f'{value}u'};"


def _expand(
    path: Path, label: str, seen: set[Path], depth: int = 0, in_comments: bool = False
) -> Iterator[_Line]:
    if path.resolve() in seen:
        return
    seen.add(path.resolve())
    lines = _read(path).removesuffix("\n").split("\n")
    for number, (text, inside) in enumerate(zip(lines, in_block_comments(lines), strict=True), 1):
        if not (include := _INCLUDE.fullmatch(text)) or (inside and not in_comments):
            yield _Line(text, label, number)
            continue
        if depth == MAX_INCLUDE_DEPTH:
            raise InputError(f"{label}:{number}: includes nest more than {depth} deep")
        beside, ours = path.parent / include[1], LIBRARY / include[1]
        if beside.is_file():
            yield from _expand(
                beside, str(Path(label).parent / include[1]), seen, depth + 1, in_comments
            )
        elif ours.is_file():
            yield from _expand(ours, f"wgsl/{include[1]}", seen, depth + 1)
        else:
            raise InputError(
                f"{label}:{number}: the included file {include[1]!r} is neither beside this file "
                "nor one of samebits' own"
            )


def _read(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path}: a WGSL file may hold at most {MAX_FILE_BYTES} bytes")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}:{line}: this is not UTF-8 text; save it as UTF-8") from error


def _unroll(lines: Iterable[_Line], constants: Mapping[str, int]) -> Iterator[_Line]:
    rest = iter(lines)
    for line in rest:
        directive = _UNROLL.fullmatch(line.text)
        if not directive or (directive[1] and not constants[directive[1]]):
            yield line
            continue
        head = next(rest)
        if not (loop := _COUNTED.fullmatch(head.text)):
            raise InputError(f"{head.file}:{head.number}: only a counted loop can be unrolled")
        indent, counter, bound = loop.groups()
        block = []
        while (end := next(rest)).text != indent + "}":
            block.append(end)
        body = list(_unroll(block, constants))
        for value in range(constants[bound] if bound in constants else int(bound.rstrip("u"))):
            yield head._replace(text=f"{indent}{{ const {counter} = {value}u;")
            yield from body
            yield end
