"""What a plan has to know of an entry point. The rest of the module may be outside the subset."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from samebits.plan import BindingType, Module, Triple
from samebits.wgsl import syntax as s
from samebits.wgsl.findings import Place, invalid, rejection
from samebits.wgsl.limits import deep_recursion
from samebits.wgsl.parser import Unit, parse
from samebits.wgsl.semantics.constants import unify
from samebits.wgsl.semantics.declarations import Constants, Declarations, binding_slot
from samebits.wgsl.semantics.expressions import address_space
from samebits.wgsl.semantics.spelling import check_attributes

Slot = tuple[int, int]


@dataclass(frozen=True)
class Resource:
    at: Place
    name: str
    type: BindingType
    used: bool


@dataclass(frozen=True)
class Interface:
    """`resources` has the module's buffers by group and binding, used by the entry or not."""

    at: Place
    workgroup_size: Triple
    resources: Mapping[Slot, Resource]


def entry_points(module: Module) -> list[str]:
    nodes = [item.node for item in parse(module).items]
    return [
        node.name for node in nodes if isinstance(node, s.Function) and node.attribute("compute")
    ]


def require_entries(module: Module, wanted: Iterable[str] = ()) -> list[str]:
    """The entry points. There must be one, and they must include `wanted`."""
    if not (names := entry_points(module)):
        message = "there is no compute entry point. Put `@compute` before a function."
        raise invalid(Place(module.name, 1), message)
    if missing := [name for name in wanted if name not in names]:
        others = " or ".join(f"`{name}`" for name in names)
        raise invalid(
            Place(module.name, 1), f"there is no entry point `{missing[0]}`. Name {others}."
        )
    return names


def override_keys(module: Module) -> dict[str, str]:
    """For each override, the key that WebGPU knows it by: its `@id`, or else its name."""
    unit, keys, taken = parse(module), {}, set()
    for name, item in unit.declared.items():
        if isinstance(node := item.node, s.Value) and node.keyword == "override":
            check_attributes(node)
            keys[name] = name
            if number := node.attribute("id"):
                expressions = Declarations(unit).expressions(item)
                with deep_recursion(module.name):
                    key = expressions.natural(number.arguments[0], "`@id`", 0)
                if key > 65535 or key in taken:
                    raise invalid(node.at, "an `@id` must be unique, and below 65536. Change it.")
                keys[name] = str(key)
                taken.add(key)
    return keys


def by_name(module: Module, constants: Constants) -> Constants:
    """A dispatch's constants, by the names of their overrides."""
    names = {key: name for name, key in override_keys(module).items()}
    if unknown := sorted(constants.keys() - names.keys()):
        raise invalid(Place(module.name, 1), f"there is no override `{unknown[0]}`. Declare it.")
    return {names[key]: value for key, value in constants.items()}


def interface(module: Module, entry: str, constants: Constants) -> Interface:
    require_entries(module, [entry])
    unit = parse(module)
    declarations = Declarations(unit, by_name(module, constants))
    with deep_recursion(module.name):
        size = _workgroup_size(unit, entry, declarations)
        return Interface(unit.declared[entry].node.at, size, _resources(unit, entry, declarations))


def check_interface(unit: Unit, entry: str, declarations: Declarations) -> None:
    """What must hold of an entry point, whether or not a pipeline then uses it."""
    _workgroup_size(unit, entry, declarations)
    _resources(unit, entry, declarations)


def _workgroup_size(unit: Unit, entry: str, declarations: Declarations) -> Triple:
    item = unit.declared[entry]
    assert isinstance(item.node, s.Function)
    check_attributes(item.node)
    if not (attribute := item.node.attribute("workgroup_size")):
        raise invalid(item.node.at, f"`{entry}` is an entry point. Give it `@workgroup_size`.")
    expressions, what = declarations.expressions(item), "a workgroup's size"
    unify([expressions.value(each) for each in attribute.arguments], what)
    sizes = [expressions.natural(each, what, 1, overridable=True) for each in attribute.arguments]
    x, y, z = (*sizes, 1, 1)[:3]
    return x, y, z


def _resources(unit: Unit, entry: str, declarations: Declarations) -> dict[Slot, Resource]:
    reached = set(unit.reachable(entry))
    resources: dict[Slot, Resource] = {}
    for item in unit.items:
        node, used = item.node, item.node in reached
        if not isinstance(node, s.Value) or node.keyword != "var" or not node.attributes:
            continue
        check_attributes(node)
        if not node.template:
            if used:
                message = f"`{node.name}` is a texture or sampler, which samebits cannot yet bind."
                raise rejection(node.at, "unsupported", f"{message} Use a buffer.")
            continue
        space, writable = address_space(node.at, node.template)
        slot = binding_slot(node, declarations.expressions(item))
        if (other := resources.get(slot)) and other.used and used:
            raise invalid(node.at, f"`{other.name}` has this group and binding too. Change one.")
        if used or not other:
            kind: BindingType = "storage" if writable else "read-only-storage"
            kind = "uniform" if space == "uniform" else kind
            resources[slot] = Resource(node.at, node.name, kind, used)
    return resources
