"""The result of verifying, whatever the kind of evidence."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Self

from samebits.errors import SamebitsError
from samebits.evidence.format.causes import Cause, Rejected
from samebits.evidence.render.summary import cause_lines, rejection_document
from samebits.evidence.signing.receipts import Signed
from samebits.terminal import printable


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """It is true only for a pass. `signer` and `time` are None unless the evidence is authentic.

    `text` is what the command prints, and `document` is what it prints with `--json`.
    """

    kind: str
    exit_code: int
    headline: str
    causes: tuple[Cause, ...]
    signer: str | None = None
    time: str | None = None
    replayed: bool = False
    notes: tuple[str, ...] = ()
    text: str = field(repr=False)
    document: Mapping[str, Any] = field(repr=False, hash=False)

    def __bool__(self) -> bool:
        return self.exit_code == 0

    def __str__(self) -> str:
        return self.text

    @classmethod
    def of_claim(
        cls,
        kind: str,
        signed: Signed,
        headline: str,
        facts: Iterable[tuple[str, object]],
        document: Mapping[str, Any],
        *,
        fault: str | None,
        replayed: bool,
        notes: tuple[str, ...] = (),
    ) -> Self:
        """On an authentic receipt, which passes unless its replay has a `fault`."""
        code, causes = (3, (Cause("replay", fault),)) if fault else (0, ())
        lines = (f"  {name:<14} {fact}" for name, fact in [*facts, *(("note", n) for n in notes)])
        return cls(
            kind=kind,
            exit_code=code,
            headline=headline,
            causes=causes,
            signer=signed.signer,
            time=signed.time,
            replayed=replayed,
            notes=notes,
            text="\n".join(map(printable, [headline, *lines])),
            document={"exitCode": code, "causes": list(map(asdict, causes)), **document},
        )

    @classmethod
    def of_refusal(cls, kind: str, error: Rejected) -> Self:
        headline = f"Not verified: {error}"
        return cls(
            kind=kind,
            exit_code=error.exit_code,
            headline=headline,
            causes=(Cause(error.code, error.message),),
            text=printable(headline),
            document=rejection_document(error),
        )


class NotVerified(SamebitsError):
    """The evidence did not pass, and `verdict` says why."""

    def __init__(self, verdict: Verdict) -> None:
        super().__init__(verdict)
        self.verdict = verdict
        self.exit_code = verdict.exit_code

    def __str__(self) -> str:
        verdict = self.verdict
        if verdict.signer is None:
            return printable(verdict.causes[0].message)
        return "\n".join(map(printable, [verdict.headline, *cause_lines(verdict.causes)]))
