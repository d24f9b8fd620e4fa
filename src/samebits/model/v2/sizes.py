"""Sizes are rounded up to few values, so that traces are used again."""

from samebits.reference.attending import BLOCK

# The tokens of a page of the cache.
PAGE = BLOCK


def pages_for(tokens: int) -> int:
    return -(-tokens // PAGE)


def power_of_two(count: int) -> int:
    """The least that is `count` or more."""
    return 1 << max(count - 1, 0).bit_length()


def power_of_four(count: int) -> int:
    power = power_of_two(count)
    return power if power.bit_length() % 2 else 2 * power
