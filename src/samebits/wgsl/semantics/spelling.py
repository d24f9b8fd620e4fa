"""The rules that need no types: reserved words, attributes and directives."""

from samebits.wgsl import syntax as s
from samebits.wgsl.findings import invalid, unsupported
from samebits.wgsl.parser import Unit
from samebits.wgsl.scopes import Item
from samebits.wgsl.semantics.expressions import words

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

# How many arguments each attribute takes.
_ARGUMENTS = {
    **dict.fromkeys(("compute", "vertex", "fragment", "must_use", "invariant"), (0,)),
    **dict.fromkeys(("group", "binding", "id", "builtin", "size", "align", "location"), (1,)),
    **dict.fromkeys(("blend_src", "subgroup_size"), (1,)),
    **{"diagnostic": (2,), "interpolate": (1, 2), "workgroup_size": (1, 2, 3)},
}
_ON_FUNCTIONS = ("compute", "vertex", "fragment", "workgroup_size", "subgroup_size", "diagnostic")
_ON_MEMBERS = ("size", "align", "builtin", "location", "interpolate", "invariant", "blend_src")
_ON_VALUES = {"var": ("group", "binding"), "override": ("id",)}

_SEVERITIES = ("error", "warning", "info", "off")
_ENABLED = ("f16", "subgroups")
_LANGUAGE_EXTENSIONS = (
    "packed_4x8_integer_dot_product",
    "pointer_composite_access",
    "readonly_and_readwrite_storage_textures",
    "unrestricted_pointer_parameters",
)


def render_stage(node: s.Node) -> str | None:
    marks = node.attributes if isinstance(node, s.Function) else ()
    return next((mark.name for mark in marks if mark.name in ("vertex", "fragment")), None)


def check_attributes(node: s.Declaration) -> None:
    """For a module-scope declaration, with its members or parameters."""
    if isinstance(node, s.Value):
        _check_placed(node.attributes, _ON_VALUES.get(node.keyword, ()))
    elif isinstance(node, s.Struct):
        for member in node.members:
            _check_placed(member.attributes, _ON_MEMBERS)
    elif isinstance(node, s.Function):
        _check_placed(
            node.attributes, (*_ON_FUNCTIONS, "must_use") if node.result else _ON_FUNCTIONS
        )
        _check_placed(node.result_attributes, ())
        for parameter in node.parameters:
            _check_placed(parameter.attributes, ("builtin",) if node.attribute("compute") else ())


def check_spelling(unit: Unit) -> None:
    for item in unit.items:
        if isinstance(top := item.node, s.Directive):
            _check_directive(top)
        elif isinstance(top, s.Declaration) and not render_stage(top):
            check_attributes(top)
        for node in item.nodes:
            _check_words(node, item, unit)


def _check_placed(attributes: tuple[s.Attribute, ...], allowed: tuple[str, ...]) -> None:
    seen: set[str] = set()
    for each in attributes:
        if each.name not in allowed:
            raise invalid(each.at, f"`@{each.name}` cannot stand here. Respell it, or remove it.")
        if len(each.arguments) not in _ARGUMENTS[each.name]:
            counts = " or ".join(map(str, _ARGUMENTS[each.name]))
            raise invalid(each.at, f"`@{each.name}` takes {counts} arguments. Match them.")
        if each.name == "diagnostic":
            _check_diagnostic(each)
        elif each.name in seen:
            raise invalid(each.at, f"`@{each.name}` is given twice. Remove one.")
        seen.add(each.name)


def _check_directive(node: s.Directive) -> None:
    if node.keyword == "diagnostic":
        return _check_diagnostic(node)
    for word in words(node.arguments):
        if word not in (_ENABLED if node.keyword == "enable" else _LANGUAGE_EXTENSIONS):
            raise unsupported(node.at, f"`{node.keyword} {word}`")


def _check_diagnostic(node: s.Attribute | s.Directive) -> None:
    match node.arguments:
        case [s.Name(text=severity), s.Name() | s.Member(base=s.Name())] if severity in _SEVERITIES:
            return
    raise invalid(node.at, f"give `diagnostic` one of {', '.join(_SEVERITIES)}, and then a rule.")


def _check_words(node: s.Node, item: Item, unit: Unit) -> None:
    if isinstance(node, s.Declaration) and (node.name in _RESERVED or node.name.startswith("__")):
        raise invalid(node.at, f"WGSL reserves the name `{node.name}`. Choose another.")
    spaces = node.template if isinstance(node, s.Value) else ()
    if isinstance(node, s.Name) and node.text == "ptr":
        spaces = node.template[::2]
    for word in spaces:
        if isinstance(word, s.Name) and (word in item.local or word.text in unit.declared):
            raise invalid(word.at, f"a declaration hides WGSL's own `{word.text}`. Rename it.")
