"""The Llama forward pass, as array code."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from samebits.arrays.array import Array, apply
from samebits.arrays.elementwise import sigmoid
from samebits.arrays.functions import rmsnorm
from samebits.arrays.gathering import gather, scatter
from samebits.model.v1.architecture import Architecture
from samebits.model.v1.weights import EMBEDDING, FINAL_NORM, GATE_UP, HEAD, QKV, layer_weight
from samebits.ops.attention import ATTENTION, ROPE

# A layer's keys and values, each (slots, groups, head size).
Layer = tuple[Array, Array]


class Batch(NamedTuple):
    """For each row: its token and position, the slot that it fills, and the slots that it sees.

    `wanted` has the rows whose logits are wanted.
    """

    tokens: Array
    positions: Array
    slots: Array
    spans: Array
    wanted: Array


def forward(
    shape: Architecture, weights: Mapping[str, Array], cache: Sequence[Layer], batch: Batch
) -> tuple[list[Layer], Array]:
    """The cache with the rows' slots filled, and the logits. Matrices are (outputs, inputs)."""

    def norm(x: Array, weight: str) -> Array:
        return rmsnorm(x, weights[weight], eps=shape.eps)

    def project(x: Array, weight: str) -> Array:
        return x @ weights[weight].T

    x, filled = gather(weights[EMBEDDING], batch.tokens), []
    for at, layer in enumerate(cache):
        qkv = project(norm(x, layer_weight(at, "input_layernorm")), layer_weight(at, QKV))
        layer, mixed = _attend(shape, layer, batch, qkv)
        filled.append(layer)
        x = x + project(mixed, layer_weight(at, "self_attn.o_proj"))
        h = norm(x, layer_weight(at, "post_attention_layernorm"))
        gate, up = _columns(project(h, layer_weight(at, GATE_UP)), shape.hidden)
        x = x + project(gate * sigmoid(gate) * up, layer_weight(at, "mlp.down_proj"))
    x = norm(gather(x, batch.wanted), FINAL_NORM)
    return filled, project(x, EMBEDDING if shape.tied else HEAD)


def _attend(shape: Architecture, layer: Layer, batch: Batch, qkv: Array) -> tuple[Layer, Array]:
    heads = qkv.reshape(len(qkv), -1, shape.head_size)
    # One call turns the queries and the keys. It turns the values too, which is ignored.
    turned = apply(ROPE, [heads, batch.positions], base=shape.rope_base)
    q, rest = _columns(turned, shape.heads)
    k, v = _columns(rest, shape.groups)[0], _columns(heads, -shape.groups)[1]
    keys, values = (scatter(old, batch.slots, x) for old, x in zip(layer, (k, v), strict=True))
    return (keys, values), apply(ATTENTION, [q, keys, values, batch.spans]).reshape(len(qkv), -1)


def _columns(x: Array, cut: int) -> tuple[Array, Array]:
    return x._sliced(1, slice(cut)), x._sliced(1, slice(cut, None))
