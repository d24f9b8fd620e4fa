"""Times one embedding from a cold start, as whole commands, beside ONNX Runtime's.

python benchmarks/onnx_receipts.py [MODEL]

The model is already in the Hugging Face cache, and the drivers' shader caches are empty.
"""

import compileall
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from huggingface_hub import constants

import samebits
from samebits.onnx.files import ModelFiles
from samebits.resources import ROOT

MODEL = "Xenova/all-MiniLM-L6-v2:onnx/model.onnx"
INPUTS = ROOT / "examples/onnx/sentence.npz"
PEER = (
    "import sys, numpy, onnxruntime; "
    "onnxruntime.InferenceSession(sys.argv[1]).run(None, dict(numpy.load(sys.argv[2])))"
)


def measure(arguments: list[object], folder: str) -> tuple[float, float, str]:
    """Wall and CPU seconds, and the last line that it printed."""

    def clocks() -> tuple[float, float]:
        return time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    with tempfile.TemporaryDirectory() as cache:
        homes = {"XDG_CACHE_HOME": cache, "XDG_CONFIG_HOME": folder, "HF_HOME": constants.HF_HOME}
        command, start = [sys.executable, *map(str, arguments)], clocks()
        done = subprocess.run(
            command, cwd=folder, env=os.environ | homes, capture_output=True, text=True
        )
        wall, cpu = (end - begun for end, begun in zip(clocks(), start, strict=True))
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    return wall, cpu, done.stdout.strip().rpartition("\n")[2]


def main(model: str = MODEL) -> None:
    path = ModelFiles.locate(model).path
    compileall.compile_dir(Path(samebits.__file__).parent, quiet=1)  # As an installation does.
    ours, verify = ["-m", "samebits"], ["verify", "r.json", "--key", "samebits/key.pub"]
    commands: dict[str, list[object]] = {
        "ONNX Runtime": ["-c", PEER, path, INPUTS],
        "infer --receipt": [*ours, "infer", model, "--inputs", INPUTS, "--receipt", "r.json"],
        "verify": [*ours, *verify],
        "verify --replay": [*ours, *verify, "--replay"],
        "run, on lavapipe": [*ours, "run", "suite.yaml", "--adapter", "lavapipe", "--no-browser"],
    }
    print(f"{len(os.sched_getaffinity(0))} cores, load {os.getloadavg()[0]:.1f}")
    with tempfile.TemporaryDirectory() as folder:
        suite = f"cases: [{{name: embedding, model: '{model}', inputs: '{INPUTS}'}}]"
        Path(folder, "suite.yaml").write_text(suite, encoding="utf-8")
        for name, arguments in commands.items():
            wall, cpu, last = measure(arguments, folder)
            print(f"{name:<18}{wall:6.1f} s{cpu:8.1f} s of CPU", flush=True)
        print(f"the bundle has {Path(folder, last).stat().st_size:,} bytes")


if __name__ == "__main__":
    main(*sys.argv[1:])
