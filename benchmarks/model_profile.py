"""Shows where a seeded model's time goes on an adapter, kernel by kernel. It needs no torch.

    python -m benchmarks.model_profile [--device NAME] [--shape small|smollm2] [--tokens N]

A kernel's time is what a pass gains when each dispatch of that kernel is repeated in place. So it
sees the pass's real data and includes the gap between dispatches, but finds its operands cached.
"""

import argparse
import tempfile
from collections import Counter
from functools import partial

import samebits as sb
from benchmarks.seeded_model import SHAPES, prompt_of, write_model
from samebits.model.cache import Rows

EXTRA_RUNS = 3


def profile_pass(title, timed):
    kinds = [(d.module, d.workgroups) for d in timed.dispatches]

    def with_more(kind):
        counts = (1 + EXTRA_RUNS * (other == kind) for other in kinds)
        places = [at for at, count in enumerate(counts) for _ in range(count)]
        return 1000 * min(timed.seconds_of(places) for _ in range(3))

    whole = with_more(None)
    print(f"\n{title}: {len(kinds)} dispatches, {whole:.2f} ms from submit to done")
    print(f"{'ms':>8} {'count':>6} {'µs each':>9}  kernel, workgroups")
    counts = Counter(kinds)
    costs = {kind: (with_more(kind) - whole) / EXTRA_RUNS for kind in counts}
    for kind in sorted(costs, key=costs.get, reverse=True):
        ms, count = costs[kind], counts[kind]
        print(f"{ms:8.3f} {count:6} {1000 * ms / count:9.1f}  {kind[0]} {kind[1]}", flush=True)


def profile(model, device, prompt):
    """The pass that takes the prompt, and the step that follows it."""
    rows = Rows.of(prompt, start=0, position=0, wanted=1)
    step = Rows.of(prompt[-1:], start=0, position=len(prompt), wanted=1)
    with model._predictor.passes.cache([len(prompt) + 1]) as (cache, _):
        for title, work in ((f"a prompt of {len(prompt)} tokens", rows), ("the next token", step)):
            profile_pass(title, device.stopwatch(partial(cache.run, work)))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", default="auto")
    parser.add_argument("--shape", choices=SHAPES, default="smollm2")
    parser.add_argument("--tokens", type=int, default=1024, help="the length of the prompt")
    given = parser.parse_args()
    device = sb.device(given.device)
    with tempfile.TemporaryDirectory() as scratch:
        model = sb.Model(write_model(scratch, given.shape), device=device)
    print(model.device)
    profile(model, device, prompt_of(given.tokens, SHAPES[given.shape]["vocab_size"]))


if __name__ == "__main__":
    main()
