"""Which steps a verifier replays, and sets of steps in words."""

import re
import secrets
from collections.abc import Iterable, Sequence

from samebits.errors import InputError
from samebits.training.format.chain import Chain


def chosen(chain: Chain, steps: str | None, sample: int | None) -> list[range]:
    """Each starts after a checkpoint, or from nothing. With neither choice, it is every stretch."""
    stretches = chain.stretches
    if steps is not None and sample is not None:
        raise InputError("give --steps or --sample, not both")
    if sample is not None:
        if type(sample) is not int or sample < 1:
            raise InputError(f"--sample is a number of stretches, at least 1, not {sample!r}")
        # From the system's own source, which the signer cannot foresee.
        picked = secrets.SystemRandom().sample(stretches, min(sample, len(stretches)))
        return sorted(picked, key=lambda stretch: stretch.start)
    if steps is None:
        return stretches
    match = re.fullmatch(r"(?:([0-9]{0,12}):([0-9]{0,12})|([0-9]{1,12}))", str(steps).strip())
    if not match:
        raise InputError(f"--steps is A:B, from step A to step B, or one step; not {steps!r}")
    first, last = int(match[3] or match[1] or 0), int(match[3] or match[2] or chain.last)
    if max(first, last) > chain.last:
        raise InputError(f"--steps {steps}: this log has the steps 0 to {chain.last}")
    if first > last:
        raise InputError(f"--steps {steps}: the earlier step goes first, as in {last}:{first}")
    met = [each for each in stretches if each.start <= last and first < each.stop]
    return [range(each.start, min(each.stop, last + 1)) for each in met]


def merged(parts: Iterable[range]) -> list[range]:
    """The same steps, which come in order, in the fewest ranges."""
    runs: list[range] = []
    for part in filter(None, parts):
        if runs and runs[-1].stop == part.start:
            runs[-1] = range(runs[-1].start, part.stop)
        else:
            runs.append(part)
    return runs


def in_words(runs: Sequence[range], most: int | None = None) -> str:
    """Such as "steps 0 to 200, 250 and 401 to 500"."""
    words = [f"{x[0]} to {x[-1]}" if len(x) > 1 else str(x[0]) for x in runs[:most]]
    if rest := sum(map(len, runs[len(words) :])):
        words.append(f"{rest} more")
    if not words:
        return "no step"
    listed = " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
    return f"step {listed}" if sum(map(len, runs)) == 1 else f"steps {listed}"
