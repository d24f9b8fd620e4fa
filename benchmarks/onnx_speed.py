"""Times ONNX models beside their peers, and measures their peak memory.

    python -m benchmarks.onnx_speed [bert] [vit] [resnet] [minilm] [--device NAME] [--profile]

The first three have seeded weights and need no network. Their peer is torch, in eager mode and
fp32 with no TF32, on the GPU if it has one. MiniLM is downloaded, and its peer is ONNX Runtime on
the CPU. Inputs and outputs stay on the device for both sides.
"""

import argparse
import contextlib
import json
import math
import multiprocessing
import re
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

import samebits as sb
from benchmarks.model_profile import profile_pass
from samebits.onnx import InferenceSession
from samebits.onnx.files import ModelFiles

MINILM = "Xenova/all-MiniLM-L6-v2:onnx/model.onnx"
BATCHES = {"bert": 32, "vit": 32, "resnet": 32, "minilm": 8}
TOKENS, ROUNDS = 128, 9


def feed_of(name, batch):
    rng = np.random.default_rng(0)
    if name in ("vit", "resnet"):
        return {"pixel_values": rng.standard_normal((batch, 3, 224, 224), np.float32)}
    ids = rng.integers(1000, 30000, (batch, TOKENS))
    mask = np.ones_like(ids)
    mask[:, -5:] = 0
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}


def torch_peer(name, feed, folder):
    """The model's file, the peer's name, and a call that runs the peer to its end."""
    import torch
    import transformers as hf

    from benchmarks.onnx_models import First, export

    torch.manual_seed(0)
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    kind, config = {
        "bert": (hf.BertModel, hf.BertConfig()),
        "vit": (hf.ViTForImageClassification, hf.ViTConfig(num_labels=1000)),
        "resnet": (hf.ResNetForImageClassification, hf.ResNetConfig(num_labels=1000)),
    }[name]
    module = First(kind(config))
    path = export(module, feed, Path(folder, f"{name}.onnx"))
    where = "cuda" if torch.cuda.is_available() else "cpu"
    module, inputs = module.to(where), [torch.from_numpy(x).to(where) for x in feed.values()]

    @torch.inference_mode()
    def run():
        y = module(*inputs)
        if where == "cuda":
            torch.cuda.synchronize()
        return y

    return path, f"torch {torch.__version__} on {where}", run


def runtime_peer(feed):
    import onnxruntime

    from samebits.cpu import threads

    path, options = ModelFiles.locate(MINILM).path, onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads.count()
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    title = f"ONNX Runtime {onnxruntime.__version__} on {threads.count()} threads"
    return path, title, lambda: session.run(None, feed)[0]


def milliseconds(**runs):
    """The least that each takes, from the call until it is done. They take turns."""
    least = dict.fromkeys(runs, math.inf)
    for _ in range(ROUNDS):
        for name, run in runs.items():
            run()
            started = time.perf_counter()
            run()
            least[name] = min(least[name], time.perf_counter() - started)
    return {name: round(1000 * seconds, 2) for name, seconds in least.items()}


def _resident(field):
    status = Path("/proc/self/status").read_text(encoding="utf-8")
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", status)[1])


def host_peak(path, feed):
    """In a fresh process: the most that it grows, once the parser and the compiler are loaded."""
    import onnx  # noqa: F401

    sb.matmul(*[sb.ones((64, 64), device="cpu")] * 2, order="blocked")
    before = _resident("VmRSS")
    session = InferenceSession(path, device="cpu")
    for _ in range(2):
        session.run(None, feed)
    return _resident("VmHWM") - before


def memory(session, path, feed):
    """The activations are those of the fused graph, with its inputs."""
    weights = sum(w.array.size * w.array.dtype.itemsize for w in session._model.weights)
    live = session._prepare.widest + sum(x.nbytes for x in feed.values())
    if session.device.adapter:
        used = session.device.memory()
        peak = max(used.peak, used.held)
    else:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            peak = pool.submit(host_peak, path, feed).result()
    sizes = {"weightMB": weights, "activationMB": live, "peakMB": peak}
    return {name: round(size / 1e6) for name, size in sizes.items()} | {
        "peakRatio": round(peak / (weights + live), 2)
    }


def measure(name, device, batch=None, profile=False, quiet=contextlib.nullcontext):
    """Whatever is timed runs inside `quiet()`."""
    feed = feed_of(name, batch or BATCHES[name])
    with tempfile.TemporaryDirectory() as folder:
        path, title, peer = (
            runtime_peer(feed) if name == "minilm" else torch_peer(name, feed, folder)
        )
        session = InferenceSession(path, device=device)
        placed = {key: sb.asarray(x, device=session.device) for key, x in feed.items()}

        def ours():
            outputs = session.run_on_device(None, placed)
            session.device.synchronize()
            return outputs[0]

        y, wanted = np.asarray(ours()), peer()
        wanted = wanted if isinstance(wanted, np.ndarray) else wanted.cpu().numpy()
        with quiet():
            times = milliseconds(ms=ours, peerMs=peer)
        figures = {"model": name, "batch": len(y), "device": session.device.name, "peer": title}
        figures |= times | {"speedRatio": round(times["peerMs"] / times["ms"], 2)}
        figures["distance"] = float(f"{abs(y - wanted).max() / abs(wanted).max():.2g}")
        if session.device.adapter:
            first = {key: x[:1] for key, x in feed.items()}
            alone = InferenceSession(path, device="cpu").run(None, first)[0]
            figures["firstHasTheCpusBits"] = alone.tobytes() == y[:1].tobytes()
        print(json.dumps(figures | memory(session, path, feed)), flush=True)
    if profile:
        timed = session.device.stopwatch(lambda: session.run_on_device(None, placed))
        with quiet():
            profile_pass(name, timed)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", nargs="*", metavar="MODEL", help=", ".join(BATCHES))
    parser.add_argument("--device", default="auto", help="MiniLM is always on cpu")
    parser.add_argument("--batch", type=int)
    parser.add_argument("--profile", action="store_true", help="also time each kernel of a GPU")
    given = parser.parse_args()
    if unknown := set(given.models) - BATCHES.keys():
        parser.error(f"there is no model {min(unknown)}")
    for name in given.models or BATCHES:
        on_cpu = name == "minilm"
        # A process for each, so that a device's peak is that model's own.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            device = "cpu" if on_cpu else given.device
            pool.submit(measure, name, device, given.batch, given.profile and not on_cpu).result()


if __name__ == "__main__":
    main()
