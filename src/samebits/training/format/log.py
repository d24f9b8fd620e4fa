"""A log whose chain and graphs have been checked, and the checks of its larger files."""

from collections.abc import Collection, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from samebits.evidence.format.causes import Rejected, about
from samebits.training.format import files
from samebits.training.format.batches import Index, Stored, checked, read_value
from samebits.training.format.chain import Chain, read_chain
from samebits.training.format.graphs import Wiring, read_graph
from samebits.training.format.state import Checkpoint


@dataclass(frozen=True)
class Log:
    """`batches` is the folder that has its values from the host, unless they are withheld."""

    folder: Path
    batches: Path | None
    chain: Chain
    wirings: dict[str, Wiring] = field(repr=False)
    index: Index = field(repr=False)

    def wiring(self, step: int) -> Wiring:
        return self.wirings[self.chain.steps[step].graph]

    def checkpoint(self, step: int) -> Checkpoint:
        return Checkpoint(step, self.wiring(step).table)

    @cached_property
    def _first(self) -> Checkpoint:
        return self.checkpoint(0)

    def places(self, step: int) -> list[Stored]:
        return list(self.index.places(step, self.wiring(step), self.chain.steps[step].host))

    def value(self, place: Stored, number: int) -> bytes | None:
        """A step's host value of that number, or None if it is withheld."""
        if place.name is not None:
            return checked(self._first.unchecked(self.folder, place.name), place, number)
        return read_value(self.batches, place, number) if self.batches else None

    def check(self, stretches: Iterable[range]) -> None:
        """The checkpoints at both ends of these stretches, and the values that their steps take."""
        ends, seen, checkpoints = set(), set(), set(self.chain.checkpoints)
        for stretch in stretches:
            ends |= {max(stretch.start - 1, 0), stretch[-1]} & checkpoints
            for step in stretch if self.batches else ():
                with at_step(step):
                    for number, place in enumerate(self.places(step)):
                        if place.name is None and place not in seen:
                            self.value(place, number)
                            seen.add(place)
        for step in sorted(ends):
            self.check_checkpoint(step)

    def check_checkpoint(self, step: int) -> None:
        checkpoint = self.checkpoint(step)
        with at_step(step):
            if checkpoint.root(self.folder) != self.chain.steps[step].root:
                cause = "is not the state that was signed"
                raise Rejected("changed-member", f"{checkpoint.name} {cause}")

    def unsigned_files(self) -> list[str]:
        """What lies beside the checkpoints, and might be taken for one."""
        signed = set(map(files.checkpoint_file, self.chain.checkpoints))
        found = (self.folder / files.CHECKPOINTS).glob("*")
        return sorted({f"{files.CHECKPOINTS}/{path.name}" for path in found} - signed)


def open_log(
    folder: Path,
    trusted: Collection[str] | None,
    batches: Path | None = None,
    *,
    chain: bytes | None = None,
) -> Log:
    """`batches` is where else the values from the host are. Raises `Rejected`, naming the step."""
    read = read_chain(chain or files.contents(folder, files.CHAIN, files.LARGEST_CHAIN), trusted)
    wirings: dict[str, Wiring] = {}
    index, before, pairs = Index(), "", set()
    for number, step in enumerate(read.steps):
        with at_step(number):
            if step.graph not in wirings:
                wirings[step.graph] = read_graph(folder, step.graph)[0]
            wiring = wirings[step.graph]
            if (before, step.graph) not in pairs:
                wiring.check_after(wirings[before].table if before else {})
                pairs.add((before, step.graph))
            if len(step.host) != len(wiring.host) or (step.loss is None) != (wiring.loss is None):
                raise Rejected("malformed", "its host values or its loss are not its graph's")
        list(index.places(number, wiring, step.host))
        before = step.graph
    if batches is None and (folder / files.BATCHES).exists():
        batches = folder
    return Log(folder, batches, read, wirings, index)


def at_step(step: int) -> AbstractContextManager[None]:
    return about(f"step {step}")
