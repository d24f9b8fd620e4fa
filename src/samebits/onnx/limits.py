"""What a model may ask for. Past one of these it is refused, also in a replay."""

from dataclasses import dataclass

# Nodes are counted with each function written out where it is called.
MOST_NODES = 50_000
MOST_NESTING = 16


@dataclass(frozen=True)
class Limits:
    """For one run: the bytes of values alive at once, beside the weights; and all loops' work."""

    memory: int = 16 << 30
    loop_passes: int = 10_000
    nodes_run: int = 1_000_000
