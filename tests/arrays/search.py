"""A longer search for wrong bits, on any adapter: `python -m tests.arrays.search --help`."""

import argparse
import itertools
import sys
import time
import warnings
from collections import Counter

import samebits as sb
from samebits.runtime.gpu import GpuDevice
from tests.arrays.calls import DRAWS, VARIANTS, agree, agree_in_each_variant, draws, soiling


def search(device, names, first_seed, seconds):
    """Yields each call's name, and how it differed from the cpu if it did.

    Memory starts soiled. Every other seed has small bindings, so work is split as large work is.
    """
    devices = device, GpuDevice(device._stream, device.arithmetic, binding_words=2048)
    deadline = time.monotonic() + seconds
    for seed in itertools.count(first_seed):
        device = devices[seed % 2]
        device._stream.pool.take = soiling(device, seed * 0x9E3779B9 % 2**32)
        for name in names:
            for values, options, note in draws(name, seed, rounds=2):
                try:
                    agree(device, name, *values, note=note, **options)
                    if name in VARIANTS:
                        agree_in_each_variant(device, name, *values, note=note)
                except AssertionError as error:
                    yield name, str(error)
                else:
                    yield name, None
        if time.monotonic() > deadline:
            return


def main():
    parser = argparse.ArgumentParser(description="Compares seeded calls with the cpu's bits.")
    parser.add_argument("operations", nargs="*", help=f"of: {' '.join(DRAWS)}")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--arithmetic", default="auto")
    parser.add_argument("--seed", type=int, default=100)
    parser.add_argument("--seconds", type=float, default=30, help="start no new seed after this")
    given = parser.parse_args()
    if unknown := set(given.operations) - set(DRAWS):
        parser.error(f"no such operation: {', '.join(sorted(unknown))}")
    warnings.filterwarnings("error", ".* failed the self-test")
    device = sb.device(given.device, arithmetic=given.arithmetic)
    if device.adapter is None:
        parser.error("the search needs an adapter")
    calls, wrong = Counter(), Counter()
    for name, failure in search(device, given.operations or DRAWS, given.seed, given.seconds):
        calls[name] += 1
        if failure:
            wrong[name] += 1
            if wrong[name] <= 3:
                print(failure, flush=True)
    print(f"{device.name}, {device.arithmetic}: {wrong.total()} of {calls.total()} calls differ")
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
