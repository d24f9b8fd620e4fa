"""A case's `harden`: adapters run the hardened WGSL, and the interpreter what the user wrote."""

from dataclasses import replace

from samebits.cases.user.document import Node
from samebits.plan import Contract, Plan
from samebits.wgsl.hardening import Arithmetic, harden
from samebits.wgsl.parser import parse
from samebits.wgsl.pipeline import checked
from samebits.wgsl.rules import features_of


def arithmetic_of(node: Node) -> Arithmetic:
    return "soft" if node.choice("an arithmetic", ("soft", "auto")) == "soft" else "auto"


def contract_of(arithmetic: Arithmetic, given: Node | None) -> Contract:
    """It follows from the arithmetic, and a case may only say it again."""
    contract: Contract = "integer" if arithmetic == "soft" else "pinned"
    if given and given.value != contract:
        raise given.fault(f"with `harden: {arithmetic}` the contract is {contract}; remove this")
    return contract


def hardened(plan: Plan, arithmetic: Arithmetic) -> Plan:
    """With the text that `samebits harden` writes. That of `soft` is held to the integer subset."""
    modules = []
    for module in plan.modules:
        entries = sorted({d.entry for d in plan.dispatches if d.module == module.name})
        modules.append(harden(module, arithmetic, entries))
        for entry in entries if arithmetic == "soft" else ():
            checked(modules[-1]).entry(entry, floats=False)
    return with_features(replace(plan, modules=tuple(modules)))


def with_features(plan: Plan) -> Plan:
    """An adapter compiles a whole module, and so needs features for what no pass reaches."""
    needed = set(plan.features).union(*(features_of(parse(module)) for module in plan.modules))
    return replace(plan, features=tuple(sorted(needed))) if needed else plan
