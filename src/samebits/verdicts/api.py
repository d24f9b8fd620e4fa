"""`samebits.verify`. docs/verifying.md describes it."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TypeVar

from samebits.errors import explained
from samebits.evidence.format.causes import Rejected
from samebits.terminal import progress
from samebits.verdicts.kinds import kind_of
from samebits.verdicts.request import Request
from samebits.verdicts.verdict import NotVerified, Verdict

_Name = str | os.PathLike[str]
_One = TypeVar("_One", bound=_Name)


def verify(
    path: _Name,
    *,
    key: _Name | Iterable[_Name],
    require: str | Iterable[str] = (),
    pins: _Name | Iterable[_Name] = (),
    allow_exceptions: bool = False,
    tsa_root: _Name | None = None,
    replay: bool = False,
    adapter: str | None = None,
    inputs: _Name | None = None,
    outputs: _Name | None = None,
    model: _Name | None = None,
    steps: str | None = None,
    sample: int | None = None,
    timeout: float | None = None,
    report: _Name | None = None,
    grid: bool = False,
    check: bool = True,
) -> Verdict:
    """Checks a bundle, a receipt or a training log, and raises `NotVerified` unless it passes.

    `key` is all that is trusted: a public key's file or its SHA256: fingerprint, or several. The
    other keywords are the command's options. With `check=False`, a verdict that is no pass is
    returned, and is false. Wrong usage raises `SamebitsError` either way.
    """
    request = Request(
        key=tuple(os.fspath(each) for each in _each(key)),
        require=_each(require),
        pins=tuple(map(Path, _each(pins))),
        allow_exceptions=allow_exceptions,
        tsa_root=None if tsa_root is None else Path(tsa_root),
        replay=replay or steps is not None or sample is not None,
        steps=steps,
        sample=sample,
        timeout=timeout,
        adapter=adapter,
        inputs=None if inputs is None else Path(inputs),
        outputs=None if outputs is None else Path(outputs),
        model=None if model is None else os.fspath(model),
        report=None if report is None else Path(report),
        grid=grid,
    )
    with explained():
        verdict = _judge(Path(path), request)
    if check and not verdict:
        raise NotVerified(verdict)
    return verdict


def _judge(path: Path, request: Request) -> Verdict:
    kind = kind_of(path)
    noun = kind.noun or kind.name
    if path.exists():  # A missing file is of no kind, and its options are not what is wrong.
        request.check_options(noun, kind.options)
    try:
        return kind.judge(path, request)
    except Rejected as error:
        if request.report and request.report.exists():
            progress(f"{request.report} is left as it was, and is not about this {noun}")
        return Verdict.of_refusal(kind.name, error)


def _each(given: _One | Iterable[_One]) -> tuple[_One, ...]:
    """A string is one value. Taken letter by letter, `require="AMD"` would match most adapters."""
    return (given,) if isinstance(given, str | os.PathLike) else tuple(given)
