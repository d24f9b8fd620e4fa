"""Recording an oracle, and holding a provider to one."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from samebits.errors import DeviceError, InputError, Refused, Unsupported
from samebits.evidence.format.oracles import OracleRecord
from samebits.oracle.measuring import Bench, Measurement
from samebits.oracle.platforms import Platform
from samebits.oracle.providers import Provider
from samebits.oracle.store import Key, Oracle, Store
from samebits.oracle.subject import Subject

PROCESSES = 3
DEFAULT_SECONDS = 600.0

_LONGEST_REASON = 2000
_UNKNOWN = Platform("unknown", "unknown", "unknown")


def record_oracle(
    model: Path,
    provider: Provider,
    inputs: Path | None = None,
    *,
    overwrite: bool = False,
    seconds: float = DEFAULT_SECONDS,
) -> OracleRecord:
    """Stores the digest if it is stable and the provider's own. If not, the record says why."""
    subject, store = Subject.load(model, inputs), Store(model)
    store.read()  # A store that cannot be read is said before the work.
    with closing(Bench(provider, seconds)) as bench:
        key = Key.of(subject, provider, bench.platform())
        measured = bench.measure(subject, processes=PROCESSES)
    record = _with(measured, _blank(model, key, host=""))
    if record.reason:
        return record
    earlier = store.find(key)
    if earlier and earlier.output_sha256 != measured.digest and not overwrite:
        raise Refused(
            f"{store.path}: the oracle for {provider} here is {earlier.output_sha256}, but it "
            f"now gives {measured.digest}. If you know why, --replace records the new digest"
        )
    new = Oracle(key, measured.digest, inputs)
    others = [o for o in store.read() if o.key != key and not (overwrite and _outdates(new, o))]
    store.write([*others, new])
    return replace(record, expected_sha256=measured.digest)


def _outdates(new: Oracle, old: Oracle) -> bool:
    """Whether `old` is for what the new oracle's file of inputs used to hold."""
    if not (new.inputs and old.inputs) or new.key.provider != old.key.provider:
        return False
    same_file = new.inputs.resolve() == old.inputs.resolve()
    return same_file and new.key.inputs_sha256 != old.key.inputs_sha256


def check_oracle(
    model: Path,
    provider: Provider,
    inputs: Path | None = None,
    *,
    host: str = "",
    seconds: float = DEFAULT_SECONDS,
) -> OracleRecord:
    """A `pass`, a `fail`, or a `skip` where this machine's family has no oracle."""
    subject, oracles = Subject.load(model, inputs), Store(model).read()
    with closing(Bench(provider, seconds)) as bench:
        try:
            key = Key.of(subject, provider, bench.platform())
        except Unsupported as error:
            unknown = _blank(model, Key.of(subject, provider, _UNKNOWN), host)
            return replace(unknown, reason=f"no oracle: {error}")
        expected = next((o.output_sha256 for o in oracles if o.key == key), None)
        record = replace(_blank(model, key, host), expected_sha256=expected)
        try:
            record = _with(bench.measure(subject, processes=1), record)
        except DeviceError as error:
            record = replace(record, reason=str(error)[:_LONGEST_REASON])
    if expected is None:
        reasons = [f"no oracle: {_why_none(key, oracles)}", record.reason]
        return replace(record, reason="; ".join(filter(None, reasons)))
    if record.outcome == "fail" and not record.reason:
        return replace(record, reason="its digest is not the oracle's")
    return record


def stored_cases(model: Path) -> list[tuple[Provider, Path | None]]:
    """Each provider and file of inputs for which some family has an oracle of this model."""
    store = Store(model)
    cases = {(o.key.provider, o.inputs): None for o in store.read()}
    if not cases:
        model.stat()
        raise InputError(f"{store.path}: no oracle is stored; `samebits oracle record` makes one")
    return list(cases)


def require_checkable(model: Path) -> None:
    """Refuses a model, store or inputs that `oracle_records` could not read. It runs nothing."""
    for inputs in {inputs for _, inputs in stored_cases(model)}:
        Subject.load(model, inputs)


def oracle_records(
    model: Path, *, host: str = "", seconds: float = DEFAULT_SECONDS
) -> list[OracleRecord]:
    """Checks every stored case of the model here. One that cannot be run is a `skip`."""
    checked = [check_oracle(model, *c, host=host, seconds=seconds) for c in stored_cases(model)]
    records = [*checked, *_unchecked(model, checked, host)]
    # Two files can hold the same inputs, which are one case. Its worst outcome is the one kept.
    ranked = sorted(records, key=lambda record: ("pass", "skip", "fail").index(record.outcome))
    return sorted({record.kernel: record for record in ranked}.values(), key=lambda r: r.order)


def _unchecked(model: Path, checked: Sequence[OracleRecord], host: str) -> Iterator[OracleRecord]:
    """The stored cases whose inputs were not among those that ran."""
    oracles, today = Store(model).read(), checked[0].model_sha256
    ran = {(record.provider, record.inputs_sha256) for record in checked}
    renewed = {(o.key.provider, o.inputs) for o in oracles if o.key.model_sha256 == today}
    for oracle in oracles:
        key = oracle.key
        superseded = key.model_sha256 != today and (key.provider, oracle.inputs) in renewed
        if (str(key.provider), key.inputs_sha256) in ran or superseded:
            continue
        source = oracle.inputs.name if oracle.inputs else "the model"
        reason = (
            f"not checked: {source} no longer gives the inputs of this stored case. "
            "Restore it, or record the case again with --replace"
        )
        yield replace(_blank(model, replace(key, platform=_UNKNOWN), host), reason=reason)


def _blank(model: Path, key: Key, host: str) -> OracleRecord:
    """The case's name holds the start of each hash, so that two cases never share one."""
    case = f"{key.model_sha256[:8]}-{key.inputs_sha256[:8]}"
    return OracleRecord(
        kernel=f"{model.name}/{key.provider}/{case}",
        host=host,
        provider=str(key.provider),
        precision=key.precision,
        model_sha256=key.model_sha256,
        inputs_sha256=key.inputs_sha256,
        expected_sha256=None,
        output_sha256=None,
        engaged=False,
        **vars(key.platform),
    )


def _with(measured: Measurement, record: OracleRecord) -> OracleRecord:
    """An output that changes has no digest, so it can equal no oracle."""
    return replace(
        record,
        output_sha256=None if measured.unstable else measured.digest,
        engaged=not measured.not_engaged,
        reason=measured.not_engaged or measured.unstable,
        details=measured.details(),
    )


def _why_none(key: Key, oracles: Sequence[Oracle]) -> str:
    """How the nearest stored oracle differs from the one that is wanted."""
    gaps = [
        list(_gaps(key, oracle.key)) for oracle in oracles if oracle.key.provider == key.provider
    ]
    if not gaps:
        return f"none is stored for {key.provider}"
    nearest = min(gaps, key=len)
    return f"the nearest one is for {' and '.join(nearest)}"


def _gaps(key: Key, stored: Key) -> Iterator[str]:
    if (stored.model_sha256, stored.precision) != (key.model_sha256, key.precision):
        yield "another version of the model"
    if stored.inputs_sha256 != key.inputs_sha256:
        yield "other inputs"
    for name, value in vars(stored.platform).items():
        if value != getattr(key.platform, name):
            yield f"the {name} {value[:200]}"
