"""What a log adds to a training step between checkpoints, and what a checkpoint takes.

    python benchmarks/log.py [gpt2 | small] [DEVICE]

`gpt2` is GPT-2 small with AdamW on 8×512 tokens, and `small` has 10M parameters and 4×128 tokens.
"""

import sys
import tempfile
import time
from contextlib import nullcontext
from pathlib import Path

import torch
from transformers import GPT2Config, GPT2LMHeadModel

import samebits.torch as sbt

SMALL = {"vocab_size": 8192, "n_positions": 128, "n_embd": 320, "n_layer": 6, "n_head": 5}
MODELS = {"gpt2": ({}, (8, 512)), "small": (SMALL, (4, 128))}


def main(name="gpt2", device="auto", steps=8, alone=nullcontext):
    device, (sizes, shape) = sbt.use(device), MODELS[name]
    config = GPT2Config(**sizes, bos_token_id=0, eos_token_id=0)
    torch.manual_seed(0)
    with torch.device("samebits"):
        model = GPT2LMHeadModel(config).train()
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4, foreach=True)

    def train(count, log=None):
        started = time.perf_counter()
        for _ in range(count):
            ids = torch.randint(config.vocab_size, shape).to("samebits")
            loss = model(input_ids=ids, labels=ids).loss
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            if log:
                log.step(loss=loss)
        assert log is None or log.digest
        loss.item()
        return (time.perf_counter() - started) / count

    train(5)
    with alone():
        plain = min(train(steps) for _ in range(2))
    print(f"{name} on {device.name}: a step takes {plain * 1e3:.1f} ms with no log", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        with sbt.Log(Path(folder, "run"), model, optimizer, checkpoint_every=1000) as log:
            train(3, log)
            with alone():
                logged = min(train(steps, log) for _ in range(2))
            print(f"and {logged * 1e3:.1f} ms with one: {logged / plain - 1:+.1%}", flush=True)
            started = time.perf_counter()
        size = max(path.stat().st_size for path in Path(folder).rglob("*.safetensors"))
        print(f"a checkpoint of {size / 1e6:,.0f} MB takes {time.perf_counter() - started:.1f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
