"""The array API standard's constants. They are Python's, and so take the type of an operand."""

from math import e, inf, nan, pi

__all__ = ["e", "inf", "nan", "newaxis", "pi"]

newaxis = None
