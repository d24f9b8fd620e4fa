"""Turns a bundle's signed members into data, and refuses any that are not well formed."""

import json
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

from samebits.errors import InputError
from samebits.evidence.format.archive import LARGEST_BUNDLE
from samebits.evidence.format.bundle import (
    EXCEPTIONS,
    MANIFEST,
    MODELS,
    PINS,
    Bundle,
    blob_member,
    named_hash,
    plan_member,
    wgsl_member,
)
from samebits.evidence.format.causes import Rejected
from samebits.evidence.format.deviations import exceptions_from_document
from samebits.evidence.format.documents import check_signed, parse_canonical
from samebits.evidence.format.manifest import Manifest
from samebits.evidence.format.models import ModelCase
from samebits.evidence.format.records import text_order
from samebits.pins import SuitePins
from samebits.plan import Plan, Triple, sha256_hex


@dataclass(frozen=True)
class Outline:
    """As much of a plan as its records repeat. An output is (name, type, shape)."""

    wgsl_sha256: str
    workgroups: Triple
    workgroup_size: Triple
    outputs: tuple[tuple[str, str, tuple[int, ...]], ...]
    features: tuple[str, ...]


@dataclass(frozen=True)
class Contents:
    """A well-formed bundle, each plan's outline by hash, and the summaries that it claims."""

    bundle: Bundle
    outlines: Mapping[str, Outline] = field(hash=False)
    claimed_controls: Mapping[str, str] = field(hash=False)
    claimed_oracle_outcomes: tuple[str, ...]


def read_contents(members: Mapping[str, bytes], known_plans: Collection[str] = ()) -> Contents:
    """`known_plans` are the hashes of our own plans, which need no checking beyond their hash."""
    document = _document(members, MANIFEST)
    check_signed(document, "manifest", MANIFEST, "schemaVersion")
    manifest = Manifest.from_document(document)
    _check_order("records", (record.order for record in manifest.records))
    _check_order("oracles", (record.order for record in manifest.oracles))
    probed = ((text_order(p["adapter"]), text_order(p["host"])) for p in document["probes"])
    _check_order("probes", probed)
    _check_order("withheld inputs", document["withheld"])

    exceptions = _document(members, EXCEPTIONS)
    check_signed(exceptions, "exceptions", EXCEPTIONS, "schemaVersion")
    files = {name: data for name, data in members.items() if named_hash(name)}
    bundle = Bundle(manifest, _suites(members), exceptions_from_document(exceptions), files)
    if MODELS in members:
        bundle = replace(bundle, models=_models(members, bundle))
    outcomes = tuple(oracle["outcome"] for oracle in document["oracles"])
    return Contents(bundle, _outlines(bundle, known_plans), document["controls"], outcomes)


def _member(members: Mapping[str, bytes], name: str) -> bytes:
    if name not in members:
        raise Rejected("missing-member", f"the member {name} is missing, and was never signed")
    return members[name]


def _document(members: Mapping[str, bytes], name: str) -> Any:
    return parse_canonical(_member(members, name), name)


def _check_order(what: str, keys: Iterable[Any]) -> None:
    for index, (before, after) in enumerate(pairwise(keys), 1):
        if not before < after:
            fault = "is duplicated" if before == after else "is out of order"
            cause = f"{MANIFEST} is not canonical: number {index} of its {what} {fault}"
            raise Rejected("not-canonical", cause)


def _suites(members: Mapping[str, bytes]) -> tuple[SuitePins, ...]:
    document = _document(members, PINS)
    check_signed(document, "bundle-pins", PINS, "pinsVersion")
    for suite in document["suites"]:
        check_signed(suite, "pins", PINS, "pinsVersion")
    suites = tuple(map(SuitePins.from_document, document["suites"]))
    names = [name for suite in suites for name in suite.cases]
    if len({suite.suite for suite in suites}) < len(suites) or len(set(names)) < len(names):
        raise Rejected("malformed", f"{PINS} has a suite or a case twice")
    return suites


def _models(members: Mapping[str, bytes], bundle: Bundle) -> dict[str, ModelCase]:
    document = _document(members, MODELS)
    check_signed(document, "models", MODELS, "modelsVersion")
    for kernel in document["cases"]:
        if kernel not in bundle.pins or not bundle.pins[kernel].output:
            raise Rejected("malformed", f"{MODELS} names {kernel}, which is no case with a pin")
    return {kernel: ModelCase.from_document(case) for kernel, case in document["cases"].items()}


def _outlines(bundle: Bundle, known_plans: Collection[str]) -> dict[str, Outline]:
    outlines, budget = {}, LARGEST_BUNDLE
    for sha256 in sorted({pin.plan_sha256 for pin in bundle.pins.values()}):
        name = plan_member(sha256)
        if sha256 in known_plans:
            plan = json.loads(_member(bundle.files, name))
        else:
            plan = _document(bundle.files, name)
            check_signed(plan, "plan", name, "planVersion")
        sources = [_member(bundle.files, wgsl_member(m["sha256"])) for m in plan["modules"]]
        if (budget := budget - sum(map(len, sources))) < 0:
            limit = f"{LARGEST_BUNDLE >> 20} MiB"
            raise Rejected("over-limit", f"the plans' WGSL, joined, is past the limit of {limit}")
        _check_inputs(bundle, plan, name)
        if sha256 not in known_plans:
            _check_plan(bundle, plan, name)
        last = plan["dispatches"][-1]
        outlines[sha256] = Outline(
            sha256_hex(b"".join(sources)),
            tuple(last["workgroups"]),
            tuple(last["workgroupSize"]),
            tuple((o["name"], o["type"], tuple(o["shape"])) for o in plan["outputs"]),
            tuple(plan["features"]),
        )
    return outlines


def _check_inputs(bundle: Bundle, plan: Mapping[str, Any], name: str) -> None:
    for buffer in plan["buffers"]:
        embedded = "sha256" in buffer and buffer["sha256"] not in bundle.manifest.withheld
        if embedded and len(_member(bundle.files, blob_member(buffer["sha256"]))) != buffer["size"]:
            raise Rejected("malformed", f"{name}: the buffer {buffer['name']} is not of its size")


def _check_plan(bundle: Bundle, plan: Mapping[str, Any], name: str) -> None:
    """Builds the plan without its inputs, which may be withheld, for the checks of `Plan`."""
    blank = [{"name": b["name"], "size": b["size"], "fill": 0} for b in plan["buffers"]]
    try:
        Plan.from_document({**plan, "buffers": blank}, lambda h: bundle.files[wgsl_member(h)])
    except (InputError, UnicodeDecodeError) as error:
        raise Rejected("malformed", f"{name}: {error}") from error
