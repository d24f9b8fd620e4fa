"""Writes a model with made-up weights and tokenizer, the same bytes on every machine.

    python -m benchmarks.seeded_model FOLDER [--shape NAME] [--seed N]

Stored receipts name these files by hash, so what a shape and seed give must never change.
"""

import argparse
import hashlib
import itertools
import json
import math
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from samebits.model.v1.architecture import Architecture
from samebits.model.v1.weights import tensor_shapes
from samebits.model.v2.families import read_architecture
from samebits.model.v2.tensors import sources

_LLAMA = {
    "architectures": ["LlamaForCausalLM"],
    "model_type": "llama",
    "hidden_act": "silu",
    "rms_norm_eps": 1e-5,
    "rope_theta": 100000,
    "tie_word_embeddings": True,
    "bos_token_id": 1,
    "eos_token_id": 2,
}

SHAPES = {
    "small": {
        "vocab_size": 331,
        "hidden_size": 72,
        "intermediate_size": 100,
        "num_hidden_layers": 2,
        "num_attention_heads": 6,
        "num_key_value_heads": 2,
        "max_position_embeddings": 256,
    },
    "smollm2": {
        "vocab_size": 49152,
        "hidden_size": 576,
        "intermediate_size": 1536,
        "num_hidden_layers": 30,
        "num_attention_heads": 9,
        "num_key_value_heads": 3,
        "max_position_embeddings": 8192,
    },
}

# These need `numerics` 2, and are written in shards.
_LLAMA3 = {"vocab_size": 128256, "num_attention_heads": 32, "num_key_value_heads": 8}
_LLAMA3 |= {"max_position_embeddings": 131072, "rope_theta": 500000}
_SCALING = {"rope_type": "llama3", "low_freq_factor": 1, "high_freq_factor": 4}
_SCALING |= {"original_max_position_embeddings": 8192}
LARGE = {
    "llama-1b": _LLAMA3
    | {"hidden_size": 2048, "intermediate_size": 8192, "num_hidden_layers": 16}
    | {"rope_scaling": _SCALING | {"factor": 32}},
    "llama-8b": _LLAMA3
    | {"hidden_size": 4096, "intermediate_size": 14336, "num_hidden_layers": 32}
    | {"rope_scaling": _SCALING | {"factor": 8}, "tie_word_embeddings": False},
}
SHAPES |= LARGE

# A large tensor repeats after this many values, a prime, since SHAKE would take minutes.
_PERIOD = 1_000_003
_SHARDS = 8

_SPECIAL = ("<|pad|>", "<|turn|>", "<|end|>")
_TEMPLATE = (
    "{% for m in messages %}{{ bos_token + m.role + ': ' + m.content + eos_token }}{% endfor %}"
    "{% if add_generation_prompt %}{{ bos_token }}assistant: {% endif %}"
)


def seeded_tensors(config, seed=0):
    """Each tensor as bf16 bits. SHAKE-128 of its name picks values from a triangular spread."""
    shapes = tensor_shapes(Architecture.from_config(config, "config"))
    return {name: _tensor(name, shape, seed, math.prod(shape)) for name, shape in shapes}


def _tensor(name, shape, seed, period):
    draws = np.arange(2**16)
    spread = ((draws >> 8) + (draws & 0xFF) / 255 * 254 - 254.5) / 104  # Standard deviation 1.
    values = 1 + spread / 8 if len(shape) == 1 else spread / math.sqrt(shape[1])
    table = (values.astype(np.float32).view(np.uint32) >> 16).astype("<u2")
    stream = hashlib.shake_128(f"{seed} {name}".encode()).digest(2 * min(math.prod(shape), period))
    return np.resize(table[np.frombuffer(stream, "<u2")], shape)


def _write_shards(folder, config, seed):
    wanted = sources(read_architecture(config, "config")).values()
    shapes = {
        name if name.startswith("lm_head") else f"model.{name}": shape
        for source in wanted
        for name, shape in source.parts.items()
    }
    ends = list(itertools.accumulate(map(math.prod, shapes.values())))
    places = {
        name: f"model-{(end - 1) * _SHARDS // ends[-1]}.safetensors"
        for name, end in zip(shapes, ends, strict=True)
    }

    def write(file):
        names = [name for name in shapes if places[name] == file]
        write_safetensors(folder / file, {n: _tensor(n, shapes[n], seed, _PERIOD) for n in names})

    with ThreadPoolExecutor(_SHARDS) as pool:
        list(pool.map(write, set(places.values())))
    index = {"metadata": {}, "weight_map": places}
    (folder / "model.safetensors.index.json").write_bytes(json.dumps(index).encode())


def prompt_of(length, vocabulary):
    return [3 + (7919 * index) % (vocabulary - 3) for index in range(length)]


def write_safetensors(path, tensors):
    """Written here, because the library does not promise the same bytes from version to version."""
    header, end = {}, 0
    for name, values in tensors.items():
        dtype = {"uint16": "BF16", "float16": "F16", "float32": "F32"}[values.dtype.name]
        start, end = end, end + values.nbytes
        header[name] = {"dtype": dtype, "shape": values.shape, "data_offsets": [start, end]}
    text = json.dumps({"__metadata__": {"format": "pt"}} | header).encode()
    text += b" " * (-len(text) % 8)
    with Path(path).open("wb") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        for values in tensors.values():
            file.write(np.ascontiguousarray(values).data)


def _tokenizer(size):
    """Byte-level BPE: the special tokens, every byte, then pairs and threes of bytes."""
    visible = [*range(33, 127), *range(161, 173), *range(174, 256)]
    letters = [*map(chr, visible), *map(chr, range(256, 512 - len(visible)))]
    letters = letters[64:] + letters[:64]  # So that the first pairs begin with "a".
    starts = [*letters, *(a + b for a in letters[:2] for b in letters)]
    pairs = [(a, b) for a in starts for b in letters][: size - len(_SPECIAL) - len(letters)]
    vocabulary = [*_SPECIAL, *letters, *(a + b for a, b in pairs)]
    level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}
    plain = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    return {
        "version": "1.0",
        "added_tokens": [
            {"id": index, "content": token, "special": True} | plain
            for index, token in enumerate(_SPECIAL)
        ],
        "pre_tokenizer": level,
        "decoder": level,
        "model": {
            "type": "BPE",
            "vocab": {token: index for index, token in enumerate(vocabulary)},
            "merges": pairs,
        },
    }


def write_model(folder, shape="small", seed=0, **settings):
    """Writes the model into `folder`, with any `settings` laid over the shape's config."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    config = _LLAMA | SHAPES[shape] | settings
    documents = {
        "config.json": config,
        "tokenizer.json": _tokenizer(config["vocab_size"]),
        "tokenizer_config.json": {
            "bos_token": _SPECIAL[1],
            "eos_token": _SPECIAL[2],
            "chat_template": _TEMPLATE,
        },
    }
    for name, document in documents.items():
        (folder / name).write_bytes(json.dumps(document).encode())
    if shape in LARGE:
        _write_shards(folder, config, seed)
    else:
        write_safetensors(folder / "model.safetensors", seeded_tensors(config, seed))
    return folder


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder")
    parser.add_argument("--shape", choices=SHAPES, default="small")
    parser.add_argument("--seed", type=int, default=0)
    print(write_model(**vars(parser.parse_args())))
