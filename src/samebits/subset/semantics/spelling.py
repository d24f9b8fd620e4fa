"""The rules that need no types: reserved words, attributes and directives."""

from samebits.subset import syntax as s
from samebits.subset.findings import invalid, unsupported
from samebits.subset.parser import Unit
from samebits.subset.semantics.expressions import words

_RESERVED_WORDS = """
NULL Self abstract active alignas alignof as asm asm_fragment async attribute auto await become cast
catch class co_await co_return co_yield coherent column_major common compile compile_fragment
concept const_cast consteval constexpr constinit crate debugger decltype delete demote
demote_to_helper do dynamic_cast enum explicit export extends extern external fallthrough filter
final finally friend from fxgroup get goto groupshared highp impl implements import inline
instanceof interface layout lowp macro macro_rules match mediump meta mod module move mut mutable
namespace new nil noexcept noinline nointerpolation non_coherent noncoherent noperspective null
nullptr of operator package packoffset partition pass patch pixelfragment precise precision premerge
priv protected pub public readonly ref regardless register reinterpret_cast require resource
restrict self set shared sizeof smooth snorm static static_assert static_cast std subroutine super
target template this thread_local throw trait try type typedef typeid typename typeof union unless
unorm unsafe unsized use using varying virtual volatile wgsl where with writeonly yield
"""
_RESERVED = frozenset(_RESERVED_WORDS.split())

# For each kind of declaration, its attributes and how many arguments each takes.
_ATTRIBUTES: dict[type, dict[str, tuple[int, ...]]] = {
    s.Value: {"group": (1,), "binding": (1,), "id": (1,)},
    s.Field: {"builtin": (1,), "size": (1,), "align": (1,), "location": (1,)}
    | {"interpolate": (1, 2), "invariant": (0,), "blend_src": (1,)},
    s.Function: {"compute": (0,), "workgroup_size": (1, 2, 3), "must_use": (0,)}
    | {"diagnostic": (2,), "vertex": (0,), "fragment": (0,), "subgroup_size": (1,)},
}

_LANGUAGE_EXTENSIONS = (
    "packed_4x8_integer_dot_product",
    "pointer_composite_access",
    "readonly_and_readwrite_storage_textures",
    "unrestricted_pointer_parameters",
)


def check_attributes(node: s.Declaration) -> None:
    seen: set[str] = set()
    for each in node.attributes:
        counts = _ATTRIBUTES.get(type(node), {}).get(each.name, ())
        if len(each.arguments) not in counts or each.name in seen - {"diagnostic"}:
            message = f"`@{each.name}` is misspelt, misplaced, repeated or has the wrong arguments."
            raise invalid(each.at, message)
        seen.add(each.name)


def check_spelling(unit: Unit) -> None:
    for node in (node for item in unit.items for node in item.nodes):
        if isinstance(node, s.Declaration):
            if node.name in _RESERVED or node.name.startswith("__"):
                raise invalid(node.at, f"WGSL reserves the name `{node.name}`. Choose another.")
            check_attributes(node)
            for stage in ("vertex", "fragment", "subgroup_size"):
                if node.attribute(stage):
                    raise unsupported(node.at, f"a module with a `@{stage}` function")
        elif isinstance(node, s.Directive) and node.keyword != "diagnostic":
            for word in words(node.arguments):
                if node.keyword == "enable" or word not in _LANGUAGE_EXTENSIONS:
                    raise unsupported(node.at, f"`{node.keyword} {word}`")
