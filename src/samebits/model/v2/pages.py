"""Lends out a cache's pages. A full page is remembered by all the tokens up to its end."""

import hashlib
from array import array
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from samebits.model.v2.sizes import PAGE, pages_for


@dataclass
class Holding:
    """A sequence's pages, in which its first `filled` tokens are. `names` are its full pages'."""

    pages: list[int] = field(default_factory=list)
    names: list[bytes] = field(default_factory=list)
    filled: int = 0


class Pages:
    def __init__(self, count: int) -> None:
        self._users: Counter[int] = Counter()
        self._blank = list(range(count))[::-1]
        # Those that have a name and no user, the longest unused first.
        self._idle: dict[int, None] = {}
        self._by_name: dict[bytes, int] = {}
        self._names: dict[int, bytes] = {}

    @property
    def in_use(self) -> int:
        return len(self._users)

    def begin(self, tokens: Sequence[int]) -> Holding | None:
        """Room for the tokens, if there is any, in which the longest known prefix is filled.

        The last token never is, since its state is needed.
        """
        held = Holding()
        for _ in range((len(tokens) - 1) // PAGE):
            if (page := self._by_name.get(name := _next_name(held, tokens))) is None:
                break
            self._idle.pop(page, None)
            self._users[page] += 1
            held.pages.append(page)
            held.names.append(name)
            held.filled += PAGE
        if self.extend(held, len(tokens)):
            return held
        self.release(held)
        return None

    def extend(self, held: Holding, tokens: int) -> bool:
        """Makes room for so many tokens in all, if it can."""
        lacking = pages_for(tokens) - len(held.pages)
        if lacking > len(self._blank) + len(self._idle):
            return False
        for _ in range(lacking):
            if not self._blank:
                del self._idle[oldest := next(iter(self._idle))]
                del self._by_name[self._names.pop(oldest)]
                self._blank.append(oldest)
            held.pages.append(page := self._blank.pop())
            self._users[page] = 1
        return True

    def fill(self, held: Holding, tokens: Sequence[int], filled: int) -> None:
        """Notes that so many of the tokens are now in the pages."""
        held.filled = filled
        for at in range(len(held.names), filled // PAGE):
            held.names.append(name := _next_name(held, tokens))
            if self._by_name.setdefault(name, held.pages[at]) == held.pages[at]:
                self._names[held.pages[at]] = name

    def release(self, held: Holding) -> None:
        """The last pages go first, so that a prefix outlives what follows it."""
        while held.pages:
            self._users[page := held.pages.pop()] -= 1
            if not self._users[page]:
                del self._users[page]
                if page in self._names:
                    self._idle[page] = None
                else:
                    self._blank.append(page)


def _next_name(held: Holding, tokens: Sequence[int]) -> bytes:
    start = len(held.names) * PAGE
    own = array("I", tokens[start : start + PAGE]).tobytes()
    return hashlib.sha256(b"".join([*held.names[-1:], own])).digest()
