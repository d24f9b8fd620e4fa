"""Finds every data race: two accesses to a word, one a write, that nothing orders.

Two accesses are ordered if one invocation made both, or if one workgroup did and a barrier for that
memory came between them. An access is recorded as a 64-bit tag that holds, from the top, its
workgroup, that workgroup's count of barriers, its invocation and its line.

A word keeps its last write and two of its reads: the one with the highest tag, and the highest with
workgroups and invocations ranked in reverse. If any read is unordered with a later write, so is one
of those two.
"""

from typing import Any

import numpy as np

from samebits.wgsl.findings import Place, Rejected, rejection
from samebits.wgsl.machine.state import Lanes
from samebits.wgsl.operations import Value

Tags = np.ndarray[Any, np.dtype[np.uint64]]


class Clock:
    """The tag of each lane, for one address space. A line's number is its place in `sites`."""

    def __init__(self, space: str, sites: list[Place], groups: int, size: int) -> None:
        self.space = space
        self._sites = sites
        self._size = size
        self._invocation = len(sites).bit_length()
        self._barriers = self._invocation + (size - 1).bit_length()
        self._workgroup = 64 - groups.bit_length()
        self.reversal = np.uint64(
            2**64 - 2**self._workgroup + 2**self._barriers - 2**self._invocation
        )
        self.begin(0, 1)

    def begin(self, first: int, groups: int) -> None:
        group, invocation = np.divmod(np.arange(groups * self._size, dtype=np.uint64), self._size)
        self.tags = (group + first) << self._workgroup | invocation << self._invocation
        self._ticks = 0

    def tick(self, lanes: Lanes, at: Place) -> None:
        self._ticks += 1
        if self._ticks >> (self._workgroup - self._barriers):
            raise rejection(at, "limit", "too many barriers for a dispatch this large. Split it.")
        self.tags[lanes.indices] += np.uint64(1 << self._barriers)

    def unordered(self, earlier: Tags, later: Tags) -> Value:
        apart = earlier ^ later
        peers = (apart < 1 << self._barriers) & (apart >= 1 << self._invocation)
        return (peers | (apart >= 1 << self._workgroup)) & (earlier != 0)

    def race(self, what: str, earlier: tuple[str, int], later: tuple[str, int]) -> Rejected:
        """Each access is a verb and a tag."""

        def parts(tag: int) -> tuple[Place, str]:
            invocation, site = divmod(tag % 2**self._barriers, 2**self._invocation)
            who = f"invocation {invocation} of workgroup {tag >> self._workgroup}"
            return self._sites[site - 1], who

        (there, other), (here, who) = parts(earlier[1]), parts(later[1])
        if (earlier[1] ^ later[1]) >> self._workgroup:
            cure = "and nothing orders two workgroups. Move one access to another pass"
        else:
            cure = f"with no `{self.space}Barrier()` between them. Put one there"
        return rejection(
            here,
            "race",
            f"data race on {what}: {who} {later[0]} it at {here}, and {other} {earlier[0]} it at "
            f"{there}, {cure}, or give each invocation memory of its own.",
        )


class History:
    """The accesses to each word of one variable."""

    def __init__(self, clock: Clock, name: str, words: int, copies: int) -> None:
        self._clock = clock
        self._name = name
        self._words = words
        self._write, self._highest, self._lowest = np.zeros((3, words * copies), np.uint64)
        self._was_written = self._was_read = False

    def read(self, addresses: Value, lanes: Lanes, site: int) -> None:
        """`addresses` has an element for each of `lanes`."""
        tags = lanes.of(self._clock.tags) | site
        if self._was_written:
            self._check(addresses, "writes", self._write[addresses], "reads", tags)
        np.maximum.at(self._highest, addresses, tags)
        np.maximum.at(self._lowest, addresses, tags ^ self._clock.reversal)
        self._was_read = True

    def write(self, addresses: Value, lanes: Lanes, site: int, verb: str) -> None:
        tags = lanes.of(self._clock.tags) | site
        if self._was_written:
            self._check(addresses, "writes", self._write[addresses], verb, tags)
        if self._was_read:
            highest, lowest = self._highest[addresses], self._lowest[addresses]
            self._check(addresses, "reads", highest, verb, tags)
            lowest ^= self._clock.reversal * (lowest != 0)
            self._check(addresses, "reads", lowest, verb, tags)
        self._write[addresses] = tags
        # Of several lanes that write one word now, all but one find another's tag there.
        if ((kept := self._write[addresses]) != tags).any():
            self._check(addresses, verb, kept, verb, tags)
        self._was_written = True

    def _check(self, addresses: Value, did: str, earlier: Tags, does: str, later: Tags) -> None:
        if (unordered := self._clock.unordered(earlier, later)).any():
            k = unordered.argmax()
            what = f"word {addresses[k] % self._words} of `{self._name}`"
            raise self._clock.race(what, (did, int(earlier[k])), (does, int(later[k])))
