"""The hardened module as it is being written: its declarations, their names, and what each uses."""

import re
from collections.abc import Collection, Iterable
from functools import cache
from itertools import chain, count
from pathlib import Path

from samebits.kernels.assembly import assemble
from samebits.wgsl import syntax as s
from samebits.wgsl.findings import Place, rejection
from samebits.wgsl.limits import MAX_SOURCE_CHARACTERS
from samebits.wgsl.parser import Unit
from samebits.wgsl.semantics.calls import INTEGER_BUILTINS
from samebits.wgsl.semantics.expressions import TYPE_NAMES

# The names of all that hardening adds begin so.
PREFIXES = ("sb_", "SB_")

# What an operator is called in the name of a function.
WORDS = {
    **{"+": "add", "-": "sub", "*": "mul", "product": "mul", "/": "div", "%": "rem"},
    **{"==": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"},
    **{"|": "or", "^": "xor", "<<": "shl", ">>": "shr", "unary -": "neg", "unary ~": "not"},
}

# WGSL's own names that hardening may write where the shader did not.
_ADDED = {*TYPE_NAMES, "select", "min", "max", "bitcast", "atomicStore", "workgroupBarrier"}
_PREDECLARED = {*_ADDED, *INTEGER_BUILTINS, "fma", "floor", "inverseSqrt"}

_WORD = re.compile(r"//.*|/\*.*?\*/|\.\w+|(\w+)")
_DECLARED = re.compile(r"(?m)^(?:fn|const|struct|var<private>) (\w+)")
_ROUTINE = re.compile(
    r"(?m)(?:^//.*\n)*^(?:(?:fn|struct) .*\n(?:.*\n)*?\}$|(?:const|var<private>) .*$)"
)


@cache
def routines() -> dict[str, str]:
    """Each declaration of routines.wgsl and of what it includes, by its name with a prefix."""
    source = assemble(Path(__file__).with_name("routines.wgsl")).source
    names = {name: PREFIXES[name.isupper()] + name for name in _DECLARED.findall(source)}
    source = _WORD.sub(lambda word: names.get(word[0], word[0]), source)
    return {_DECLARED.findall(text)[0]: text for text in _ROUTINE.findall(source)}


def words_of(text: str) -> set[str]:
    """The names in it, but for those of members."""
    return set(_WORD.findall(text))


class Output:
    """`fixed` names cannot change: a host knows them, or text that is kept uses them."""

    def __init__(self, unit: Unit, fixed: Collection[str]) -> None:
        self._unit = unit
        self._fixed = fixed
        self._taken = set(fixed)
        self._texts: dict[str, str] = {}
        self._size = 0
        nodes = [node for item in unit.items for node in item.nodes]
        declarations = [node for node in nodes if isinstance(node, s.Declaration)]
        self._written = {node.name for node in declarations}
        self._made: set[str] = set()
        # A function's constants move to the module's scope.
        self._outer = {*unit.declared, *_ADDED}
        self._outer |= {
            n.name for n in declarations if isinstance(n, s.Value) and n.keyword == "const"
        }
        self._positions = {name: at for at, name in enumerate(unit.declared)}
        self._order: dict[str, int] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._texts

    def claim(self, wanted: str, hint: str = "") -> str:
        """A name for a module-scope declaration: the one that it had, if that is free."""
        name = wanted
        if name in self._taken or name in _PREDECLARED or name.startswith(PREFIXES):
            name = self._another(wanted, hint, self._made)
        self._taken.add(name)
        self._order[name] = self._positions.get(wanted, -1)
        return name

    def local(self, wanted: str, visible: Collection[str], *, new: bool = False) -> str:
        """A name that hides no other, so that an expression means the same wherever it is put."""
        hides = wanted in visible or wanted in self._outer or wanted.startswith(PREFIXES)
        if not hides and not (new and (wanted in self._written or wanted in self._taken)):
            self._made.update([wanted] if new else [])
            return wanted
        self._made.add(name := self._another(wanted, "", visible))
        return name

    def _another(self, wanted: str, hint: str, used: Collection[str]) -> str:
        stem = f"own_{wanted}" if wanted.startswith(PREFIXES) else wanted
        suffixes = chain([hint] if hint else [], count(2))
        names = chain([stem] if stem != wanted else [], (f"{stem}_{each}" for each in suffixes))
        return next(n for n in names if not (n in self._written or n in self._taken or n in used))

    def add(self, name: str, text: str) -> str:
        self._size += len(text) - len(self._texts.get(name, ""))
        if self._size > MAX_SOURCE_CHARACTERS:
            message = f"hardened, the module is over {MAX_SOURCE_CHARACTERS} characters. Split it."
            raise rejection(Place(self._unit.name, 1), "limit", message)
        self._texts[name] = text
        return name

    def used_by(self, text: str) -> dict[str, str]:
        """The declarations that the text uses, directly or not."""
        found: dict[str, str] = {}
        waiting = list(words_of(text))
        for name in waiting:
            if name not in found and (written := self._texts.get(name) or routines().get(name)):
                found[name] = written
                # The other names in what is added are its own, whatever the shader declares.
                apart = name.startswith(PREFIXES) and not name.startswith("sb_read")
                waiting += [w for w in words_of(written) if not apart or w.startswith(PREFIXES)]
        return found

    def sections(self, roots: Iterable[str]) -> tuple[list[tuple[int, str]], list[str]]:
        """The shader's own declarations, each with its position there, and those that are added."""
        used = self.used_by(" ".join(roots))
        self._check_fixed(used)
        names = [name for name in chain(self._texts, routines()) if name in used]
        own = [name for name in names if not name.startswith(PREFIXES)]
        placed = [(self._order.get(n, self._positions.get(n, -1)), used[n]) for n in own]
        return placed, [used[name] for name in names if name.startswith(PREFIXES)]

    def _check_fixed(self, used: dict[str, str]) -> None:
        for name in sorted(self._fixed):
            called = re.compile(rf"(?<!fn )\b{name}[(<]|: {name}\b")
            if name.startswith(PREFIXES) or (
                name in _PREDECLARED and any(map(called.search, used.values()))
            ):
                message = f"the hardened shader needs the name `{name}` for itself. Choose another."
                raise rejection(self._unit.declared[name].node.at, "unsupported", message)
