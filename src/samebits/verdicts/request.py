"""What a verifier trusts and asks for, as the user gave it."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, fields
from pathlib import Path

from samebits.errors import InputError
from samebits.evidence.format.documents import read_document
from samebits.evidence.signing.keys import trusted_key
from samebits.evidence.verify.verification import Policy
from samebits.pins import SuitePins

_FOR_A_REPLAY = ("adapter", "inputs", "outputs", "model", "timeout")
_FLAGS = {"adapter": "--device or --adapter"}


@dataclass(frozen=True)
class Request:
    """Each field is the option of that name."""

    key: tuple[str, ...]
    steps: str | None = None
    sample: int | None = None
    timeout: float | None = None
    require: tuple[str, ...] = ()
    pins: tuple[Path, ...] = ()
    allow_exceptions: bool = False
    tsa_root: Path | None = None
    replay: bool = False
    adapter: str | None = None
    inputs: Path | None = None
    outputs: Path | None = None
    model: str | None = None
    report: Path | None = None
    grid: bool = False

    def policy(self) -> Policy:
        """Reads the keys and the pins."""
        if not all(text.strip() for text in self.require):
            raise InputError("--require is empty, and would match any adapter; give part of a name")
        for path in self.pins:
            if path.suffix in (".yaml", ".yml"):
                pins = path.with_suffix(".pins.json")
                raise InputError(f"{path}: this is a suite; --pins takes its pins, {pins}")
        keys = [trusted_key(key) for key in self.key]
        return Policy(
            keys=frozenset(key.fingerprint for key in keys),
            suites=tuple(SuitePins.from_document(read_document(p, "pins")) for p in self.pins),
            require=self.require,
            allow_exceptions=self.allow_exceptions,
            tsa_root=self.tsa_root,
            key_names={key.fingerprint: key.name for key in keys if key.name},
        )

    def check_options(self, kind: str, options: Collection[str]) -> None:
        """An option that is ignored would leave its user believing that it was checked."""
        for field in fields(self):
            value = getattr(self, field.name)
            if field.name == "key" or value == field.default:
                continue
            flag = _FLAGS.get(field.name, f"--{field.name.replace('_', '-')}")
            if field.name not in options:
                raise InputError(f"{flag} does not apply to a {kind}")
            if field.name in _FOR_A_REPLAY and not self.replay:
                raise InputError(f"{flag} needs --replay")
            if isinstance(value, str) and not value.strip():
                raise InputError(f"{flag} is empty; give it a value, or leave it out")

    def check_report(self, inputs: Iterable[Path | None]) -> None:
        """A page may replace an earlier page, but no bundle or key, nor join a bundle's folder."""
        if not (page := self.report):
            return
        for path in filter(None, (*inputs, self.tsa_root, *map(Path, self.key), *self.pins)):
            if page.resolve().is_relative_to(path.resolve()):
                raise InputError(f"{page}: writing there would change {path}; name another file")
        if page.is_file():
            with page.open("rb") as file:
                if file.read(64).startswith((b"PK\x03\x04", b"-----BEGIN", b"ssh-")):
                    raise InputError(f"{page}: that is a bundle or a key; name another file")
