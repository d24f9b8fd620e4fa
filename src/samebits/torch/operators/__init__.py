"""ATen's operators, as array code. The rest come from these by torch's decompositions."""

from samebits.torch.operators import (  # noqa: F401
    creation,
    distances,
    embeddings,
    factors,
    gradients,
    indexing,
    losses,
    norms,
    optimizers,
    pointwise,
    products,
    random,
    recurrent,
    reductions,
    sorting,
    special,
    windows,
)
from samebits.torch.operators.declaring import DEFINITIONS

__all__ = ["DEFINITIONS"]
