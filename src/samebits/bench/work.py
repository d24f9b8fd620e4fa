"""What a row of the benchmark is."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from samebits.bench.data import Input
from samebits.kernels.kernel import Arithmetic

Group = Literal["speed", "price", "guards", "others"]


@dataclass(frozen=True)
class Work:
    """One call of an operation. `amount` is proportional to the arithmetic that it needs.

    `ours`, `torch` and `numpy` do the work on the inputs, and `torch` takes that module first.
    Where one is missing, it is the function that is named `operation`.
    """

    operation: str
    label: str
    amount: float
    inputs: tuple[Input, ...] = ()
    options: Mapping[str, Any] = field(default_factory=dict, hash=False)
    ours: Callable[..., Any] | None = None
    torch: Callable[..., Any] | None = None
    numpy: Callable[..., Any] | None = None


@dataclass(frozen=True)
class Row:
    """`work` takes the fraction of the full work that is wanted.

    `baseline` is the arithmetic in which the same kernels are timed for comparison. `target` is the
    most that the row may take: as a multiple of the baseline's time in the group `price`, and of
    the time of torch on CUDA in the others.
    """

    name: str
    group: Group
    work: Callable[[float], Work]
    arithmetic: Arithmetic = "auto"
    baseline: Arithmetic | None = None
    target: float | None = None


def part(size: int, fraction: float) -> int:
    """That fraction of a size. A large part is kept a multiple of 16, as most real sizes are."""
    if fraction == 1:
        return size
    exact = size * fraction
    return 16 * round(exact / 16) if exact > 64 else max(round(exact), 1)


def matrix(
    operation: str,
    *kinds: str,
    rows: int = 8192,
    vectors: int = 0,
    **options: Any,
) -> Callable[[float], Work]:
    def work(fraction: float) -> Work:
        n = part(rows, fraction)
        inputs = [Input((n, 4096), kind) for kind in kinds or ["normal"]]
        return Work(operation, f"{n}×4096", n, (*inputs, *[Input((4096,))] * vectors), options)

    return work
