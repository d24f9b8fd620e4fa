"""Which of a checkpoint's tensors make each of the forward pass's weights."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from samebits.model.v2.architecture import Architecture
from samebits.reference.shapes import Shape

EMBEDDING, POSITIONS, FINAL_NORM, HEAD = "embedding", "positions", "norm", "head"
STORED_HEAD = "lm_head.weight"

# Checkpoints differ in what they put before a name.
_PREFIX = re.compile(r"^(model\.|transformer\.|language_model\.)+")
# Old checkpoints store what follows from the config, and Gemma 3's have a model for pictures.
_UNUSED = re.compile(
    r".*\.rotary_emb\.inv_freq|h\.\d+\.attn\.(masked_)?bias|(vision_tower|multi_modal_projector)\..*"
)


class Source(NamedTuple):
    """Stored tensors that are joined along their first axis. A matrix is (outputs, inputs) unless
    it is `turned`."""

    parts: dict[str, Shape]
    turned: bool = False


def plain_name(stored: str) -> str | None:
    """Without its prefix, or None for a tensor that has no part in the logits."""
    name = _PREFIX.sub("", stored)
    return None if _UNUSED.fullmatch(name) else name


def sources(shape: Architecture) -> dict[str, Source]:
    """By the weight's name. That of a layer's is as "3.qkv", and of a bias "3.qkv.bias"."""
    found = dict((_gpt2 if shape.family == "gpt2" else _llama)(shape))
    if not shape.tied:
        found[HEAD] = Source({STORED_HEAD: (shape.vocabulary, shape.width)})
    return found


def _llama(shape: Architecture) -> Iterator[tuple[str, Source]]:
    width, hidden = shape.width, shape.hidden
    queries, keys = shape.heads * shape.head_size, shape.groups * shape.head_size
    # Matrices that take the same input are stacked, so that one product does the work of all.
    matrices = {
        "qkv": ({"self_attn.q": queries, "self_attn.k": keys, "self_attn.v": keys}, width),
        "out": ({"self_attn.o": width}, queries),
        "up": ({"mlp.gate": hidden, "mlp.up": hidden}, width),
        "down": ({"mlp.down": width}, hidden),
    }
    stored = {"attention_norm": "input", "mlp_norm": "post_attention"}
    if shape.output_norms:
        stored |= {"out_norm": "post_attention", "mlp_norm": "pre_feedforward"}
        stored |= {"down_norm": "post_feedforward"}
    norms = {role: (f"{name}_layernorm", width) for role, name in stored.items()}
    if shape.head_norms:
        norms |= {role: (f"self_attn.{role}", shape.head_size) for role in ("q_norm", "k_norm")}
    yield EMBEDDING, Source({"embed_tokens.weight": (shape.vocabulary, width)})
    for at in range(len(shape.layers)):
        for role, (name, size) in norms.items():
            yield f"{at}.{role}", Source({f"layers.{at}.{name}.weight": (size,)})
        for role, (parts, inputs) in matrices.items():
            rows = {f"layers.{at}.{part}_proj": count for part, count in parts.items()}
            yield f"{at}.{role}", Source({f"{k}.weight": (n, inputs) for k, n in rows.items()})
            if role in shape.biased:
                yield f"{at}.{role}.bias", Source({f"{k}.bias": (n,) for k, n in rows.items()})
    yield FINAL_NORM, Source({"norm.weight": (width,)})


def _gpt2(shape: Architecture) -> Iterator[tuple[str, Source]]:
    width = shape.width
    parts: dict[str, tuple[str, Shape]] = {
        "attention_norm": ("ln_1", (width,)),
        "qkv": ("attn.c_attn", (width, 3 * width)),
        "out": ("attn.c_proj", (width, width)),
        "mlp_norm": ("ln_2", (width,)),
        "up": ("mlp.c_fc", (width, shape.hidden)),
        "down": ("mlp.c_proj", (shape.hidden, width)),
    }
    named = {
        f"{at}.{role}": (f"h.{at}.{name}", size)
        for at in range(len(shape.layers))
        for role, (name, size) in parts.items()
    }
    yield EMBEDDING, Source({"wte.weight": (shape.vocabulary, width)})
    yield POSITIONS, Source({"wpe.weight": (shape.context, width)})
    for role, (name, size) in (named | {FINAL_NORM: ("ln_f", (width,))}).items():
        yield role, Source({f"{name}.weight": size}, turned=len(size) == 2)
        yield f"{role}.bias", Source({f"{name}.bias": size[-1:]})
