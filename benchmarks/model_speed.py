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
from contextlib import chdir
from pathlib import Path

import numpy as np
import torch
import transformers
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

import samebits as sb
from benchmarks.model_profile import profile
from benchmarks.seeded_model import SHAPES, prompt_of, write_model
from samebits.evidence.keys import public_line
from samebits.model.config import Architecture
from samebits.model.receipt import write_receipt
from samebits.model.weights import tensor_shapes

LONG_PROMPT, SHORT_PROMPT, NEW_TOKENS, REPEATS = 1024, 32, 64, 3


def seconds(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def median_seconds(work):
    return statistics.median(seconds(work) for _ in range(REPEATS))


def measure(generate, prompts):
    """`generate(prompt, count)` gives greedy tokens. It reads each back, so it awaits the GPU."""
    figures = {}
    for name, prompt in prompts.items():
        started = time.perf_counter()
        count = len(generate(prompt, NEW_TOKENS))
        figures[f"{name}FirstCallMs"] = 1000 * (time.perf_counter() - started)
        first = median_seconds(lambda p=prompt: generate(p, 1))
        whole = median_seconds(lambda p=prompt: generate(p, NEW_TOKENS))
        figures[f"{name}PromptMs"] = 1000 * first
        figures[f"{name}TokensPerSecond"] = (count - 1) / (whole - first)
    return figures


def peer_generator(folder, attention):
    """A bare loop over the key-value cache, which is quicker than `generate`."""
    torch.backends.cuda.matmul.allow_tf32 = False
    model = transformers.AutoModelForCausalLM.from_pretrained(
        folder, dtype=torch.float32, attn_implementation=attention
    ).to("cuda" if torch.cuda.is_available() else "cpu")

    @torch.inference_mode()
    def generate(prompt, count):
        tokens, cache = [], None
        while len(tokens) < count:
            given = torch.tensor([tokens[-1:] or prompt], device=model.device)
            output = model(given, past_key_values=cache, use_cache=True, logits_to_keep=1)
            tokens.append(int(output.logits[0, -1].argmax()))
            cache = output.past_key_values
        return tokens

    return generate


def memory(device, shape, tokens):
    """`held` is all that the pool has taken from the driver, idle blocks included."""
    weights = 4 * sum(math.prod(size) for _, size in tensor_shapes(shape))
    cache = 4 * 2 * shape.layers * tokens * shape.groups * shape.head_size
    used = device.memory()
    most = max(used.peak, used.held)
    figures = {"weightBytes": weights, "cacheBytes": cache, "peakBytes": most}
    return figures | {"weightsBesideTheCache": (most - cache) / weights}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--shape", choices=SHAPES, default="smollm2")
    parser.add_argument("--profile", action="store_true", help="also time each kernel")
    given = parser.parse_args()
    out, device = given.folder.absolute(), sb.device(given.device)
    key = Ed25519PrivateKey.generate()
    out.mkdir(parents=True, exist_ok=True)
    (out / "key.pub").write_bytes(public_line(key.public_key()))

    def receipt(model, prompt):
        made = model.generate(prompt, max_tokens=32, temperature=0.8, top_p=0.95, seed=7)
        write_receipt(out / f"{model.name}.receipt.json", made, key)

    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        folder = write_model(f"seeded-{given.shape}", given.shape)
        shape = Architecture.from_config(json.loads((folder / "config.json").read_bytes()), "")
        longest = min(LONG_PROMPT, shape.context - NEW_TOKENS)
        prompts = {
            "long": prompt_of(longest, shape.vocabulary),
            "short": prompt_of(SHORT_PROMPT, shape.vocabulary),
        }
        model = sb.Model(folder, device=device)
        ours = measure(
            lambda prompt, count: model.generate(prompt, max_tokens=count).tokens, prompts
        )
        report = {
            "device": device.name,
            "arithmetic": device.arithmetic,
            "promptTokens": {name: len(prompt) for name, prompt in prompts.items()},
            "samebits": ours,
            "memory": device.adapter and memory(device, shape, longest + NEW_TOKENS),
        }
        print(json.dumps(report), flush=True)

        timed = model.generate(prompts["long"], max_tokens=NEW_TOKENS)
        report["replayed"] = str(model.replay(timed) or "the same")
        receipt(model, prompts["long"])
        receipt(sb.Model(write_model("seeded-small"), device=device), prompt_of(100, 331))
        if given.profile:
            profile(model, prompts["long"])

        peers = {}
        for attention in ("sdpa", "eager"):
            generate = peer_generator(folder, attention)
            peers[attention] = measure(generate, prompts)
        same = np.equal(timed.tokens, generate(prompts["long"], len(timed.tokens)))

    # Each ratio is to whichever attention of the peer's was quicker.
    ratios = {}
    for name in prompts:
        speed, latency = f"{name}TokensPerSecond", f"{name}PromptMs"
        ratios[speed] = ours[speed] / max(peer[speed] for peer in peers.values())
        ratios[latency] = ours[latency] / min(peer[latency] for peer in peers.values())
    report |= {
        "peer": f"transformers {transformers.__version__}, torch {torch.__version__}",
        "peerDevice": torch.cuda.get_device_name() if torch.cuda.is_available() else "cpu",
        "transformers": peers,
        "tokensEqualToThePeers": f"{same.sum()} of {same.size}",
        "ratios": ratios,
    }
    text = json.dumps(report, indent=2)
    (out / "model-speed.json").write_text(f"{text}\n")
    print(text)


if __name__ == "__main__":
    main()
