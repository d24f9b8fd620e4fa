"""Times `sb.record`, and then `samebits run`, on an encoder of MiniLM's shape with seeded weights.

python benchmarks/record.py
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from resource import RUSAGE_CHILDREN, RUSAGE_SELF, getrusage

import numpy as np

import samebits as sb

TOKENS, WIDTH, HEADS, LAYERS = 7, 384, 12, 6
SHAPES = dict.fromkeys("qkvo", (WIDTH, WIDTH))
SHAPES |= {"up": (4 * WIDTH, WIDTH), "down": (WIDTH, 4 * WIDTH), "gain": (WIDTH,), "bias": (WIDTH,)}


def encoder(x, layers):
    for w in layers:
        heads = (sb.nn.linear(x, w[name]).reshape(TOKENS, HEADS, -1) for name in "qkv")
        q, k, v = (sb.permute_dims(each, (1, 0, 2)) for each in heads)
        scores = sb.matmul(q, sb.matrix_transpose(k), order="blocked") * (WIDTH // HEADS) ** -0.5
        mixed = sb.permute_dims(sb.matmul(sb.nn.softmax(scores), v, order="blocked"), (1, 0, 2))
        x = x + sb.nn.linear(mixed.reshape(TOKENS, WIDTH), w["o"])
        x = sb.nn.layer_norm(x, w["gain"], w["bias"])
        x = x + sb.nn.linear(sb.nn.gelu(sb.nn.linear(x, w["up"])), w["down"])
        x = sb.nn.layer_norm(x, w["gain"], w["bias"])
    return x


def timed(name, work):
    def clocks():
        used = (getrusage(who) for who in (RUSAGE_SELF, RUSAGE_CHILDREN))
        return np.array([time.perf_counter(), sum(u.ru_utime + u.ru_stime for u in used)])

    start, result = clocks(), work()
    wall, cpu = clocks() - start
    print(f"{name:<18}{wall:6.1f} s{cpu:8.1f} s of CPU", flush=True)
    return result


if __name__ == "__main__":
    draw = np.random.default_rng(0).standard_normal
    layers = [{n: draw(s, np.float32) / 20 for n, s in SHAPES.items()} for _ in range(LAYERS)]
    inputs = {"x": draw((TOKENS, WIDTH), np.float32), "layers": layers}
    with tempfile.TemporaryDirectory() as folder:
        suite = timed("record", lambda: sb.record(Path(folder, "encoder"), encoder, inputs=inputs))
        run = [sys.executable, "-m", "samebits", "run", suite, "--adapter", "lavapipe"]
        options = {"cwd": folder, "check": True, "capture_output": True}
        timed("run, on lavapipe", lambda: subprocess.run([*run, "--no-browser"], **options))
