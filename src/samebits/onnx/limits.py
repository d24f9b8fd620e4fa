"""What a model may ask for. Past one of these it is refused, also in a replay."""

from dataclasses import dataclass

from samebits.errors import InputError

# Nodes are counted with each function written out where it is called.
MOST_NODES = 50_000
MOST_NESTING = 16

# The elements of a table that an operator works out on the host, such as where a resizing reads.
LARGEST_TABLE = 1 << 26

# Tensors may share their external data, but a device holds each apart.
MOST_SHARING = 4


@dataclass(frozen=True)
class Limits:
    """For one run: the bytes of values alive at once, beside the weights; and all loops' work."""

    memory: int = 16 << 30
    loop_passes: int = 10_000
    nodes_run: int = 1_000_000


def require_table(elements: int) -> None:
    if not 0 <= elements <= LARGEST_TABLE:
        raise InputError(f"it needs a table of {elements:,}, past the limit of {LARGEST_TABLE:,}")
