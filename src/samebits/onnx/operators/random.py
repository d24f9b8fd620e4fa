"""Random values. They follow the run's seed, so a node's own `seed` is not used."""

import samebits.arrays.namespace as sb
from samebits import nn
from samebits.arrays.array import Array
from samebits.dtypes import BOOL, FLOAT32, INT32, DType
from samebits.errors import InputError
from samebits.onnx.bodies import Run
from samebits.onnx.declaring import number, operator


@operator("RandomUniform")
def uniform(
    *,
    shape: tuple[int, ...],
    low: float = 0.0,
    high: float = 1.0,
    dtype: DType = FLOAT32,
    seed: float = 0.0,
    run: Run,
) -> Array:
    return (sb.uniform(shape, **run.draws.next()) * (sb.asarray(high) - low) + low).astype(dtype)


@operator("RandomUniformLike", packed=True)
def uniform_like(
    x: Array,
    *,
    low: float = 0.0,
    high: float = 1.0,
    dtype: DType = FLOAT32,
    seed: float = 0.0,
    run: Run,
) -> Array:
    return uniform(shape=x.shape, low=low, high=high, dtype=dtype, run=run)


@operator("RandomNormal")
def normal(
    *,
    shape: tuple[int, ...],
    mean: float = 0.0,
    scale: float = 1.0,
    dtype: DType = FLOAT32,
    seed: float = 0.0,
    run: Run,
) -> Array:
    return (sb.normal(shape, **run.draws.next()) * scale + mean).astype(dtype)


@operator("RandomNormalLike", packed=True)
def normal_like(
    x: Array,
    *,
    mean: float = 0.0,
    scale: float = 1.0,
    dtype: DType = FLOAT32,
    seed: float = 0.0,
    run: Run,
) -> Array:
    return normal(shape=x.shape, mean=mean, scale=scale, dtype=dtype, run=run)


@operator("Bernoulli")
def bernoulli(p: Array, *, dtype: DType = FLOAT32, seed: float = 0.0, run: Run) -> Array:
    return sb.bernoulli(p.shape, p, **run.draws.next()).astype(dtype)


@operator("Multinomial")
def multinomial(
    logits: Array, *, sample_size: int = 1, dtype: DType = INT32, seed: float = 0.0, run: Run
) -> Array:
    """The first class whose running sum of the softmax is above a uniform share of the whole."""
    sums = sb.cumulative_sum(nn.softmax(logits, 1), 1)
    shares = sb.uniform((len(logits), sample_size), **run.draws.next()) * sums[:, -1:]
    return sb.argmax(sums[:, None] > shares[..., None], -1).astype(dtype)


@operator("Dropout")
def dropout_1(x: Array, *, ratio: float = 0.5) -> tuple[Array, ...]:
    return x, sb.ones_like(x)


@operator("Dropout", since=10)
def dropout_10(x: Array, *, ratio: float = 0.5) -> tuple[Array, ...]:
    return x, sb.ones(x.shape, dtype=BOOL)


@operator("Dropout", since=12)
def dropout(
    x: Array, ratio: Array | None = None, training: Array | None = None, *, seed: int = 0, run: Run
) -> tuple[Array, ...]:
    if training is None or not number(training):
        return dropout_10(x)
    if not 0 <= (lost := 0.5 if ratio is None else number(ratio)) < 1:
        raise InputError(f"its ratio must be from 0 up to 1, not {lost}")
    if not lost:
        return dropout_10(x)
    kept = sb.uniform(x.shape, **run.draws.next()) >= lost
    return sb.where(kept, x / (1 - sb.asarray(lost)), 0), kept
