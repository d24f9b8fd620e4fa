"""Six small models, as their authors wrote them, and an ordinary loop that trains them.

As a script it prints a digest for each: `python -m tests.torch.models DEVICE NAME...`.
"""

import sys

import torch
from torch import nn

import samebits.torch as sbt

VOCABULARY, TOKENS, BATCH, STEPS = 50, 8, 4, 4
_SMALL = {
    "hidden_size": 16,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "intermediate_size": 32,
}


class Perceptron(nn.Sequential):
    def __init__(self):
        super().__init__(
            nn.Flatten(), nn.Linear(3 * 16 * 16, 32), nn.ReLU(), nn.Dropout(0.1), nn.Linear(32, 5)
        )

    def loss(self, pixel_values, labels):
        return nn.functional.cross_entropy(self(pixel_values), labels)


def build(name):
    if name == "mlp":
        return Perceptron()
    import transformers as t

    words = {"vocab_size": VOCABULARY, "max_position_embeddings": TOKENS}
    ends = {"bos_token_id": 0, "eos_token_id": 0}
    if name == "gpt2":
        return t.GPT2LMHeadModel(t.GPT2Config(n_embd=16, n_layer=2, n_head=2, **words, **ends))
    if name == "bert":
        return t.BertForMaskedLM(t.BertConfig(**_SMALL, **words))
    if name == "llama":
        return t.LlamaForCausalLM(t.LlamaConfig(num_key_value_heads=1, **_SMALL, **words))
    if name == "vit":
        config = t.ViTConfig(image_size=16, patch_size=4, num_labels=5, **_SMALL)
        return t.ViTForImageClassification(config)
    stages = {"hidden_sizes": [8, 16], "depths": [1, 1], "layer_type": "basic"}
    return t.ResNetForImageClassification(t.ResNetConfig(embedding_size=8, num_labels=5, **stages))


NAMES = ("mlp", "resnet", "gpt2", "bert", "llama", "vit")
OPTIMIZERS = {
    "sgd": lambda weights: torch.optim.SGD(weights, lr=0.05, momentum=0.9, weight_decay=1e-4),
    "adamw": lambda weights: torch.optim.AdamW(weights, lr=3e-3),
}


def batch(name, step):
    """From integers, which torch draws alike everywhere."""
    generator = torch.Generator().manual_seed(step % 2)
    if name in ("gpt2", "bert", "llama"):
        ids = torch.randint(VOCABULARY, (BATCH, TOKENS), generator=generator)
        return {"input_ids": ids, "labels": ids}
    pixels = torch.randint(-128, 128, (BATCH, 3, 16, 16), generator=generator) / 64
    return {"pixel_values": pixels, "labels": torch.randint(5, (BATCH,), generator=generator)}


class Run:
    def __init__(self, name, optimizer, device="samebits"):
        torch.manual_seed(0)
        with torch.device(device):
            self.model = build(name).train()
        self.name, self.device = name, device
        self.optimizer = OPTIMIZERS[optimizer](self.model.parameters())
        self.schedule = torch.optim.lr_scheduler.LinearLR(self.optimizer, 0.5, total_iters=20)

    def step(self):
        given = batch(self.name, self.schedule.last_epoch)
        given = {key: x.to(self.device) for key, x in given.items()}
        loss = self.model.loss(**given) if self.name == "mlp" else self.model(**given).loss
        loss.backward()
        nn.utils.clip_grad_norm_(self.model.parameters(), 1.0)
        self.optimizer.step()
        self.optimizer.zero_grad()
        self.schedule.step()
        return loss.item()

    def train(self, steps):
        return [self.step() for _ in range(steps)]


def trained(name, device="samebits"):
    """The digest after `STEPS` steps of, for example, "gpt2-adamw"."""
    run = Run(*name.split("-"), device)
    run.train(STEPS)
    return sbt.digest(run.model)


if __name__ == "__main__":
    for name in sys.argv[2:]:
        print(name, trained(name, sys.argv[1]), flush=True)
