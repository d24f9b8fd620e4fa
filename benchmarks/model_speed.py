"""Times `numerics` 2 on a seeded model, beside what people serve with.

    python -m benchmarks.model_speed FOLDER [--device NAME] [--shape NAME]

On an adapter the shape is Llama-3.2-1B's, and the peer is `model_peer`. On `cpu` it is
SmolLM2-135M's, and the peer is transformers in fp32. It needs no network. FOLDER gets
model-speed.json. Each figure is the best of three runs.
"""

import argparse
import itertools
import json
import tempfile
import time
from contextlib import nullcontext
from pathlib import Path

import samebits as sb
from benchmarks.seeded_model import SHAPES, prompt_of, write_model
from samebits.runtime.choosing import quickest

REPEATS, SHORT, LONG, PROMPT, BATCH = 3, 32, 4096, 1024, 32
SAMPLED = {"temperature": 0.8, "top_p": 0.9, "seed": 7}


class Ours:
    """Its functions give seconds, as the peer's do. Text and digests are made as usual."""

    def __init__(self, model, vocabulary):
        self.model, self.vocabulary = model, vocabulary
        self.engine = model.engine(cache_tokens=2 * LONG)
        self._firsts = itertools.count(3)

    def prompts(self, count, length):
        """Each begins with a token of its own, so that none is found in the cache."""
        rest = prompt_of(length, self.vocabulary)[1:]
        return [[next(self._firsts) % self.vocabulary, *rest] for _ in range(count)]

    def reading(self, length):
        def run():
            request = self.engine.request(*self.prompts(1, length), max_tokens=1)
            started = time.perf_counter()
            self.engine.submit(request)
            while self.engine.busy:
                self.engine.step()
            return time.perf_counter() - started

        run()
        return run

    def decoding(self, prompts, steps, **settings):
        """The clock starts when every sequence has its first token."""

        def run():
            requests = [self.engine.request(p, max_tokens=steps + 1, **settings) for p in prompts]
            waiting, tokens = set(map(self.engine.submit, requests)), 0
            while waiting:
                waiting -= {update.job for update in self.engine.step()}
            started = time.perf_counter()
            while self.engine.busy:
                tokens += sum(len(update.tokens) for update in self.engine.step())
            return (time.perf_counter() - started) * len(prompts) * steps / tokens

        run()
        return run


class Report:
    """A run that is cut short keeps what it has found. Timing is done inside `quiet`."""

    def __init__(self, path, quiet=nullcontext):
        self._path, self._quiet, self._rows = path, quiet, {}

    def note(self, name, value):
        self._rows[name] = value
        self._path.write_text(f"{json.dumps(self._rows, indent=2)}\n")
        print(name, json.dumps(value), flush=True)

    def race(self, name, tokens, ours, *peers):
        with self._quiet():
            mine, *others = (min(run() for _ in range(REPEATS)) for run in (ours, *peers))
        speeds = {"tokensPerSecond": tokens / mine, "peerTokensPerSecond": tokens / min(others)}
        times = {"ms": 1000 * mine, "peerMs": 1000 * min(others), "ratio": min(others) / mine}
        self.note(name, {key: round(value, 3) for key, value in (speeds | times).items()})


def on_an_adapter(report, model, device, folder, steps=64):
    import torch

    from benchmarks.model_peer import Peer

    peer = Peer(folder, torch.bfloat16)
    shape, ours = peer.shape, Ours(model, peer.shape.vocabulary)
    report.note("peer", f"torch {torch.__version__} on {peer.device}")
    room = shape.context - steps - 1
    for name, count, length in (("short", 1, SHORT), ("long", 1, LONG), ("batch", BATCH, SHORT)):
        prompts = ours.prompts(count, min(length, room))
        decodings = ours.decoding(prompts, steps), *peer.decodings(prompts, steps)
        report.race(f"decoding-{name}", count * steps, *decodings)
        if name == "short":
            sampled = ours.decoding(prompts, steps, **SAMPLED)
            report.race("sampled-beside-greedy", steps, sampled, decodings[0])
    del peer, decodings
    (prompt,) = ours.prompts(1, min(PROMPT, room))
    exact = Peer(folder, torch.float32).reading(prompt)
    report.race("prompt-beside-fp32", len(prompt), ours.reading(len(prompt)), lambda: exact()[0])

    device.trim()
    ours.decoding([prompt], 8, **SAMPLED)
    most = max(device.memory().peak, device.memory().held)
    file = sum(path.stat().st_size for path in folder.glob("*.safetensors"))
    cache = 8 * len(shape.layers) * shape.groups * shape.head_size * ours.engine.cache_tokens
    sizes = {"fileBytes": file, "cacheBytes": cache, "peakBytes": most}
    report.note("memory", sizes | {"ratio": round((most - cache) / file, 3)})
    first = model.generate(prompt, max_tokens=1).tokens
    report.note("sameFirstTokenAsFp32", list(first) == exact()[1])


def on_the_cpu(report, model, folder, steps=32):
    """transformers is driven by a bare loop over its cache, which is quicker than `generate`."""
    import torch
    import transformers

    peer = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    threads = torch.get_num_threads()
    report.note("peer", f"transformers {transformers.__version__}, on {threads} threads")
    ours = Ours(model, peer.config.vocab_size)
    (prompt,) = ours.prompts(1, SHORT)

    @torch.inference_mode()
    def decoding():
        output = peer(torch.tensor([prompt]), logits_to_keep=1)
        started = time.perf_counter()
        for _ in range(steps):
            output = peer(output.logits.argmax(-1), past_key_values=output.past_key_values)
        return time.perf_counter() - started

    report.race("decoding", steps, ours.decoding([prompt], steps), decoding)
    length = min(PROMPT, peer.config.max_position_embeddings)
    made = model.generate(prompt, max_tokens=length - SHORT, logit_bias={2: -100}, **SAMPLED)
    tokens = torch.tensor([[*prompt, *made.tokens]])

    def timed(work):
        started = time.perf_counter()
        work()
        return time.perf_counter() - started

    scoring = torch.inference_mode()(lambda: peer(tokens, use_cache=False))
    report.note("replayed", str(model.replay(made) or "the same"))
    report.race("replay", length, lambda: timed(lambda: model.replay(made)), lambda: timed(scoring))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--shape", choices=SHAPES)
    given = parser.parse_args()
    given.folder.mkdir(parents=True, exist_ok=True)
    report, device = Report(given.folder / "model-speed.json"), quickest(given.device)
    shape = given.shape or ("llama-1b" if device.adapter else "smollm2")
    with tempfile.TemporaryDirectory() as scratch:
        folder = write_model(scratch, shape)
        model = sb.Model(folder, device=device, numerics=2)
        report.note("samebits", f"{shape} on {device.name}, in {device.arithmetic}")
        if device.adapter:
            on_an_adapter(report, model, device, folder)
        else:
            on_the_cpu(report, model, folder)


if __name__ == "__main__":
    main()
