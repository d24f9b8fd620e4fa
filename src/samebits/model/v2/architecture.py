"""A decoder's shape, in terms that serve every family."""

from dataclasses import dataclass
from typing import Literal

from samebits.model.v2.rope import Rope

Activation = Literal["silu", "gelu", "gelu_tanh", "relu"]


@dataclass(frozen=True)
class Layer:
    """How a layer attends. Without `rope`, positions are learned."""

    scale: float
    rope: Rope | None
    window: int | None = None


@dataclass(frozen=True, kw_only=True)
class Architecture:
    """`heads` query heads share `groups` key and value heads.

    `biased` names the matrices that have a bias, of "qkv", "out", "up" and "down".
    """

    family: str
    vocabulary: int
    width: int
    hidden: int
    heads: int
    groups: int
    head_size: int
    context: int
    layers: tuple[Layer, ...]
    eps: float
    tied: bool
    end_tokens: frozenset[int]
    activation: Activation
    biased: frozenset[str] = frozenset()
    gated: bool = True
    layer_norms: bool = False
    # Qwen3 and Gemma 3 norm each head's queries and keys.
    head_norms: bool = False
    # Gemma 3 norms what each half of a layer adds, and stores every norm's weight less one.
    output_norms: bool = False
    norm_offset: float = 0.0
    embedding_scale: float | None = None
    logit_cap: float | None = None

    @property
    def all_heads(self) -> int:
        """Those of the queries, the keys and the values."""
        return self.heads + 2 * self.groups
