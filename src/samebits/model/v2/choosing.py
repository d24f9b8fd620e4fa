"""The host's side of sampling: what the device is told of each row, and what it reports."""

import hashlib
import math
from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from samebits.arrays.array import store
from samebits.cpu import default_modes
from samebits.errors import InputError
from samebits.kernels.tables import NO_ROW
from samebits.model.request import MOST_ALTERNATIVES, Request, Token
from samebits.model.v2.sampling import UNITS, Draws, Penalties
from samebits.model.v2.sizes import power_of_four
from samebits.reference import ops
from samebits.reference.words import Floats, Words
from samebits.runtime.device import Device

# Random blocks are made so many at a time.
_AHEAD = 256

# JSON has no −inf, so a log-probability is at least this.
_LOWEST = float(np.finfo(np.float32).min)


class Chooser:
    """One choice of a request. Its random numbers are a Philox stream of its own."""

    def __init__(self, request: Request, index: int) -> None:
        self.request, self.settings, self.index = request, request.settings, index
        self._first, self._blocks = -1, np.empty((0, 2), np.uint32)

    def random(self, step: int) -> Words:
        if (first := step - step % _AHEAD) != self._first:
            key = (self.settings.seed & 0xFFFFFFFF, self.settings.seed >> 32)
            blocks = ops.philox(_AHEAD, key=key, counter=self.index << 64 | first)
            self._first, self._blocks = first, blocks[:, :2]
        words: Words = self._blocks[step - first]
        return words

    @cached_property
    def cuts(self) -> tuple[int, int, int]:
        """`top_k`, `dropped` and `least`, as `Draws` has them. Each is 0 if it is off."""
        settings = self.settings
        if not settings.temperature:
            return 0, 0, 0
        dropped = min(math.floor((1 - Fraction(settings.top_p)) * 2**32), 2**32 - 1)
        return settings.top_k, dropped, math.ceil(Fraction(settings.min_p) * UNITS)

    def penalties(self, produced: Sequence[int]) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        """The tokens whose logits move, and the amounts that `Penalties` has."""
        settings = self.settings
        said, counts = np.unique(np.array(produced, np.int64), return_counts=True)
        biased, biases = np.array(settings.logit_bias).reshape(-1, 2).T
        seen = np.union1d(said, self._prompt) if settings.repetition_penalty != 1 else said
        tokens = np.union1d(seen, biased.astype(np.int64))
        amounts = np.zeros((5, len(tokens)))
        amounts[0], amounts[2] = 1, settings.frequency_penalty
        amounts[0, np.searchsorted(tokens, seen)] = settings.repetition_penalty
        amounts[1, at := np.searchsorted(tokens, said)] = counts
        amounts[3, at] = settings.presence_penalty
        amounts[4, np.searchsorted(tokens, biased)] = biases
        return tokens, amounts

    @cached_property
    def _prompt(self) -> NDArray[np.int64]:
        return np.unique(np.array(self.request.prompt_tokens, np.int64))

    def token(self, record: Floats, width: int, step: int) -> Token:
        """Of a row's record: its state, a stamp, and then the report of `sampling.choose`."""
        _, number, *rest = record[width:].tolist()
        if number < 0:
            raise InputError(
                f"the model's logits for token {step} are not finite, so none can be chosen; "
                "check its weights"
            )
        digest = hashlib.sha256(record[:width].data).hexdigest()
        if (count := self.settings.logprobs) is None:
            return Token(int(number), digest)
        own, *rest = (max(_LOWEST, value) + 0.0 for value in rest)
        top = zip(map(int, rest[: len(rest) // 2]), rest[len(rest) // 2 :], strict=True)
        return Token(int(number), digest, own, tuple(top)[:count])


class Rows:
    """The choosers of a step's rows, which padding makes up to `count`."""

    def __init__(
        self, choosers: Sequence[Chooser], count: int, vocabulary: int, device: Device
    ) -> None:
        self._choosers, self._count, self._vocabulary = choosers, count, vocabulary
        asked = [c.settings.logprobs for c in choosers if c.settings.logprobs is not None]
        most = min(MOST_ALTERNATIVES, vocabulary) if any(asked) else 0
        self.alternatives = most if asked else None
        with default_modes():
            temperatures = self._padded([c.settings.temperature for c in choosers], "f4")
        columns = [temperatures, *self._padded([c.cuts for c in choosers], "u4").T]
        self._settings: list[Any] = [
            store(x[:, None], device, shared=False) if x.view("u4").any() else None for x in columns
        ]

    def draws(self, steps: Sequence[int]) -> Draws | None:
        if self._settings[0] is None:
            return None
        random = [c.random(step) for c, step in zip(self._choosers, steps, strict=True)]
        return Draws._make([*self._settings, self._padded(random, "u4")])

    def penalties(self, produced: Sequence[Sequence[int]]) -> Penalties | None:
        moved = [
            (row, *c.penalties(said if c.settings.penalises else ()))
            for row, (c, said) in enumerate(zip(self._choosers, produced, strict=True))
            if c.settings.penalises or c.settings.logit_bias
        ]
        if not moved:
            return None
        count = sum(len(tokens) for _, tokens, _ in moved)
        size = power_of_four(max(count, 256))
        places: Any = np.full(size, NO_ROW, np.uint32)
        amounts: Any = np.ones((5, size), np.float32)
        places[:count] = np.concatenate([row * self._vocabulary + at for row, at, _ in moved])
        with default_modes():
            amounts[:, :count] = np.concatenate([each for *_, each in moved], axis=1)
        return Penalties(places, amounts)

    def _padded(self, rows: Sequence[Any], dtype: str) -> NDArray[Any]:
        return np.array([*rows, *[rows[-1]] * (self._count - len(rows))], dtype)
