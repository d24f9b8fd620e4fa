"""The exact functions of one float32, on every input, beside torch.

python -m benchmarks.exact_sweep [--device NAME] [--torch cuda] [--bits 32] [FUNCTION...]

Reading 2^32 results back would take minutes. So each side keeps, for each value of the low 24 bits,
a sum of its results' bits with odd weights, which any one wrong result changes.
"""

import argparse

import numpy as np
import torch

import samebits as sb
from samebits.arrays.array import apply, place
from samebits.dtypes import FLOAT32, HALVES, INT32
from samebits.ops.scalar.declaring import elementwise
from samebits.scalar.casts import cast
from samebits.scalar.values import NAN, select

LOW = 24


@elementwise(INT32, public=False, cases=False)
def with_bits(x):
    return x.as_float


@elementwise(FLOAT32, *HALVES, public=False, cases=False)
def bits_of(x):
    x = cast(x, FLOAT32)
    return select(x.is_nan, NAN, x).bits.signed


def _integer(dtype):
    def saturated(x):
        limits = torch.iinfo(dtype)
        return x.double().nan_to_num(0).clamp(limits.min, limits.max).long().int()

    return saturated


UNARY = "floor ceil trunc round abs square reciprocal signbit isnan isinf isfinite"
FUNCTIONS = {name: (getattr(sb, name), getattr(torch, name)) for name in UNARY.split()}
FUNCTIONS["sign"] = sb.sign, lambda x: torch.where(x.isnan(), x, x.sign())
for name in ("bool", "int8", "uint8", "int32", "uint32", "float16", "bfloat16"):
    to = getattr(torch, name)
    theirs = _integer(to) if "int" in name else lambda x, to=to: x.to(to)
    FUNCTIONS[name] = lambda x, name=name: x.astype(name), theirs


def wrong_sums(name, device, where, bits):
    ours, theirs = FUNCTIONS[name]

    @sb.compile
    def step(total, low, high):
        y = ours(apply(with_bits, place([low + (high << LOW)])))
        y = apply(bits_of, [y]) if sb.isdtype(y.dtype, "real floating") else y.astype(sb.int32)
        return total * 3 + y

    low = torch.arange(1 << LOW, dtype=torch.int32, device=where)
    got = start = sb.asarray(low.cpu(), device=device)
    wanted = low
    for high in range(-128, 128, 1 << 32 - bits):
        got = step(got, start, np.array([high], np.int32))
        y = theirs((low + (high << LOW)).view(torch.float32))
        if y.is_floating_point():
            y = torch.where(y.isnan(), 0x7FC00000, y.float().view(torch.int32))
        wanted = wanted * 3 + y.int()
    return np.count_nonzero(np.asarray(got) != wanted.cpu().numpy())


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("functions", nargs="*", default=list(FUNCTIONS))
    parser.add_argument("--device", default="auto")
    parser.add_argument("--torch", default="cuda", help="torch's device")
    parser.add_argument("--bits", type=int, default=32, help="tries 2^BITS inputs, from 24 up")
    given = parser.parse_args()
    device = sb.device(given.device)
    for name in given.functions:
        wrong = wrong_sums(name, device, given.torch, given.bits)
        print(f"{name} on {device}: {wrong} of 2^{LOW} sums differ", flush=True)


if __name__ == "__main__":
    main()
