"""Seeded float32 arrays that are hard on arithmetic, and a comparison of bits."""

import numpy as np

_MAGNITUDES = [
    *(0, 1, 2, 0x007FFFFF, 0x00800000, 0x00800001, 0x00FFFFFF),  # zero and the subnormals' edge
    *(0x0C000000, 0x1F800000, 0x20000000, 0x33800000),  # products and sums about to underflow
    *(0x3F000000, 0x3F7FFFFF, 0x3F800000, 0x3F800001, 0x40400000),
    *(0x42AC0000, 0x42AC0001, 0x42AE0000, 0x42AE0001, 0x42B17217, 0x42B17218),  # exp's edges
    *(0x5F7FFFFF, 0x5F800000, 0x7F000000, 0x7F7FFFFF),  # products and sums about to overflow
    *(0x7F800000, 0x7F800001, 0x7FC00000, 0x7FFFFFFF),
]
EDGES = np.array([m | sign for m in _MAGNITUDES for sign in (0, 1 << 31)], "u4").view("f4")


def _bits(rng, x):
    return rng.integers(0, 2**32, x.shape, np.uint32).view(np.float32)


def _sprinkled(rng, x):
    """About one edge value in every other row, so that ordinary rows lie beside the others."""
    odds = 0.5 / max(x.shape[-1] if x.ndim else 1, 2)
    return np.where(rng.random(x.shape) < odds, rng.choice(EDGES, x.shape), x)


def _scaled_rows(rng, x):
    return np.ldexp(x, rng.integers(-150, 127, (*x.shape[:-1], 1)[: x.ndim]))


FLAVOURS = {
    "ordinary": lambda rng, x: x,
    "bits": _bits,
    "edges": lambda rng, x: rng.choice(EDGES, x.shape),
    "sprinkled": _sprinkled,
    "scaled-rows": _scaled_rows,
    "subnormal": lambda rng, x: np.ldexp(x, -126),
    "tiny-products": lambda rng, x: np.ldexp(x, -63),
    "huge-products": lambda rng, x: np.ldexp(x, 63),
    "zeros": lambda rng, x: x * (rng.random(x.shape) < 0.2),
    "cancelling": lambda rng, x: np.sign(x) * 2.0 ** rng.choice([0, 0, 12], x.shape) + x / 2**20,
    "peaked": lambda rng, x: x * 30,
    "masked": lambda rng, x: np.where(rng.random(x.shape) < 0.3, -np.inf, x),
    "bfloat16": lambda rng, x: (x.view(np.uint32) & 0xFFFF0000).view(np.float32),
}


def floats(seed, shape, flavour="ordinary"):
    rng = np.random.default_rng(seed)
    with np.errstate(all="ignore"):
        return np.asarray(FLAVOURS[flavour](rng, rng.standard_normal(shape, np.float32)), "f4")


def assert_same_bits(got, wanted, what=""):
    got, wanted = np.asarray(got), np.asarray(wanted)
    assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype), what
    got, wanted = got.view(f"u{got.itemsize}"), wanted.view(f"u{got.itemsize}")
    if len(wrong := np.argwhere(got != wanted)):
        at = tuple(wrong[0].tolist())
        raise AssertionError(
            f"{what}: {len(wrong)} of {got.size} words differ; "
            f"at {at}, {got[at]:08x} should be {wanted[at]:08x}"
        )
