"""Shows where a seeded model's time goes on an adapter, kernel by kernel. It needs no torch.

    python -m benchmarks.model_profile [--device NAME] [--shape NAME] [--tokens N] [--batch N]

A kernel's time is what a step gains when each dispatch of that kernel is repeated in place. So it
sees the step's real data and includes the gap between dispatches, but may find its operands cached.
"""

import argparse
import tempfile
from collections import Counter

import numpy as np

import samebits as sb
from benchmarks.seeded_model import SHAPES, prompt_of, write_model
from samebits.model.request import Request, Sampling
from samebits.model.v2.choosing import Chooser, Rows
from samebits.model.v2.network import Cache, padded_runs
from samebits.model.v2.sizes import pages_for


def profile_pass(title, timed, extra_runs=1, tries=3):
    kinds = [(d.module, d.workgroups) for d in timed.dispatches]

    def with_more(kind):
        counts = (1 + extra_runs * (other == kind) for other in kinds)
        places = [at for at, count in enumerate(counts) for _ in range(count)]
        return 1000 * min(timed.seconds_of(places) for _ in range(tries))

    whole = min(with_more(None), with_more(None))
    print(f"\n{title}: {len(kinds)} dispatches, {whole:.2f} ms from submit to done")
    print(f"{'ms':>8} {'count':>6} {'µs each':>9}  kernel, workgroups")
    counts = Counter(kinds)
    costs = {kind: (with_more(kind) - whole) / extra_runs for kind in counts}
    for kind in sorted(costs, key=costs.get, reverse=True):
        ms, count = costs[kind], counts[kind]
        print(f"{ms:8.3f} {count:6} {1000 * ms / count:9.1f}  {kind[0][:70]} {kind[1]}", flush=True)


def stopwatch(model, batch, start, stop, **settings):
    """Of the pass that takes each sequence from `start` to `stop`, and the choice after it."""
    network, each = model._generator._network, pages_for(stop)
    prompt = prompt_of(stop, network.shape.vocabulary)
    cache = Cache(network, batch * each)
    table = network.table(np.arange(batch * each).reshape(batch, each), batch)
    choosers = [Chooser(Request((), Sampling(**settings)), 0)] * batch
    rows, count = Rows(choosers, batch, network.shape.vocabulary, network.device), stop - start
    wanted = np.arange(count - 1, batch * count, count, np.uint32) if count > 1 else None
    rng = np.random.default_rng(0)
    cache.layers = [
        sb.asarray(rng.standard_normal(cache.layers[0].shape, np.float32), device=network.device)
    ] * len(cache.layers)
    cache.layers = [x * 1.0 for x in cache.layers]

    tokens, positions = padded_runs([(prompt, start, stop)] * batch, batch, count)
    embedded = network.embed(tokens)

    def work():
        states = network.states(cache, embedded, positions, table, wanted)
        network.choose(states, rows, [0] * batch, None)

    return network.device.stopwatch(work)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", default="auto")
    parser.add_argument("--shape", choices=SHAPES, default="llama-1b")
    parser.add_argument("--tokens", type=int, default=1024, help="the length of the prompt")
    parser.add_argument("--batch", type=int, default=1, help="the sequences that are decoded")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        model = sb.Model(write_model(scratch, given.shape), device=given.device, numerics=2)
    print(model.device)
    profile_pass(f"a prompt of {given.tokens} tokens", stopwatch(model, 1, 0, given.tokens))
    step = stopwatch(model, given.batch, given.tokens, given.tokens + 1, temperature=1, top_p=0.9)
    profile_pass("the next token, sampled", step, extra_runs=3)


if __name__ == "__main__":
    main()
