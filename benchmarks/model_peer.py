"""What a careful user writes in torch: a Llama with a static cache, whose step is a CUDA graph.

Nothing is read back until the last step, and of two ways to attend the quicker is taken.
"""

import json
import time

import torch
from safetensors.torch import load_file
from torch.nn import functional

from samebits.model.v2.families import read_architecture
from samebits.model.v2.tensors import EMBEDDING, FINAL_NORM, HEAD, plain_name, sources


class Peer:
    def __init__(self, folder, dtype):
        torch.backends.cuda.matmul.allow_tf32 = False
        self.device, self.dtype = "cuda" if torch.cuda.is_available() else "cpu", dtype
        self.shape = shape = read_architecture(json.loads((folder / "config.json").read_text()), "")
        stored = {
            plain_name(name): values
            for file in folder.glob("*.safetensors")
            for name, values in load_file(file, device=self.device).items()
        }
        self.weights = {
            role: torch.cat([stored.pop(name) for name in source.parts]).to(dtype)
            for role, source in sources(shape).items()
        }
        frequencies = torch.tensor(shape.layers[0].rope.frequencies, dtype=torch.float64)
        angles = torch.arange(min(shape.context, 8192))[:, None] * frequencies
        self.cos = torch.cat([angles.cos(), angles.cos()], -1).to(self.device, dtype)
        self.sin = torch.cat([-angles.sin(), angles.sin()], -1).to(self.device, dtype)

    def wait(self):
        if self.device == "cuda":
            torch.cuda.synchronize()

    def _cache(self, batch, tokens):
        shape = self.shape
        size = (len(shape.layers), batch, 2 * shape.groups, tokens + -tokens % 16, shape.head_size)
        return torch.zeros(size, dtype=self.dtype, device=self.device)

    def _next(self, cache, tokens, positions, attend):
        shape, w = self.shape, self.weights
        x = w[EMBEDDING][tokens]
        cos, sin = self.cos[positions], self.sin[positions]

        def norm(x, name):
            return functional.rms_norm(x, (shape.width,), w[name], shape.eps)

        for at, layer in enumerate(cache):
            heads = functional.linear(norm(x, f"{at}.attention_norm"), w[f"{at}.qkv"])
            heads = heads.view(*tokens.shape, -1, shape.head_size).transpose(1, 2)
            qk = heads[:, : -shape.groups]
            torch.addcmul(qk * cos, qk.roll(shape.head_size // 2, -1), sin, out=qk)
            layer.index_copy_(2, positions, heads[:, shape.heads :])
            mixed = attend(heads[:, : shape.heads], *layer.chunk(2, 1))
            x = x + functional.linear(mixed.reshape(*tokens.shape, -1), w[f"{at}.out"])
            gate, up = functional.linear(norm(x, f"{at}.mlp_norm"), w[f"{at}.up"]).chunk(2, -1)
            x = x + functional.linear(functional.silu(gate) * up, w[f"{at}.down"])
        head = w[EMBEDDING if shape.tied else HEAD]
        return functional.linear(norm(x[:, -1:], FINAL_NORM), head).argmax(-1)

    def _read(self, cache, prompts):
        count, share = len(prompts[0]), self.shape.heads // self.shape.groups

        def attend(q, k, v):
            k, v = (x[:, :, :count].repeat_interleave(share, 1) for x in (k, v))
            return functional.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2)

        tokens = torch.tensor(prompts, device=self.device)
        return self._next(cache, tokens, torch.arange(count, device=self.device), attend)

    def reading(self, prompt):
        """A function that reads the prompt, and gives its seconds and the first token."""
        cache = self._cache(1, len(prompt))

        def run():
            started = time.perf_counter()
            tokens = self._read(cache, [prompt]).tolist()
            return time.perf_counter() - started, tokens[0]

        run()
        return run

    def decodings(self, prompts, steps):
        """For each way to attend, a function that gives the seconds of so many steps."""
        return [self._decoding(prompts, steps, fused) for fused in (True, False)]

    def _decoding(self, prompts, steps, fused):
        shape, cache = self.shape, self._cache(len(prompts), len(prompts[0]) + steps + 1)
        first = self._read(cache, prompts)
        tokens, position = first.clone(), torch.tensor([len(prompts[0])], device=self.device)
        slots = torch.arange(cache.shape[3], device=self.device)

        def step():
            mask = torch.where(slots <= position, 0, -torch.inf).to(self.dtype)[None]

            def attend(q, k, v):
                q = q.reshape(len(q), shape.groups, -1, shape.head_size)
                if fused:
                    return functional.scaled_dot_product_attention(q, k, v, mask)
                return torch.add(mask, q @ k.mT, alpha=shape.layers[0].scale).softmax(-1) @ v

            tokens.copy_(self._next(cache, tokens, position, attend))
            position.add_(1)

        step()
        again = step
        if self.device == "cuda":
            with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
                step()
            again = graph.replay

        def run(alive=step):
            tokens.copy_(first)
            position.fill_(len(prompts[0]))
            self.wait()
            started = time.perf_counter()
            for _ in range(steps):
                again()
            self.wait()
            return time.perf_counter() - started

        return run
