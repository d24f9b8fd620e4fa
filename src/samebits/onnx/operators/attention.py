"""Attention, its linear kin, and rotary embedding."""

import math
from functools import reduce
from typing import Literal

import samebits.arrays.namespace as sb
from samebits import nn
from samebits.arrays.array import Array
from samebits.dtypes import BOOL
from samebits.errors import InputError
from samebits.onnx.bodies import Run
from samebits.onnx.declaring import Flag, operator
from samebits.onnx.operators.indexing import counting
from samebits.onnx.operators.products import matmul


def _by_head(x: Array, heads: int) -> Array:
    """(batch, token, head × column) becomes (batch, head, token, column), unless it is already."""
    if x.ndim == 4:
        return x
    if x.ndim != 3 or heads < 1 or x.shape[2] % heads:
        raise InputError(f"an input of shape {x.shape} cannot be split into {heads} heads")
    return sb.moveaxis(x.reshape(*x.shape[:2], heads, x.shape[2] // heads), 2, 1)


def _joined(x: Array) -> Array:
    batch, heads, tokens, columns = x.shape
    return sb.moveaxis(x, 1, 2).reshape(batch, tokens, heads * columns)


def _shared(x: Array, heads: int) -> Array:
    """Each head repeated for all those that share it."""
    if heads % x.shape[1]:
        raise InputError(f"{heads} heads cannot share {x.shape[1]}")
    return x if heads == x.shape[1] else sb.repeat(x, heads // x.shape[1], axis=1)


@operator("Attention")
def attention(
    q: Array,
    k: Array,
    v: Array,
    mask: Array | None = None,
    past_k: Array | None = None,
    past_v: Array | None = None,
    lengths: Array | None = None,
    *,
    scale: float | None = None,
    is_causal: Flag = 0,
    q_num_heads: int = 0,
    kv_num_heads: int = 0,
    softcap: float = 0.0,
    softmax_precision: int = 1,
    qk_matmul_output_mode: Literal[0, 1, 2, 3] = 0,
    left_window_size: int = -1,
    right_window_size: int = -1,
    output_count: int,
) -> tuple[Array, ...]:
    """It is `sb.nn.attention`, but with a soft cap two products and a softmax."""
    packed = q.ndim == 3
    q, k, v = _by_head(q, q_num_heads), _by_head(k, kv_num_heads), _by_head(v, kv_num_heads)
    (batch, heads, queries, width), new = q.shape, k.shape[2]
    k, v = (
        x if old is None else sb.concat([old, x], axis=2) for old, x in ((past_k, k), (past_v, v))
    )
    keys, scale = k.shape[2], 1 / math.sqrt(width) if scale is None else scale

    key, at, rules = counting(keys, 3, 4), counting(queries, 2, 4) + (keys - new), []
    if lengths is not None:
        rules.append(key < lengths.reshape(batch, 1, 1, 1))
        at = at + (lengths.reshape(batch, 1, 1, 1) - queries)
    if left_window_size >= 0:
        rules.append(at - key <= left_window_size)
    if is_causal or right_window_size >= 0:
        rules.append(key - at <= (0 if is_causal else right_window_size))
    if mask is not None and mask.shape[-1] < keys:
        widths = [*[(0, 0)] * (mask.ndim - 1), (0, keys - mask.shape[-1])]
        mask = sb.pad(mask, widths, constant_values=False if mask.dtype == BOOL else -math.inf)
    if rules:
        seen = reduce(sb.logical_and, rules)
        hidden = False if mask is None or mask.dtype == BOOL else -math.inf
        mask = seen if mask is None else sb.where(seen, mask, hidden)

    stages = []
    if softcap > 0 or output_count > 3:
        scores = matmul(q, _shared(k, heads).mT) * scale
        capped = biased = sb.tanh(scores / softcap) * softcap if softcap > 0 else scores
        if mask is not None and mask.dtype == BOOL:
            biased = sb.where(mask, capped, -math.inf)
        elif mask is not None:
            biased = sb.where(sb.equal(mask, -math.inf), mask, capped + mask)
        blind = sb.all(sb.equal(biased, -math.inf), -1, keepdims=True)
        stages = [scores, capped, biased, sb.where(blind, 0, nn.softmax(biased, -1))]
    if softcap > 0:
        y = matmul(stages[3], _shared(v, heads))
    else:
        # Only the mask decides what is seen, but this lets the kernel pass over later keys.
        ordered = bool(is_causal) and lengths is None and new >= queries
        y = nn.attention(q, k, v, mask=mask, scale=scale, causal=ordered)
    return _joined(y) if packed else y, k, v, *stages[qk_matmul_output_mode:][:1]


@operator("RotaryEmbedding")
def rotary_embedding(
    x: Array,
    cos: Array,
    sin: Array,
    positions: Array | None = None,
    *,
    interleaved: Flag = 0,
    num_heads: int = 0,
    rotary_embedding_dim: int = 0,
) -> Array:
    heads = _by_head(x, num_heads)
    if 2 * cos.shape[-1] != (turned := rotary_embedding_dim or heads.shape[-1]):
        raise InputError(f"{turned} columns need {turned // 2} angles, not {cos.shape[-1]}")
    cos, sin = (t if positions is None else sb.take(t, positions, axis=0) for t in (cos, sin))
    y = nn.rotary(heads, cos[:, None], sin[:, None], interleaved=bool(interleaved))
    return _joined(y) if x.ndim == 3 else y


@operator("LinearAttention")
def linear_attention(
    q: Array,
    k: Array,
    v: Array,
    past: Array | None = None,
    decay: Array | None = None,
    beta: Array | None = None,
    *,
    q_num_heads: int,
    kv_num_heads: int,
    v_num_heads: int = 0,
    scale: float = 0.0,
    update_rule: Literal["linear", "gated", "delta", "gated_delta"] = "gated_delta",
    chunk_size: int = 64,
    output_count: int,
    run: Run,
) -> tuple[Array, ...]:
    """Token by token, so a state that is carried between runs changes no bit."""
    if ("gated" in update_rule, "delta" in update_rule) != (decay is not None, beta is not None):
        raise InputError(f"the rule {update_rule} has a decay if it is gated, and a beta if delta")
    v = _by_head(v, v_num_heads or kv_num_heads)
    batch, heads, tokens, columns = v.shape
    readers = max(q_num_heads, heads)
    q, k = _shared(_by_head(q, q_num_heads), readers), _shared(_by_head(k, kv_num_heads), heads)
    width = k.shape[3]
    q = q.reshape(batch, heads, readers // heads, tokens, width)
    kept = None if decay is None else nn.exp(_by_head(decay, heads))
    state = sb.zeros((batch, heads, width, columns)) if past is None else past
    outputs = [sb.zeros((batch, 0, readers * columns))]
    states = [sb.zeros((batch, 0, heads, width, columns))]
    run.count_nodes(16 * tokens)
    for at in range(tokens):
        key, value = k[:, :, at, None], v[:, :, at, None]
        if kept is not None:
            state = state * kept[:, :, at, :, None]
        if beta is not None:
            value = beta[:, at, :, None, None] * (value - matmul(key, state))
        state = state + key.mT * value
        outputs.append(matmul(q[:, :, :, at], state).reshape(batch, 1, readers * columns))
        if output_count > 2:
            states.append(state[:, None])
    y = sb.concat(outputs, axis=1) * (scale or 1 / math.sqrt(width))
    return y, state, sb.concat(states, axis=1)
