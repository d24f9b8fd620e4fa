"""What a log adds to a training step between checkpoints, and what a checkpoint takes.

    python benchmarks/log.py [gpt2 | small] [DEVICE]

`gpt2` is GPT-2 small with AdamW on 8×512 tokens, and `small` has 10M parameters and 4×128 tokens.
Each time is the least of several. `log.step` is also timed alone, with the device idle before and
after it, so that none of its work is hidden behind the step's.
"""

import sys
import tempfile
import time
from pathlib import Path

import torch
from transformers import GPT2Config, GPT2LMHeadModel

import samebits.torch as sbt

SMALL = {"vocab_size": 8192, "n_positions": 128, "n_embd": 320, "n_layer": 6, "n_head": 5}
MODELS = {"gpt2": ({}, (8, 512)), "small": (SMALL, (4, 128))}
STEPS, REPEATS = 4, 3


def seconds(work, *arguments):
    torch.samebits.synchronize()
    started = time.perf_counter()
    work(*arguments)
    torch.samebits.synchronize()
    return time.perf_counter() - started


def main(name="gpt2", device="auto"):
    device, (sizes, shape) = sbt.use(device), MODELS[name]
    config = GPT2Config(**sizes, bos_token_id=0, eos_token_id=0)
    torch.manual_seed(0)
    with torch.device("samebits"):
        model = GPT2LMHeadModel(config).train()
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4, foreach=True)

    def train(end=lambda loss: None):
        for _ in range(STEPS):
            ids = torch.randint(config.vocab_size, shape).to("samebits")
            loss = model(input_ids=ids, labels=ids).loss
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            end(loss)

    def step_time(*arguments):
        return min(seconds(train, *arguments) for _ in range(REPEATS)) / STEPS

    train()
    plain, alone = step_time(), []
    print(f"{name} on {device.name}: a step takes {plain * 1e3:.1f} ms with no log", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        with sbt.Log(Path(folder, "run"), model, optimizer, checkpoint_every=1000) as log:
            for _ in range(2):
                train(lambda loss: alone.append(seconds(log.step, loss)))
            print(
                f"log.step alone: {min(alone) * 1e3:.1f} ms, {min(alone) / plain:.1%}", flush=True
            )
            logged = step_time(log.step)
            print(f"with a log: {logged * 1e3:.1f} ms, {logged / plain - 1:+.1%}", flush=True)
            saving = seconds(log.checkpoint)
        size = max(path.stat().st_size for path in Path(folder).rglob("*.safetensors"))
        print(f"a checkpoint of {size / 1e6:,.0f} MB takes {saving:.1f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
