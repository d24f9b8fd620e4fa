"""Verifies a bundle: its signature, then its form, then what it shows."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from samebits.adapter import Adapter
from samebits.evidence.format.archive import open_archive
from samebits.evidence.format.bundle import MANIFEST, Bundle
from samebits.evidence.format.causes import Cause, about
from samebits.evidence.format.contents import read_contents
from samebits.evidence.format.manifest import Manifest
from samebits.evidence.format.models import Imported
from samebits.evidence.format.outcomes import Classification, classify_controls
from samebits.evidence.format.records import Record, Site
from samebits.evidence.signing.timestamp import check_token
from samebits.evidence.verify import rules
from samebits.evidence.verify.authenticity import Authentic, authenticate
from samebits.evidence.verify.consistency import rederive
from samebits.pins import Pins, SuitePins

TimeSource = Literal["signer", "unchecked token", "authority"]

TIME_SOURCES: dict[TimeSource, str] = {
    "signer": "the signer's own claim",
    "unchecked token": "the signer's own claim; its time stamp was not checked against a root",
    "authority": "vouched for by a time-stamp authority",
}


@dataclass(frozen=True)
class Policy:
    """All that the verifier trusts and asks for. `keys` are fingerprints; `suites` are `--pins`.

    `key_names` has the file and comment of each key that was read from one, by fingerprint.
    """

    keys: frozenset[str]
    suites: tuple[SuitePins, ...] = ()
    require: tuple[str, ...] = ()
    allow_exceptions: bool = False
    tsa_root: Path | None = None
    editions: Mapping[str, SuitePins] = field(default_factory=lambda: Pins().editions, hash=False)
    key_names: Mapping[str, str] = field(default_factory=dict, hash=False)


@dataclass(frozen=True)
class Verification:
    """An authentic bundle, with every outcome derived afresh. It passes if there is no cause.

    `notes` are limits of the claim that a reader must see. `replayed` are records made here.
    `needs` has the features that each case's plan asks for. `key_name` is from the `Policy`.
    `imported` has each model that gave its case's pin here.
    """

    bundle: Bundle = field(repr=False)
    manifest_sha256: str
    signer: str
    time: str
    time_source: TimeSource
    causes: tuple[Cause, ...]
    notes: tuple[str, ...]
    replayed: tuple[Record, ...] = field(default=(), repr=False)
    needs: Mapping[str, tuple[str, ...]] = field(default_factory=dict, hash=False, repr=False)
    key_name: str | None = None
    imported: Mapping[str, Imported] = field(default_factory=dict, hash=False, repr=False)

    @property
    def manifest(self) -> Manifest:
        return self.bundle.manifest

    @property
    def exit_code(self) -> int:
        return 3 if self.causes else 0

    @property
    def controls(self) -> dict[str, Classification]:
        return classify_controls(self.manifest.records)

    @property
    def passing_sites(self) -> list[Site]:
        """The hardware and software adapters that passed at least one case."""
        passing = {record.site for record in self.manifest.records if record.outcome == "pass"}
        return [site for site in self.manifest.sites if site.witnessed and site in passing]

    @property
    def gpus(self) -> list[Adapter]:
        """The hardware adapters. One that was listed and ran nothing does not count."""
        ran = (r for r in self.manifest.records if r.output_sha256 and r.contract != "control")
        return [
            *{r.adapter.key: r.adapter for r in ran if r.adapter.substrate == "hardware"}.values()
        ]

    @property
    def has_hardware(self) -> bool:
        return bool(self.gpus)

    @property
    def headline(self) -> str:
        """The verdict in a sentence. Where no hardware adapter ran, it says that first."""
        start = "" if self.has_hardware else "No hardware adapter ran. "
        if self.causes and all(cause.code == "replay" for cause in self.causes):
            return f"{start}Not confirmed: the bundle shows agreement, but the replay does not."
        if self.causes:
            return f"{start}Not verified: the bundle is authentic, but does not show agreement."
        cases = {
            r.kernel for r in self.manifest.records if r.outcome == "pass" and r.site.witnessed
        }
        adapters = [site.adapter for site in self.passing_sites]
        passes = sum(r.outcome == "pass" and r.site.witnessed for r in self.manifest.records)
        end = "" if passes == len(cases) * len(adapters) else ", though not every case on each"
        if excepted := sum(record.outcome == "exception" for record in self.manifest.records):
            end = f", with {counted(excepted, 'accepted exception')}{end}"
        passed = f"{counted(len(cases), 'case')} passed on {by_kind(adapters)}{end}"
        return " ".join([f"{start}Verified: {passed}.", *self._models()])

    def _models(self) -> Iterator[str]:
        """Plans could ignore their model, so one is named only once it has been imported here."""
        if unchecked := [kernel for kernel in self.bundle.models if kernel not in self.imported]:
            yield f"{rules.some(unchecked)} ran as the signer's plans, and no model was checked."
        cases: dict[str, list[str]] = {}
        for kernel, imported in self.imported.items():
            cases.setdefault(imported.description, []).append(kernel)
        for model, kernels in cases.items():
            yield f"The outputs of {rules.some(kernels)} are those of {model}, imported afresh."


def verify_bundle(path: Path, policy: Policy) -> Verification:
    """Checks a zip or its unzipped folder. Raises `Rejected` unless it is whole and trusted."""
    with about(path):
        with open_archive(path) as archive:
            authentic = authenticate(archive, policy.keys)
        stamped = check_token(authentic.token, authentic.envelope.signature, policy.tsa_root)
        verification = _judge(authentic, policy)
    return replace(verification, time=stamped, time_source="authority") if stamped else verification


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def by_kind(adapters: Iterable[Adapter]) -> str:
    """Such as "1 hardware and 3 software adapters"."""
    kinds = Counter(adapter.substrate for adapter in adapters)
    counts = " and ".join(f"{kinds[kind]} {kind}" for kind in sorted(kinds))
    return f"{counts} adapter" if kinds.total() == 1 else f"{counts} adapters"


def _judge(authentic: Authentic, policy: Policy) -> Verification:
    ours = {
        pin.plan_sha256 for edition in policy.editions.values() for pin in edition.cases.values()
    }
    contents = read_contents(authentic.members, ours)
    bundle, contradictions = rederive(contents)
    due = rules.due_cases(bundle, contents.outlines)
    causes = (
        *rules.pin_causes(bundle, policy.editions, policy.suites),
        *contradictions,
        *rules.record_causes(bundle, policy.allow_exceptions),
        *rules.agreement_causes(bundle, due, policy.require),
    )
    return Verification(
        bundle=bundle,
        manifest_sha256=authentic.statement.subjects[MANIFEST],
        signer=authentic.envelope.key_id,
        time=authentic.statement.predicate["time"],
        time_source="signer" if authentic.token is None else "unchecked token",
        causes=causes,
        notes=tuple(_notes(bundle, policy, set(due))),
        needs={k: contents.outlines[pin.plan_sha256].features for k, pin in bundle.pins.items()},
        key_name=policy.key_names.get(authentic.envelope.key_id),
    )


def _notes(bundle: Bundle, policy: Policy, due: set[str]) -> Iterator[str]:
    manifest = bundle.manifest
    names = [suite.suite for suite in bundle.suites]
    if None not in names:
        yield "It holds none of the built-in cases."
    for name in names:
        if name is not None and all(name != suite.suite for suite in policy.suites):
            yield f"The pins of the suite {name} are the signer's own; --pins checks them."
    if manifest.oracles:
        yield "The digests of its oracle cases are the signer's own, and cannot be replayed."
    if idle := [k for k, pin in bundle.pins.items() if pin.contract != "control" and k not in due]:
        yield f"No adapter has the features to run {rules.some(idle)}."
    if imported := [str(site) for site in manifest.sites if site.adapter.substrate == "imported"]:
        yield f"The signer imported, and did not see run: {rules.some(imported)}."
    excepted = sum(record.outcome == "exception" for record in manifest.records)
    if excepted and policy.allow_exceptions:
        yield f"It has {counted(excepted, 'declared exception')}: wrong bytes, of a known cause."
    weights = {weight.sha256 for model in bundle.models.values() for weight in model.weights}
    if inputs := manifest.withheld - weights:
        yield f"It leaves out {counted(len(inputs), 'input')}; a replay needs --inputs."
    if weights & manifest.withheld:
        yield "It leaves out the weights; a replay takes them from the model's own files."
