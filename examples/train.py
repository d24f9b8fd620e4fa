"""Trains a small transformer to sort digits, and writes a log that anyone can replay.

python examples/train.py [FOLDER] [STEPS]
"""

import random
import sys

import torch
from torch import nn

import samebits.torch as sbt

FOLDER = sys.argv[1] if len(sys.argv) > 1 else "run"
STEPS = int(sys.argv[2]) if len(sys.argv) > 2 else 1000
BATCH, DIGITS, WIDTH = 32, 16, 48


class Sorter(nn.Module):
    def __init__(self):
        super().__init__()
        self.digits = nn.Embedding(10, WIDTH)
        self.places = nn.Parameter(torch.randn(DIGITS, WIDTH))
        self.layers = nn.Sequential(*[self.layer() for _ in range(2)], nn.LayerNorm(WIDTH))
        self.head = nn.Linear(WIDTH, 10)

    def layer(self):
        options = {"dropout": 0.05, "activation": "gelu", "batch_first": True, "norm_first": True}
        return nn.TransformerEncoderLayer(WIDTH, 4, 2 * WIDTH, **options)

    def forward(self, x):
        return self.head(self.layers(self.digits(x) + self.places))


def batch(step):
    rng = random.Random(step)
    rows = [[rng.randrange(10) for _ in range(DIGITS)] for _ in range(BATCH)]
    return torch.tensor(rows, dtype=torch.uint8).to("samebits").long()


torch.manual_seed(0)
with torch.device("samebits"):
    model = Sorter()
optimizer = torch.optim.AdamW(model.parameters(), lr=3e-3, foreach=True)
schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, 0.05, total_iters=1000)

with sbt.Log(FOLDER, model, optimizer, checkpoint_every=250, also=[schedule], resume=True) as log:
    for step in range(log.steps + 1, STEPS + 1):
        x = batch(step)
        loss = nn.functional.cross_entropy(model(x).flatten(0, 1), x.sort().values.flatten())
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0, foreach=True)
        optimizer.step()
        schedule.step()
        log.step(loss=loss)
        if step % 100 == 0:
            print(f"step {step}: loss {loss.item():.4f}")

x = batch(0)[:1]
print(x[0].tolist(), "->", model.eval()(x)[0].argmax(-1).tolist())
print("final digest", log.digest)
