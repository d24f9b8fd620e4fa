"""The cost of a small call on an adapter, and of a compiled chain beside one `add`.

python -m benchmarks.eager [--device NAME] [--rows N]
"""

import argparse

import numpy as np

import samebits as sb
from samebits.bench.report import duration
from samebits.bench.rows import select
from samebits.bench.timing import calls, in_turns


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", default="auto")
    parser.add_argument("--rows", type=int, default=8192, help="of 4096 values each")
    given = parser.parse_args()
    device, rng = sb.device(given.device), np.random.default_rng(0)
    small, x, y = (
        sb.asarray(rng.standard_normal(shape, np.float32), device=device)
        for shape in ((8, 8), (given.rows, 4096), (given.rows, 4096))
    )
    chain = select(["compiled-chain"])[0].work(1).ours
    works = {
        "small add": lambda: small + small,
        "small product": lambda: small @ small,
        "add": lambda: x + y,
        "compiled chain": lambda: chain(x, y),
        "eager chain": lambda: chain.__wrapped__(x, y),
    }
    times = in_turns({name: calls(work, device.synchronize) for name, work in works.items()})
    print(device.name)
    for name, timing in times.items():
        beside = f", {timing.seconds / times['add'].seconds:.2f}× add" if "chain" in name else ""
        print(f"{name}: {duration(timing.seconds)}{beside}")


if __name__ == "__main__":
    main()
