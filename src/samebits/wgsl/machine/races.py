"""Finds every data race: two accesses to a word, one a write, that nothing orders.

Two accesses are ordered if one invocation made both, or if one workgroup did and a barrier for that
memory came between them. An access is recorded as a 64-bit tag that holds, from the top, its
workgroup, that workgroup's count of barriers, its invocation and its line.

A word keeps its last write and two of its reads: the one with the highest tag, and the highest with
workgroups and invocations ranked in reverse. If any read is unordered with a later write, so is one
of those two. Atomic updates of one family commute as reads do, and are kept in the same way.
"""

from typing import Any, NamedTuple

import numpy as np

from samebits.wgsl.findings import Place, Rejected, rejection
from samebits.wgsl.machine.state import Lanes
from samebits.wgsl.operations import Value

Tags = np.ndarray[Any, np.dtype[np.uint64]]


class Access(NamedTuple):
    """A kind of access. Two of a kind that `commutes` need no order."""

    verb: str
    commutes: bool = False
    atomic: bool = False
    only_reads: bool = False


READS, WRITES = Access("reads", commutes=True, only_reads=True), Access("writes")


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

    def race(self, what: str, earlier: tuple[Access, int], later: tuple[Access, int]) -> Rejected:
        """Each access is given with its tag."""

        def parts(tag: int) -> tuple[Place, str]:
            invocation, site = divmod(tag % 2**self._barriers, 2**self._invocation)
            who = f"invocation {invocation} of workgroup {tag >> self._workgroup}"
            return self._sites[site - 1], who

        (there, other), (here, who) = parts(earlier[1]), parts(later[1])
        if (earlier[1] ^ later[1]) >> self._workgroup:
            cure = "and nothing orders two workgroups. Move one access to another pass"
        else:
            cure = f"with no `{self.space}Barrier()` between them. Put one there"
        both = f"{who} {later[0].verb} it at {here}, and {other} {earlier[0].verb} it at {there}"
        if later[0].atomic or earlier[0].atomic:
            if here == there and not later[0].commutes:  # A call that meets itself.
                cure = "and either may come first. Give each its own word, as by a prefix sum"
            other_cure = "use updates of one family, such as `atomicAdd`, and none of their results"
            message = f"the order of two atomic accesses to {what} can show: {both}, {cure}"
            return rejection(here, "atomic", f"{message}, or {other_cure}.")
        message = f"data race on {what}: {both}, {cure}"
        return rejection(here, "race", f"{message}, or give each invocation memory of its own.")


class History:
    """The accesses to each word of one variable."""

    def __init__(self, clock: Clock, name: str, words: int, copies: int) -> None:
        self._clock = clock
        self._name = name
        self._words = words
        self._write = np.zeros(words * copies, np.uint64)
        self._was_written = False
        # For each kind that commutes, the highest tags and the lowest.
        self._shared: dict[Access, tuple[Tags, Tags]] = {}

    def share(self, addresses: Value, lanes: Lanes, site: int, access: Access) -> None:
        """An access that commutes with its own kind. `addresses` has an element for each lane."""
        tags = self._check_all(addresses, lanes, site, access)
        if access not in self._shared:
            highest, lowest = np.zeros((2, len(self._write)), np.uint64)
            self._shared[access] = highest, lowest
        highest, lowest = self._shared[access]
        np.maximum.at(highest, addresses, tags)
        np.maximum.at(lowest, addresses, tags ^ self._clock.reversal)

    def write(self, addresses: Value, lanes: Lanes, site: int, access: Access) -> None:
        tags = self._write[addresses] = self._check_all(addresses, lanes, site, access)
        # Of several lanes that write one word now, all but one find another's tag there.
        if ((kept := self._write[addresses]) != tags).any():
            self._check(addresses, access, kept, access, tags)
        self._was_written = True

    def _check_all(self, addresses: Value, lanes: Lanes, site: int, access: Access) -> Tags:
        """Gives the tags of the new accesses."""
        tags: Tags = lanes.of(self._clock.tags) | site
        if self._was_written:
            self._check(addresses, WRITES, self._write[addresses], access, tags)
        for other, (highest, lowest) in self._shared.items():
            if other != access and not (other.only_reads and access.only_reads):
                self._check(addresses, other, highest[addresses], access, tags)
                least = lowest[addresses]
                least ^= self._clock.reversal * (least != 0)
                self._check(addresses, other, least, access, tags)
        return tags

    def _check(
        self, addresses: Value, did: Access, earlier: Tags, does: Access, later: Tags
    ) -> None:
        if (unordered := self._clock.unordered(earlier, later)).any():
            k = unordered.argmax()
            what = f"word {addresses[k] % self._words} of `{self._name}`"
            raise self._clock.race(what, (did, int(earlier[k])), (does, int(later[k])))
