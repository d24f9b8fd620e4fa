"""What a run is to do. It is settled once, before any GPU work, and handed on to every job."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from typing import Any

from samebits.atomic import write_atomically
from samebits.cases.case import Answer, Case, Checkpoint
from samebits.evidence.format.deviations import (
    Exceptions,
    exceptions_document,
    exceptions_from_document,
)
from samebits.evidence.format.manifest import Manifest
from samebits.evidence.format.models import ModelCase
from samebits.pins import CasePin, SuitePins
from samebits.pipeline.folder import RunFolder, changed
from samebits.plan import Plan, Result


@dataclass(frozen=True)
class Workload:
    """`start` has the records that need no adapter, and the hashes of the inputs to withhold."""

    cases: tuple[Case, ...]
    suites: tuple[SuitePins, ...]
    exceptions: Exceptions = field(hash=False)
    start: Manifest
    models: Mapping[str, ModelCase] = field(default_factory=dict, hash=False)

    @cached_property
    def pins(self) -> dict[str, CasePin]:
        return pins_of(self.suites)

    def save(self, folder: RunFolder) -> None:
        document = {
            "cases": [_case_document(case, folder) for case in self.cases],
            "suites": [suite.document() for suite in self.suites],
            "exceptions": exceptions_document(self.exceptions),
            "start": self.start.document(),
            "models": {kernel: model.document() for kernel, model in self.models.items()},
        }
        write_atomically(folder.plans, folder.seal(folder.plans, 0, document))

    @classmethod
    def load(cls, folder: RunFolder) -> "Workload":
        if len(entries := list(folder.unseal(folder.plans))) != 1:
            raise changed(folder.plans)
        d, fetch = entries[0], cache(folder.fetch)
        cases = tuple(
            Case(
                c["name"],
                c["row"],
                c["contract"],
                Plan.from_document(c["plan"], fetch),
                partial(_answer, c["answer"], folder) if c["answer"] else None,
                tuple(Checkpoint(**checkpoint) for checkpoint in c["checkpoints"]),
                c["version"],
                expected=tuple(map(folder.fetch, c["expected"])),
            )
            for c in d["cases"]
        )
        return cls(
            cases,
            tuple(map(SuitePins.from_document, d["suites"])),
            exceptions_from_document(d["exceptions"]),
            Manifest.from_document(d["start"]),
            {kernel: ModelCase.from_document(model) for kernel, model in d["models"].items()},
        )


def pins_of(suites: Iterable[SuitePins]) -> dict[str, CasePin]:
    return {name: pin for suite in suites for name, pin in suite.cases.items()}


def _case_document(case: Case, folder: RunFolder) -> dict[str, Any]:
    for data in case.plan.blobs().values():
        folder.store(data)
    answer = case.reference() if case.reference else None
    return {
        "name": case.name,
        "row": case.row,
        "contract": case.contract,
        "version": case.version,
        "plan": case.plan.document(),
        "checkpoints": [vars(checkpoint) for checkpoint in case.checkpoints],
        "expected": [folder.store(data) for data in case.expected],
        "answer": answer
        and {
            "outputs": [folder.store(data) for data in answer.result.outputs],
            "count": answer.result.count,
            "flags": answer.result.flags,
            "checkpoints": [folder.store(data) for data in answer.checkpoints],
        },
    }


def _answer(d: Mapping[str, Any], folder: RunFolder) -> Answer:
    result = Result(tuple(map(folder.fetch, d["outputs"])), d["count"], d["flags"])
    return Answer(result, tuple(map(folder.fetch, d["checkpoints"])))
