"""Shows where a seeded model's time goes on an adapter, kernel by kernel. It needs no torch.

    python -m benchmarks.model_profile [--device NAME] [--shape small|smollm2] [--tokens N]

A kernel's time is what a pass gains when each dispatch of that kernel is repeated in place. So it
sees the pass's real data and includes the gap between dispatches, but finds its operands cached.
"""

import argparse
import tempfile
import time
from collections import Counter
from unittest.mock import patch

import samebits as sb
from benchmarks.seeded_model import SHAPES, prompt_of, write_model
from samebits.arrays.executable import Compiled

EXTRA_RUNS = 3


def least_ms(work, prepare=lambda: None, repeats=3):
    times = []
    for _ in range(repeats):
        prepared, started = prepare(), time.perf_counter()
        work(prepared)
        times.append(1000 * (time.perf_counter() - started))
    return min(times)


def profile_pass(title, compiled):
    stream, commands = compiled._stream, compiled._commands
    kinds = [(d.module, d.workgroups) for d in compiled._executable._dispatches]

    def run(encoded):
        stream.submit(encoded)
        stream.wait()

    def with_more(kind):
        counts = (1 + EXTRA_RUNS * (other == kind) for other in kinds)
        longer = [c for c, count in zip(commands, counts, strict=True) for _ in range(count)]
        return least_ms(run, lambda: stream.encode(longer))

    whole = with_more(None)
    encoding = least_ms(lambda _: stream.encode(commands))
    submitting = least_ms(stream.submit, lambda: (stream.wait(), stream.encode(commands))[1])
    print(f"\n{title}: {len(commands)} dispatches, {whole:.2f} ms from submit to done")
    print(f"the host takes {encoding:.2f} ms to encode them and {submitting:.2f} ms to submit")
    print(f"{'ms':>8} {'count':>6} {'µs each':>9}  kernel, workgroups")
    counts = Counter(kinds)
    costs = {kind: (with_more(kind) - whole) / EXTRA_RUNS for kind in counts}
    for kind in sorted(costs, key=costs.get, reverse=True):
        ms, count = costs[kind], counts[kind]
        print(f"{ms:8.3f} {count:6} {1000 * ms / count:9.1f}  {kind[0]} {kind[1]}", flush=True)


def profile(model, prompt):
    """The pass that takes the prompt, and the step that follows it."""
    for title, tokens in ((f"a prompt of {len(prompt)} tokens", 1), ("the next token", 2)):
        with patch.object(Compiled, "run", autospec=True, side_effect=Compiled.run) as run:
            model.generate(prompt, max_tokens=tokens)
        profile_pass(title, run.call_args.args[0])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", default="auto")
    parser.add_argument("--shape", choices=SHAPES, default="smollm2")
    parser.add_argument("--tokens", type=int, default=1024, help="the length of the prompt")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        model = sb.Model(write_model(scratch, given.shape), device=given.device)
    print(model.device)
    profile(model, prompt_of(given.tokens, SHAPES[given.shape]["vocab_size"]))


if __name__ == "__main__":
    main()
