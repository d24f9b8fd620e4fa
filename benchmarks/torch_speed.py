"""Times a training step on the PyTorch device, beside torch's eager float32 with TF32 off.

    python -m benchmarks.torch_speed gpt2|resnet18|small [--device NAME] [--warm N] [--steps N]

The peer is CUDA, or torch's CPU if the device is `cpu`. Each side has a process of its own. A step
takes a batch from the host, and reads its loss back.
"""

import argparse
import json
import resource
import statistics
import subprocess
import sys
import time
from contextlib import nullcontext

import torch
import transformers


def gpt2(batch=8, tokens=512, **sizes):
    config = transformers.GPT2Config(**sizes)
    model = transformers.GPT2LMHeadModel(config)
    ids = torch.randint(config.vocab_size, (batch, tokens), device="cpu")
    return model, torch.optim.AdamW(model.parameters(), 1e-4), {"input_ids": ids, "labels": ids}


def small():
    """A transformer of 10.6 million parameters."""
    ends = {"bos_token_id": 0, "eos_token_id": 0}
    return gpt2(4, 256, n_embd=384, n_layer=5, n_head=6, n_positions=256, vocab_size=4096, **ends)


def resnet18():
    stages = {"hidden_sizes": [64, 128, 256, 512], "depths": [2] * 4, "layer_type": "basic"}
    config = transformers.ResNetConfig(num_labels=1000, **stages)
    model = transformers.ResNetForImageClassification(config)
    batch = {
        "pixel_values": torch.rand(64, 3, 224, 224, device="cpu"),
        "labels": torch.randint(1000, (64,), device="cpu"),
    }
    return model, torch.optim.SGD(model.parameters(), 0.01, momentum=0.9), batch


WORKLOADS = {function.__name__: function for function in (gpt2, resnet18, small)}


def stepper(workload, where):
    torch.manual_seed(0)
    with torch.device(where):
        model, optimizer, batch = WORKLOADS[workload]()

    def step():
        loss = model(**{name: x.to(where) for name, x in batch.items()}).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return loss.item()

    return step


def resident():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def measure(workload, name, ours, warm, steps, quiet=nullcontext):
    """One side. On a CPU, memory is what the process gains after its imports."""
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = False
    where, device = "cpu" if name == "cpu" else "cuda", None
    if ours:
        import samebits.torch as sbt

        where, device = "samebits", sbt.use(name)
    with torch.device("meta"):
        WORKLOADS[workload]()
    before, began = resident(), time.perf_counter()
    step = stepper(workload, where)
    losses = [step() for _ in range(3)]
    first = time.perf_counter() - began
    losses += [step() for _ in range(warm - 3)]
    times = []
    with quiet():
        for _ in range(steps):
            began = time.perf_counter()
            losses.append(step())
            times.append(time.perf_counter() - began)
    if name == "cpu":
        peak = resident() - before
    else:
        peak = device.memory().peak if ours else torch.cuda.max_memory_allocated()
    found = {"seconds": statistics.median(times), "peakBytes": peak, "firstThreeSeconds": first}
    return found | {"device": device.name if ours else where, "loss": losses[-1]}, step


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("workload", choices=WORKLOADS)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--warm", type=int, default=100, help="steps before those that are timed")
    parser.add_argument("--steps", type=int, default=10)
    parser.add_argument("--side", choices=("samebits", "torch"), help="run only this one")
    given = parser.parse_args()
    if given.side:
        ours = given.side == "samebits"
        print(json.dumps(measure(given.workload, given.device, ours, given.warm, given.steps)[0]))
        return
    command = [sys.executable, "-m", "benchmarks.torch_speed", *sys.argv[1:], "--side"]
    ours, peer = (json.loads(subprocess.check_output([*command, x])) for x in ("samebits", "torch"))
    ratios = {
        "speed": peer["seconds"] / ours["seconds"],
        "memory": ours["peakBytes"] / peer["peakBytes"],
    }
    print(json.dumps({"samebits": ours, "torch": peer, **ratios}, indent=2))


if __name__ == "__main__":
    main()
