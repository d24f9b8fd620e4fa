"""Assembles a module from WGSL files. Directives are comments, so each file still reads as WGSL.

`// @include "name.wgsl"`, on a line of its own, stands for that file: the one beside the including
file, else the one under `wgsl/`. A file is included once, however often it is named.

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
_UNROLL = re.compile(r"\s*// @unroll(?: if (\w+))?")
_COUNTED = re.compile(r"( *)for \(var (\w+) = 0u; \2 < (\w+); \2\+\+\) \{")


class _Line(NamedTuple):
    text: str
    file: str
    number: int


def assemble(path: Path, name: str | None = None) -> Module:
    """A user's file with its includes filled in, and otherwise as written, but for LF line ends."""
    return _module(name or path.name, list(_expand(path, str(path), set())))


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


def _expand(path: Path, label: str, seen: set[Path], depth: int = 0) -> Iterator[_Line]:
    if path.resolve() in seen:
        return
    seen.add(path.resolve())
    for number, text in enumerate(_read(path).removesuffix("\n").split("\n"), 1):
        if not (include := _INCLUDE.fullmatch(text)):
            yield _Line(text, label, number)
            continue
        if depth == MAX_INCLUDE_DEPTH:
            raise InputError(f"{label}:{number}: includes nest more than {depth} deep")
        beside, ours = path.parent / include[1], LIBRARY / include[1]
        if beside.is_file():
            yield from _expand(beside, str(Path(label).parent / include[1]), seen, depth + 1)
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
