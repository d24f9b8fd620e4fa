"""Times a seeded model of SmolLM2-135M's shape beside transformers, in eager mode and fp32.

    python -m benchmarks.model_speed FOLDER [--device NAME] [--shape small|smollm2] [--profile]

It needs torch and transformers, and no network. FOLDER gets model-speed.json, a receipt for each
shape of seeded model, and the public half of the throwaway key that signed them.
"""

import argparse
import json
import math
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

import samebits as sb
from benchmarks.model_profile import profile
from benchmarks.seeded_model import SHAPES, prompt_of, write_model
from samebits.evidence.signing.keys import public_line
from samebits.model.config import Architecture
from samebits.model.receipt import write_receipt
from samebits.model.weights import tensor_shapes

LONG_PROMPT, SHORT_PROMPT, NEW_TOKENS, REPEATS = 1024, 32, 33, 3


def timed(generate, prompt, count):
    """The median seconds, and the tokens. Each token is read back, so the GPU is waited for."""
    seconds = []
    for _ in range(REPEATS):
        started = time.perf_counter()
        tokens = generate(prompt, count)
        seconds.append(time.perf_counter() - started)
    return statistics.median(seconds), tokens


def measure(generate, prompts):
    """`generate(prompt, count)` gives greedy tokens. A prompt's time runs to its first token."""
    figures = {}
    for name, prompt in prompts.items():
        generate(prompt, 3)
        whole, tokens = timed(generate, prompt, NEW_TOKENS)
        first, _ = timed(generate, prompt, 1)
        figures[f"{name}PromptMs"] = round(1000 * first, 2)
        figures[f"{name}TokensPerSecond"] = round((len(tokens) - 1) / (whole - first), 2)
        figures[f"{name}Tokens"] = " ".join(map(str, tokens))
    return figures


class Peer:
    """transformers, driven by a bare loop over its cache, which is quicker than its `generate`."""

    def __init__(self, folder):
        import torch
        import transformers

        torch.backends.cuda.matmul.allow_tf32 = False
        cuda = torch.cuda.is_available()
        self.torch = torch
        self.model = transformers.LlamaForCausalLM.from_pretrained(folder, dtype=torch.float32)
        self.model.to("cuda" if cuda else "cpu")
        self.name = f"transformers {transformers.__version__}, torch {torch.__version__}, on "
        self.name += torch.cuda.get_device_name() if cuda else "the CPU"

    def generate(self, prompt, count):
        tokens, cache = [], None
        with self.torch.inference_mode():
            while len(tokens) < count:
                given = self.torch.tensor([tokens[-1:] or prompt], device=self.model.device)
                output = self.model(given, past_key_values=cache, use_cache=True, logits_to_keep=1)
                tokens.append(int(output.logits[0, -1].argmax()))
                cache = output.past_key_values
        return tokens


def memory(device, shape, tokens):
    """`held` is all that the pool has taken from the driver, idle blocks included."""
    weights = 4 * sum(math.prod(size) for _, size in tensor_shapes(shape))
    cache = 4 * 2 * shape.layers * tokens * shape.groups * shape.head_size
    used = device.memory()
    most = max(used.peak, used.held)
    figures = {"weightBytes": weights, "cacheBytes": cache, "peakBytes": most}
    return figures | {"weightsBesideTheCache": round((most - cache) / weights, 3)}


def ratios(ours, peers, prompts):
    """Each is to whichever attention of the peer's was quicker."""
    for name in prompts:
        speed, latency, tokens = f"{name}TokensPerSecond", f"{name}PromptMs", f"{name}Tokens"
        yield speed, round(ours[speed] / max(peer[speed] for peer in peers), 2)
        yield latency, round(ours[latency] / min(peer[latency] for peer in peers), 2)
        yield f"{tokens}AreThePeers", all(peer[tokens] == ours[tokens] for peer in peers)


def run(out, device, shape_name, with_profile):
    report, key = {}, Ed25519PrivateKey.generate()
    (out / "key.pub").write_bytes(public_line(key.public_key()))

    def note(name, value):
        """A run that is cut short keeps what it has found."""
        report[name] = value
        (out / "model-speed.json").write_text(f"{json.dumps(report, indent=2)}\n")
        print(name, json.dumps(value), flush=True)
        return value

    def receipt(model, prompt):
        made = model.generate(prompt, max_tokens=32, temperature=0.8, top_p=0.95, seed=7)
        write_receipt(out / f"{model.name}.json", made, key)
        return made

    folder = write_model(f"seeded-{shape_name}", shape_name)
    shape = Architecture.from_config(json.loads((folder / "config.json").read_bytes()), "")
    longest = min(LONG_PROMPT, shape.context - NEW_TOKENS)
    prompts = {"long": longest, "short": SHORT_PROMPT}
    prompts = {name: prompt_of(length, shape.vocabulary) for name, length in prompts.items()}
    # The peer is slow to import, so it loads while the kernels compile. Nothing is timed meanwhile.
    with ThreadPoolExecutor() as pool:
        loading = pool.submit(Peer, folder)
        model = sb.Model(folder, device=device)
        made = receipt(model, prompts["long"])
    peer = loading.result()
    note("device", f"{device.name}, in {device.arithmetic}")
    note("peer", peer.name)
    ours = note("samebits", measure(lambda p, n: model.generate(p, max_tokens=n).tokens, prompts))
    note("memory", device.adapter and memory(device, shape, longest + NEW_TOKENS))
    peers = []
    for attention in ("sdpa", "eager"):
        peer.model.set_attn_implementation(attention)
        peers.append(note(attention, measure(peer.generate, prompts)))
    note("ratios", dict(ratios(ours, peers, prompts)))
    note("replayed", str(model.replay(made) or "the same"))
    receipt(sb.Model(write_model("seeded-small"), device=device), prompt_of(20, 331))
    if with_profile:
        profile(model, device, prompts["long"])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--shape", choices=SHAPES, default="smollm2")
    parser.add_argument("--profile", action="store_true", help="also time each kernel")
    given = parser.parse_args()
    out = given.folder.absolute()
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        run(out, sb.device(given.device), given.shape, given.profile)


if __name__ == "__main__":
    main()
