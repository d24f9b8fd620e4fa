"""The verdict on a log in words, for a terminal, for JSON and for a page."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from samebits.evidence.format.causes import Cause
from samebits.evidence.verify.verification import counted
from samebits.terminal import printable
from samebits.training.choosing import in_words, merged
from samebits.training.format.chain import Chain
from samebits.training.format.log import Log
from samebits.training.format.replays import Replayed, Replays
from samebits.training.survey import Survey, Usage

_MOST_GRAPHS_SHOWN = 100

LEFT_OPEN = (
    "No replay shows that the graphs are the architecture claimed, or that the values from the "
    "host are honest data."
)


@dataclass(frozen=True)
class Account:
    """`replays` are empty where nothing was run again. `warnings` call out copies."""

    headline: str
    chain: Chain
    replays: Sequence[Replayed]
    facts: Mapping[str, str | None]
    warnings: Sequence[str]
    notes: Sequence[str]
    graphs: Sequence[Usage] = ()
    more: Mapping[str, Any] = field(default_factory=dict)

    @property
    def causes(self) -> tuple[Cause, ...]:
        return tuple(Cause("replay", each.fault) for each in self.replays if each.fault)

    @property
    def exit_code(self) -> int:
        return 3 if self.causes else 0

    @property
    def is_whole(self) -> bool:
        return _is_whole(self.chain, self.replays)

    def lines(self) -> Iterator[str]:
        lines = [self.headline, *(f"  FAILED         {cause.message}" for cause in self.causes)]
        lines += [f"  WARNING        {warning}" for warning in self.warnings]
        lines += [f"  {name:<14} {fact}" for name, fact in self.facts.items() if fact]
        for graph in self.graphs[:_MOST_GRAPHS_SHOWN]:
            size = counted(graph.flows.operations, "operation")
            what = f"{graph.when}: {size}; from the host {graph.host or 'nothing'}"
            lines.append(f"  graph {graph.sha256[:8]} {what}")
        if rest := self.graphs[_MOST_GRAPHS_SHOWN:]:
            lines.append(f"  and {counted(len(rest), 'more graph')}, which --json lists")
        return map(printable, [*lines, *self.notes])

    def document(self) -> dict[str, Any]:
        chain, confirmed = self.chain, _confirmed(self.replays)
        replay = {
            "whole": self.is_whole,
            "steps": [[run[0], run[-1]] for run in confirmed],
            "stretches": [each._asdict() for each in self.replays],
        }
        return {
            "exitCode": self.exit_code,
            "headline": self.headline,
            "causes": list(map(asdict, self.causes)),
            "steps": chain.last,
            "finished": chain.finished,
            "checkpoints": chain.checkpoints,
            "digest": chain.steps[-1].root,
            "head": chain.head,
            "warnings": list(self.warnings),
            "notes": list(self.notes),
            "replay": replay if self.replays else None,
            **self.more,
        }


def of_log(log: Log, survey: Survey, replays: Sequence[Replayed], key: str | None) -> Account:
    chain, last = log.chain, log.chain.seals[-1]
    headline = _headline(chain, replays, "here")
    if copies := survey.copies:
        headline += f". Data from the host are copied into it at {in_words(copies, 3)}"
    elif any(graph.reset for graph in survey.graphs):
        headline += ". It has warnings"
    facts = {
        "signer": chain.signer,
        "key": key,
        "time": f"{last.time} (the signer's own claim)",
        **_facts(chain, replays),
        "batches": "stored" if log.batches else "withheld: the log has only their hashes",
        "step 0": survey.start,
    }
    notes = [LEFT_OPEN]
    if replays and sum(each.last + 1 - each.first for each in replays) <= chain.last:
        notes.insert(0, "Only the checkpoints and batches of the stretches chosen were read.")
    if chain.unsigned_lines:
        notes.insert(0, f"{counted(chain.unsigned_lines, 'unsigned line')} at its end: left out.")
    if unsigned := log.unsigned_files():
        notes.insert(0, f"Not signed, and no part of the log: {', '.join(unsigned[:8])}.")
    more = {
        "signer": chain.signer,
        "time": last.time,
        "withheld": not log.batches,
        "seeded": survey.is_seeded,
        "graphs": [graph.document() for graph in survey.graphs],
    }
    warnings = list(survey.call_outs())
    return Account(headline, chain, replays, facts, warnings, notes, survey.graphs, more)


def of_bundle(found: Replays, key: str | None) -> Account:
    """The first remark is on step 0, and the rest call out copies."""
    chain, replays = found.chain, found.stretches
    source = "vouched for by a time-stamp authority" if found.stamped else "the signer's own claim"
    headline = _headline(chain, replays, "in its signer's replay")
    if warnings := found.remarks[1:]:
        headline += ". It has warnings"
    facts = {
        "signer": found.signer,
        "key": key,
        "time": f"{found.time} ({source})",
        "log's signer": f"{chain.signer} (not checked against --key)",
        **_facts(chain, replays),
        "hosts": ", ".join(dict.fromkeys(each.host for each in replays)),
        "step 0": found.remarks[0] if found.remarks else None,
    }
    notes = ["Nothing was re-run here: verify the log itself with --replay for that.", LEFT_OPEN]
    more = {"signer": found.signer, "time": found.time, "logSigner": chain.signer}
    return Account(headline, chain, replays, facts, warnings, notes, (), more)


def _confirmed(replays: Sequence[Replayed]) -> list[range]:
    return merged(each.confirmed for each in replays)


def _is_whole(chain: Chain, replays: Sequence[Replayed]) -> bool:
    return _confirmed(replays) == [range(chain.last + 1)]


def _headline(chain: Chain, replays: Sequence[Replayed], where: str) -> str:
    count = counted(chain.last, "step")
    if faults := [each.fault for each in replays if each.fault]:
        word, rest = "NOT CONFIRMED", f"the signature is good, but it fails at {faults[0]}"
    elif not replays:
        word = "AUTHENTIC"
        rest = f"the log of {count} is as it was signed. No step was re-run; --replay does that"
    elif _is_whole(chain, replays):
        word, rest = "VERIFIED", f"step 0 and the {count} after it give the same bits {where}"
    else:
        which = in_words(_confirmed(replays))
        word, rest = "PARTLY REPLAYED", f"the same bits {where} for {which}, of its {count}"
    if chain.finished:
        return f"{word}: {rest}"
    start = "UNFINISHED" if word in ("AUTHENTIC", "VERIFIED") else f"UNFINISHED, {word}"
    return f"{start}: it has no signed end. Up to its last checkpoint, {rest}"


def _facts(chain: Chain, replays: Sequence[Replayed]) -> dict[str, str | None]:
    losses = [(at, step.loss_value) for at, step in enumerate(chain.steps) if step.loss]
    ends = dict(losses[:1] + losses[-1:])
    made = ", ".join(dict.fromkeys(seal.device for seal in chain.seals))
    devices = ", ".join(dict.fromkeys(each.device for each in replays if each.device))
    return {
        "made on": f"{made[:400]} (self-reported)",
        "replayed": f"{in_words(_confirmed(replays))}, on {devices}" if devices else None,
        "steps": f"{chain.last}, with {counted(len(chain.checkpoints), 'checkpoint')}",
        "loss": ", ".join(f"{loss:.6g} at step {at}" for at, loss in ends.items()),
        "final digest" if chain.finished else "last digest": chain.steps[-1].root,
        "chain's head": chain.head,
    }
