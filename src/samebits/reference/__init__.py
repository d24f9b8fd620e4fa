"""Every operation in NumPy and Python integers: the bits that each adapter is held to.

`ops` is the way in. This package needs no GPU, does no I/O and calls no maths library, so it gives
the same bytes on any CPU with IEEE 754 arithmetic.
"""
