"""ATen's operators, as array code. The rest come from these by torch's decompositions."""

from samebits.torch.operators import (  # noqa: F401
    creation,
    indexing,
    losses,
    norms,
    pointwise,
    products,
    random,
    reductions,
    windows,
)
from samebits.torch.operators.declaring import DEFINITIONS

__all__ = ["DEFINITIONS"]
