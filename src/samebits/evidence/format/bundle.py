"""What a bundle holds, and the name of each member."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from samebits.evidence.format.deviations import Exceptions, exceptions_document
from samebits.evidence.format.documents import canonical
from samebits.evidence.format.manifest import Manifest
from samebits.evidence.format.models import ModelCase
from samebits.evidence.format.oracles import OracleRecord
from samebits.evidence.format.records import Probe, Record, Site
from samebits.pins import PINS_VERSION, CasePin, SuitePins
from samebits.plan import Plan, sha256_hex

PREDICATE_TYPE = "urn:samebits:evidence:v1"
# Of a bundle with any of the `LATER_MEMBERS`, which release 0.1.0 cannot verify.
LATER_TYPE = "urn:samebits:evidence:v2"

MANIFEST = "manifest.json"
ENVELOPE = "envelope.json"
PUBLIC_KEY = "key.pub"
PINS = "pins.json"
EXCEPTIONS = "exceptions.json"
TIMESTAMP = "timestamp.tsr"
MODELS = "models.json"
# A bundle of a training log's replays has this in place of a manifest.
REPLAYS = "replays.json"
LATER_MEMBERS = (MODELS, REPLAYS)

_HASHED = re.compile(r"plans/([0-9a-f]{64})\.json|wgsl/([0-9a-f]{64})\.wgsl|blobs/([0-9a-f]{64})")

SMALL_OUTPUT = 2**14
LARGEST_OUTPUT = 2**24
ALL_OUTPUTS = 2**27


def type_of(members: Collection[str]) -> str:
    """The `predicateType` of a bundle with these members."""
    return LATER_TYPE if any(name in members for name in LATER_MEMBERS) else PREDICATE_TYPE


def plan_member(sha256: str) -> str:
    return f"plans/{sha256}.json"


def wgsl_member(sha256: str) -> str:
    return f"wgsl/{sha256}.wgsl"


def blob_member(sha256: str) -> str:
    return f"blobs/{sha256}"


def named_hash(name: str) -> str | None:
    """The SHA-256 that a plan, a module or a blob is named by. Any other name gives None."""
    match = _HASHED.fullmatch(name)
    return "".join(match.groups("")) if match else None


@dataclass(frozen=True)
class Bundle:
    """A bundle's content, unsigned. `files` has the plans, WGSL and blobs by member name."""

    manifest: Manifest
    suites: tuple[SuitePins, ...]
    exceptions: Exceptions = field(hash=False)
    files: Mapping[str, bytes] = field(hash=False, repr=False)
    models: Mapping[str, ModelCase] = field(default_factory=dict, hash=False, repr=False)

    @cached_property
    def pins(self) -> dict[str, CasePin]:
        """The pin of each case of each suite."""
        return {name: pin for suite in self.suites for name, pin in suite.cases.items()}

    def plan(self, kernel: str, inputs: Mapping[str, bytes] | None = None) -> Plan:
        """A case's plan. `inputs` has withheld data by hash: `KeyError` names any that it lacks."""

        def blob(sha256: str) -> bytes:
            for name in (wgsl_member(sha256), blob_member(sha256)):
                if name in self.files:
                    return self.files[name]
            return (inputs or {})[sha256]

        document = json.loads(self.files[plan_member(self.pins[kernel].plan_sha256)])
        return Plan.from_document(document, blob)

    def members(self) -> dict[str, bytes]:
        suites = sorted(self.suites, key=lambda suite: suite.suite or "")
        pins = {"pinsVersion": PINS_VERSION, "suites": [suite.document() for suite in suites]}
        models = {kernel: model.document() for kernel, model in self.models.items()}
        return {
            MANIFEST: self.manifest.to_bytes(),
            PINS: canonical(pins),
            EXCEPTIONS: canonical(exceptions_document(self.exceptions)),
            **({MODELS: canonical({"modelsVersion": 1, "cases": models})} if models else {}),
            **self.files,
        }


def assemble_bundle(
    records: Iterable[Record],
    suites: Iterable[SuitePins],
    plans: Iterable[Plan],
    *,
    exceptions: Exceptions | None = None,
    probes: Mapping[Site, Probe] | None = None,
    oracles: Iterable[OracleRecord] = (),
    outputs: Iterable[bytes] = (),
    withhold: Collection[str] = (),
    models: Mapping[str, ModelCase] | None = None,
) -> Bundle:
    """Gathers a run. Of the `outputs` offered, it keeps those that are small or off their pin.

    The inputs whose hashes are in `withhold` are left out, as are the outputs of plans that read
    them, since an output can give its input away. So are those plans' first differences, which
    quote a word of output. The weights of `models` are always left out.
    """
    records, suites, models = tuple(records), tuple(suites), models or {}
    files: dict[str, bytes] = {}
    withheld, private_plans = set(), set()
    weights = {
        (suite.cases[kernel].plan_sha256, weight.sha256)
        for suite in suites
        for kernel in suite.cases.keys() & models.keys()
        for weight in models[kernel].weights
    }
    for plan in plans:
        files[plan_member(plan.sha256)] = canonical(plan.document())
        files |= {wgsl_member(module.sha256): module.source.encode() for module in plan.modules}
        for buffer in plan.buffers:
            if buffer.sha256 and buffer.sha256 in withhold:
                withheld.add(buffer.sha256)
                private_plans.add(plan.sha256)
            elif buffer.sha256 and (plan.sha256, buffer.sha256) not in weights:
                files[blob_member(buffer.sha256)] = buffer.first_contents()
    for x in (x for model in models.values() for x in model.inference.inputs):
        if x.sha256 in withhold:
            withheld.add(x.sha256)
        elif x.data:
            files[blob_member(x.sha256)] = x.data
    withheld |= {sha256 for _, sha256 in weights if blob_member(sha256) not in files}
    public = [record for record in records if record.plan_sha256 not in private_plans]
    records = tuple(
        replace(record, first_difference=None) if record.plan_sha256 in private_plans else record
        for record in records
    )
    offered = {sha256_hex(data): data for data in outputs}
    files |= _kept_outputs(public, {h: data for h, data in offered.items() if h not in withheld})
    probed = {(site.adapter.key, site.host): probe for site, probe in (probes or {}).items()}
    manifest = Manifest(records, probed, tuple(oracles), frozenset(withheld))
    claims = {kernel: model.by_hash() for kernel, model in models.items()}
    return Bundle(manifest, suites, exceptions or {}, files, claims)


def _kept_outputs(records: Iterable[Record], offered: Mapping[str, bytes]) -> dict[str, bytes]:
    kept, room = {}, ALL_OUTPUTS
    for record in records:
        wrong = record.outcome in ("fail", "exception")
        for sha256 in {record.output_sha256, record.rerun_sha256} & offered.keys():
            name, data = blob_member(str(sha256)), offered[str(sha256)]
            if name not in kept and len(data) <= min(
                room, LARGEST_OUTPUT if wrong else SMALL_OUTPUT
            ):
                kept[name] = data
                room -= len(data)
    return kept
