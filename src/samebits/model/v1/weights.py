"""A model's tensors, from safetensors files. They stay as stored until a device asks for them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from samebits.errors import InputError
from samebits.extras import extra
from samebits.model.files import ModelFiles
from samebits.model.v1.architecture import Architecture

EMBEDDING = "model.embed_tokens.weight"
FINAL_NORM = "model.norm.weight"
HEAD = "lm_head.weight"

# Matrices that take the same input are stacked, so that one product does the work of all.
QKV, GATE_UP = "self_attn.qkv_proj", "mlp.gate_up_proj"
_STACKS = {
    QKV: ("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"),
    GATE_UP: ("mlp.gate_proj", "mlp.up_proj"),
}

_STORAGE = {"F32": "<f4", "F16": "<f2", "BF16": "<u2"}


def layer_weight(layer: int, part: str) -> str:
    return f"model.layers.{layer}.{part}.weight"


@dataclass(frozen=True)
class Stored:
    """A tensor in its file's type. NumPy has no bf16, so that is held as its 16 bits."""

    values: NDArray[Any]

    def f32(self, rows: NDArray[np.uint32] | slice = slice(None)) -> NDArray[np.float32]:
        """These rows, widened exactly."""
        values = self.values[rows]
        if values.dtype.kind == "u":
            words: NDArray[np.uint32] = np.left_shift(values, 16, dtype=np.uint32)
            return words.view(np.float32)
        return values.astype(np.float32, copy=False)


Weights = Mapping[str, Stored]


def tensor_shapes(shape: Architecture) -> Iterator[tuple[str, tuple[int, ...]]]:
    """The name and shape of each tensor of this architecture. Matrices are (outputs, inputs)."""
    queries, keys = shape.heads * shape.head_size, shape.groups * shape.head_size
    parts = {
        "input_layernorm": (shape.width,),
        "self_attn.q_proj": (queries, shape.width),
        "self_attn.k_proj": (keys, shape.width),
        "self_attn.v_proj": (keys, shape.width),
        "self_attn.o_proj": (shape.width, queries),
        "post_attention_layernorm": (shape.width,),
        "mlp.gate_proj": (shape.hidden, shape.width),
        "mlp.up_proj": (shape.hidden, shape.width),
        "mlp.down_proj": (shape.width, shape.hidden),
    }
    yield EMBEDDING, (shape.vocabulary, shape.width)
    for layer in range(shape.layers):
        yield from ((layer_weight(layer, part), size) for part, size in parts.items())
    yield FINAL_NORM, (shape.width,)
    if not shape.tied:
        yield HEAD, (shape.vocabulary, shape.width)


def load_weights(files: ModelFiles, shape: Architecture) -> Weights:
    """Exactly the tensors that `shape` calls for: one that would go unused is refused."""
    found: dict[str, Stored] = {}
    for file in files.shards():
        for name, tensor in _tensors(files, file):
            if found.setdefault(name, tensor) is not tensor:
                raise InputError(f"{files.path(file)}: {name} is in an earlier shard as well")
    if shape.tied and (head := found.pop(HEAD, None)):
        embedding = found.setdefault(EMBEDDING, head)
        if not np.array_equal(head.values, embedding.values):
            raise InputError(
                f"{files.name}: tie_word_embeddings is true, but {HEAD} is not {EMBEDDING}; "
                "set it to false to use both"
            )
    weights = {}
    for name, size in tensor_shapes(shape):
        if name not in found:
            raise InputError(f"{files.name}: the config calls for {name}, which the weights lack")
        weights[name] = found.pop(name)
        if (actual := weights[name].values.shape) != size:
            raise InputError(f"{files.name}: {name} is {actual}, but the config calls for {size}")
    # Old checkpoints store RoPE's frequencies, which follow from the config.
    if unused := sorted(name for name in found if not name.endswith(".rotary_emb.inv_freq")):
        more = f" and {len(unused) - 1} more" if len(unused) > 1 else ""
        raise InputError(
            f"{files.name}: the weights hold {unused[0]}{more}, "
            "for which a Llama model with this config has no place"
        )
    return weights


def stacked(weights: Weights, shape: Architecture) -> Iterator[tuple[str, NDArray[np.float32]]]:
    """The tensors as the forward pass names them, widened one at a time."""
    rest = dict(weights)
    for layer in range(shape.layers):
        for stack, parts in _STACKS.items():
            matrices = [rest.pop(layer_weight(layer, part)).f32() for part in parts]
            yield layer_weight(layer, stack), np.concatenate(matrices)
    yield from ((name, tensor.f32()) for name, tensor in rest.items())


def _tensors(files: ModelFiles, file: str) -> Iterator[tuple[str, Stored]]:
    safetensors = extra("safetensors", "model")
    try:
        tensors = safetensors.deserialize(files.read(file))
    except safetensors.SafetensorError as error:
        raise InputError(
            f"{files.path(file)}: not a whole safetensors file ({error}). "
            "Download it again; a git clone needs `git lfs pull`"
        ) from error
    for name, tensor in tensors:
        if tensor["dtype"] not in _STORAGE:
            raise InputError(
                f"{files.path(file)}: {name} has the dtype {tensor['dtype']}; "
                f"samebits implements {', '.join(_STORAGE)}"
            )
        values = np.frombuffer(tensor["data"], _STORAGE[tensor["dtype"]])
        yield name, Stored(values.reshape(tensor["shape"]))
