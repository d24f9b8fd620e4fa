"""The graph that every door leads to: primitives applied to views of each other's results.

`tracing` makes one, `fusion` orders it into steps, `evaluation` runs those on the host, and `file`
stores it. The primitives themselves are declared in `samebits.ops`.
"""

# Of a graph in a file. It stands here because reading a graph's JSON alone must not load NumPy.
MOST_NODES = 200_000
