"""What an authentic bundle must show to exit 0. docs/verifying.md lists the same rules in order."""

from collections.abc import Iterator, Mapping, Sequence

from samebits.evidence.format.bundle import Bundle
from samebits.evidence.format.causes import Cause
from samebits.evidence.format.contents import Outline
from samebits.evidence.format.records import Site
from samebits.pins import SuitePins


def pin_causes(
    bundle: Bundle, editions: Mapping[str, SuitePins], trusted: Sequence[SuitePins]
) -> Iterator[Cause]:
    """Holds the bundle's pins to the verifier's own: our editions, and the `--pins` files."""
    for suite in bundle.suites:
        if suite.suite is None:
            if suite not in editions.values():
                nearest = min(
                    editions.values(), key=lambda e: len(_changed(suite, e)), default=None
                )
                cause = "its built-in pins or plans are of no edition that this verifier knows"
                cause += f" (they differ in {some(_changed(suite, nearest))})" if nearest else ""
                yield Cause("unknown-pins", f"{cause}; a newer samebits may know them")
        elif strays := [name for name in suite.cases if not name.startswith(f"{suite.suite}:")]:
            yield Cause("unknown-pins", f"the suite {suite.suite} lays claim to {some(strays)}")
    held = {suite.suite: suite for suite in bundle.suites}
    for suite in trusted:
        if suite.suite not in held:
            yield Cause("unknown-pins", f"it lacks the suite {suite.suite}, which --pins names")
        elif changed := _changed(held[suite.suite], suite):
            yield Cause("unknown-pins", f"its pins or plans differ from --pins in {some(changed)}")


def record_causes(bundle: Bundle, allow_exceptions: bool) -> Iterator[Cause]:
    """Every case is recorded for every adapter, and nothing went wrong in any record."""
    manifest = bundle.manifest
    recorded: dict[Site, set[str]] = {site: set() for site in manifest.sites}
    for record in manifest.records:
        recorded[record.site].add(record.kernel)
        where = f"{record.kernel} on {record.site}"
        if record.outcome == "fail":
            yield Cause("fail", f"{where} failed: {record.reason}")
        if record.compile_errors:
            yield Cause("compile-error", f"{where} has a compile error: {record.compile_errors[0]}")
        if record.outcome == "exception" and not allow_exceptions:
            cure = "--allow-exceptions accepts it"
            yield Cause("exception", f"{where} is a declared exception ({record.reason}); {cure}")
    for oracle in manifest.oracles:
        if oracle.outcome == "fail":
            cause = (
                "it differs from its oracle" if oracle.engaged else "its provider did not run it"
            )
            yield Cause("fail", f"{oracle.kernel} on {oracle.host} failed: {cause}")
    for site, kernels in recorded.items():
        if missing := [kernel for kernel in bundle.pins if kernel not in kernels]:
            yield Cause("missing-record", f"{site} has no record of {some(missing)}")


def due_cases(bundle: Bundle, outlines: Mapping[str, Outline]) -> list[str]:
    """The cases that must pass: all but controls, and those needing a feature that none has."""
    sites = [site for site in bundle.manifest.sites if site.witnessed]
    features = {feature for site in sites for feature in site.adapter.features}
    ran = {r.kernel for r in bundle.manifest.records if r.site.witnessed and r.output_sha256}
    return [
        kernel
        for kernel, pin in bundle.pins.items()
        if pin.contract != "control"
        and (kernel in ran or features.issuperset(outlines[pin.plan_sha256].features))
    ]


def agreement_causes(bundle: Bundle, due: Sequence[str], require: Sequence[str]) -> Iterator[Cause]:
    """Each due case passed on an adapter that the signer ran, and on each one that is required."""
    passed: dict[Site, set[str]] = {s: set() for s in bundle.manifest.sites if s.witnessed}
    for record in bundle.manifest.records:
        if record.outcome == "pass" and record.site.witnessed:
            passed[record.site].add(record.kernel)
    anywhere = set().union(*passed.values())
    if all(pin.contract == "control" for pin in bundle.pins.values()):
        yield Cause("only-controls", "it has no case but controls, which promise nothing")
    elif not anywhere:
        yield Cause("not-passed", "no case passed on a hardware or software adapter")
    elif missing := [kernel for kernel in due if kernel not in anywhere]:
        yield Cause("not-passed", f"no hardware or software adapter passed {some(missing)}")
    for text in require:
        named = [site for site in passed if site.adapter.matches(text)]
        lacks = {site: [kernel for kernel in due if kernel not in passed[site]] for site in named}
        if not named:
            yield Cause("require", f"--require {text}: no hardware or software adapter is so named")
        elif all(lacks.values()):
            best = min(named, key=lambda site: len(lacks[site]))
            yield Cause("require", f"--require {text}: {best} did not pass {some(lacks[best])}")


def some(names: Sequence[str], most: int = 4) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def _changed(one: SuitePins, other: SuitePins) -> list[str]:
    names = one.cases.keys() | other.cases.keys()
    return sorted(name for name in names if one.cases.get(name) != other.cases.get(name))
