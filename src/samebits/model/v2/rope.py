"""A config's rotary frequencies, in exact or decimal arithmetic, so that every host agrees."""

import math
from collections.abc import Callable, Mapping, Sequence
from decimal import ROUND_HALF_EVEN, Context, Decimal
from fractions import Fraction
from typing import NamedTuple

from samebits.model.config import Settings
from samebits.nn.attending import TURN, rotary_frequencies


class Rope(NamedTuple):
    """Radians for each position, for each pair of a head. `gain` multiplies the tables."""

    frequencies: tuple[float, ...]
    gain: float = 1.0


def read_rope(settings: Settings, base: float, head_size: int, context: int) -> Rope:
    """Of a `rope_parameters` or `rope_scaling`, which may give another `base`."""
    base = settings.number("rope_theta", base, least=1)
    kind = settings.take("rope_type", settings.take("type", "default"))
    settings.refuse({"partial_rotary_factor": (1,)})
    plain = list(map(Fraction, rotary_frequencies(head_size, base)))
    if kind == "default":
        return Rope(tuple(map(float, plain)))
    if not isinstance(kind, str) or kind not in _SCALINGS:
        raise settings.wrong("rope_type", kind, f"one of default, {', '.join(_SCALINGS)}")
    factor = Fraction(settings.number("factor", None, least=1))
    original = settings.size("original_max_position_embeddings", context)
    shares, gain = _SCALINGS[kind](settings, _Given(plain, base, factor, original))
    kept = (min(max(share, Fraction(0)), Fraction(1)) for share in shares)
    scaled = (f * (share + (1 - share) / factor) for f, share in zip(plain, kept, strict=True))
    return Rope(tuple(map(float, scaled)), gain)


class _Given(NamedTuple):
    frequencies: Sequence[Fraction]
    base: float
    factor: Fraction
    original: int


# For each pair, the share of its frequency that is not divided by the factor; and the gain.
_Scaling = tuple[list[Fraction], float]


def _linear(settings: Settings, given: _Given) -> _Scaling:
    return [Fraction(0) for _ in given.frequencies], 1.0


def _llama3(settings: Settings, given: _Given) -> _Scaling:
    low, high = (Fraction(settings.number(f"{k}_freq_factor", None, 0)) for k in ("low", "high"))
    if high <= low:
        raise settings.wrong("high_freq_factor", float(high), "above low_freq_factor")
    return [(given.original * f / TURN - low) / (high - low) for f in given.frequencies], 1.0


def _yarn(settings: Settings, given: _Given) -> _Scaling:
    pairs = len(given.frequencies)
    if given.base == 1:
        raise settings.wrong("rope_theta", given.base, "above 1")

    def pair_that_turns(key: str, default: int) -> Fraction:
        turns = Fraction(settings.number(key, default, least=1e-9))
        return pairs * _ln(given.original / (turns * TURN)) / _ln(Fraction(given.base))

    low, high = pair_that_turns("beta_fast", 32), pair_that_turns("beta_slow", 1)
    if settings.flag("truncate", True):
        low, high = Fraction(math.floor(low)), Fraction(math.ceil(high))
    low, high = max(low, Fraction(0)), min(high, Fraction(2 * pairs - 1))
    gain = settings.number("attention_factor", float(1 + _ln(given.factor) / 10), least=0)
    settings.refuse({"mscale": (), "mscale_all_dim": ()})
    return [1 - (pair - low) / (high - low or Fraction(1, 1000)) for pair in range(pairs)], gain


def _ln(x: Fraction) -> Fraction:
    digits = Context(40, ROUND_HALF_EVEN, traps=[])
    return Fraction(digits.ln(digits.divide(Decimal(x.numerator), Decimal(x.denominator))))


_SCALINGS: Mapping[str, Callable[[Settings, _Given], _Scaling]] = {
    "linear": _linear,
    "llama3": _llama3,
    "yarn": _yarn,
}
