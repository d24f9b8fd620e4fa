"""Reads `config.json`, of transformers 4 or 5 and with that library's defaults.

As there, a key that the family does not know is passed over. One that would change the logits, and
is not implemented, is refused.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from samebits.model.config import LONGEST_CONTEXT, Settings
from samebits.model.v2.architecture import Activation, Architecture, Layer
from samebits.model.v2.rope import read_rope
from samebits.ops.attending import WIDEST_HEAD
from samebits.ops.cutoffs import LONGEST as LARGEST_VOCABULARY

MOST_LAYERS = 1024

_FIXED: Mapping[str, tuple[object, ...]] = {
    "add_cross_attention": (False,),
    "attn_logit_softcapping": (),
    "is_causal": (True,),
    "is_encoder_decoder": (False,),
    "partial_rotary_factor": (1,),
    "quantization_config": (),
    "rope_interleaved": (False,),
    "use_bidirectional_attention": (False,),
}

_ACTIVATIONS: Mapping[str, Activation] = {
    "silu": "silu",
    "swish": "silu",
    "gelu": "gelu",
    "gelu_new": "gelu_tanh",
    "gelu_pytorch_tanh": "gelu_tanh",
    "relu": "relu",
}

_FULL, _SLIDING = "full_attention", "sliding_attention"

_LLAMA = {
    "vocab_size": 32000,
    "hidden_size": 4096,
    "intermediate_size": 11008,
    "num_hidden_layers": 32,
    "num_attention_heads": 32,
    "max_position_embeddings": 2048,
    "eos_token_id": 2,
}
_QWEN = _LLAMA | {
    "vocab_size": 151936,
    "intermediate_size": 22016,
    "num_key_value_heads": 32,
    "max_position_embeddings": 32768,
    "sliding_window": 4096,
    "eos_token_id": None,
}
_MISTRAL = _LLAMA | {
    "intermediate_size": 14336,
    "num_key_value_heads": 8,
    "max_position_embeddings": 131072,
    "sliding_window": 4096,
}
_GEMMA3 = {
    "vocab_size": 262208,
    "hidden_size": 2304,
    "intermediate_size": 9216,
    "num_hidden_layers": 26,
    "num_attention_heads": 8,
    "num_key_value_heads": 4,
    "head_dim": 256,
    "max_position_embeddings": 131072,
    "sliding_window": 4096,
    "tie_word_embeddings": True,
    "eos_token_id": 1,
}


def read_architecture(document: Mapping[str, Any], source: str) -> Architecture:
    whole = Settings(document, source)
    whole.refuse(_FIXED)
    kind = whole.take("model_type")
    if kind == "gemma3":
        # The larger Gemmas hold their text model beside one for pictures.
        text = whole.take("text_config", {})
        if not isinstance(text, dict):
            raise whole.wrong("text_config", text, "an object")
        shared = {k: v for k, v in document.items() if k in ("eos_token_id", "tie_word_embeddings")}
        return read_architecture(text | shared | {"model_type": "gemma3_text"}, source)
    if not isinstance(kind, str) or kind not in _FAMILIES:
        raise whole.wrong("model_type", kind, f"one of {', '.join(_FAMILIES)}")
    read, defaults = _FAMILIES[kind]
    return read(Settings({**defaults, **document}, source))


def _activation(config: Settings, key: str, default: str) -> Activation:
    name = config.take(key, default)
    if not isinstance(name, str) or name not in _ACTIVATIONS:
        raise config.wrong(key, name, f"one of {', '.join(_ACTIVATIONS)}")
    return _ACTIVATIONS[name]


def _decoder(config: Settings) -> Architecture:
    """What the families with rotary positions share. Its layers lack their rope and window."""
    width, heads = config.size("hidden_size"), config.size("num_attention_heads")
    groups = config.size("num_key_value_heads", heads)
    head_size = config.size("head_dim", width // heads, WIDEST_HEAD)
    if heads % groups:
        raise config.wrong("num_key_value_heads", groups, f"a divisor of {heads}")
    if head_size % 2:
        raise config.wrong("head_dim", head_size, "even")
    count = config.size("num_hidden_layers", most=MOST_LAYERS)
    return Architecture(
        family=config.take("model_type"),
        vocabulary=config.size("vocab_size", most=LARGEST_VOCABULARY),
        width=width,
        hidden=config.size("intermediate_size"),
        heads=heads,
        groups=groups,
        head_size=head_size,
        context=config.size("max_position_embeddings"),
        layers=(Layer(1 / math.sqrt(head_size), None),) * count,
        eps=config.number("rms_norm_eps", 1e-6, least=0),
        tied=config.flag("tie_word_embeddings"),
        end_tokens=config.tokens("eos_token_id"),
        activation="silu",
    )


def _finished(config: Settings, shape: Architecture, windows: Sequence[int | None]) -> Architecture:
    """With one rope for every layer."""
    scaling = config.inner("rope_scaling" if "rope_scaling" in config else "rope_parameters")
    base = config.number("rope_theta", 10000, least=1)
    rope = read_rope(scaling, base, shape.head_size, shape.context)
    return replace(
        shape,
        layers=tuple(Layer(shape.layers[0].scale, rope, window) for window in windows),
        context=min(shape.context, LONGEST_CONTEXT),
        activation=_activation(config, "hidden_act", "silu"),
    )


def _biased(config: Settings, key: str, *matrices: str) -> frozenset[str]:
    return frozenset(matrices if config.flag(key) else ())


def _window(config: Settings) -> int | None:
    return None if config.is_null("sliding_window") else config.size("sliding_window")


def _sliding(config: Settings, usual: Sequence[bool]) -> list[bool]:
    """Whether each layer has a window."""
    kinds = config.take("layer_types", [_SLIDING if slides else _FULL for slides in usual])
    fits = isinstance(kinds, list) and len(kinds) == len(usual)
    if not fits or any(kind not in (_FULL, _SLIDING) for kind in kinds):
        raise config.wrong("layer_types", kinds, f"{_FULL} or {_SLIDING} for each layer")
    return [kind == _SLIDING for kind in kinds]


def _llama(config: Settings) -> Architecture:
    shape = _decoder(config)
    biased = _biased(config, "attention_bias", "qkv", "out")
    biased |= _biased(config, "mlp_bias", "up", "down")
    return _finished(config, replace(shape, biased=biased), [None] * len(shape.layers))


def _mistral(config: Settings) -> Architecture:
    shape = _decoder(config)
    config.refuse({"layer_types": ()})
    return _finished(config, shape, [_window(config)] * len(shape.layers))


def _qwen2(config: Settings) -> Architecture:
    shape = replace(_decoder(config), biased=frozenset({"qkv"}))
    window = _window(config) if config.flag("use_sliding_window") else None
    first = config.number("max_window_layers", 28, least=0)
    sliding = _sliding(config, [at >= first for at in range(len(shape.layers))])
    return _finished(config, shape, [window if slides else None for slides in sliding])


def _qwen3(config: Settings) -> Architecture:
    biased = _biased(config, "attention_bias", "qkv", "out")
    return replace(_qwen2(config), biased=biased, head_norms=True)


def _gemma3(config: Settings) -> Architecture:
    shape, window, ropes = _decoder(config), _window(config), config.inner("rope_parameters")
    scale = 1 / math.sqrt(config.number("query_pre_attn_scalar", 256, least=1e-9))
    full = config.inner("rope_scaling") if "rope_scaling" in config else ropes.inner(_FULL)
    kinds = [
        Layer(scale, read_rope(rope, base, shape.head_size, shape.context), reach)
        for rope, base, reach in (
            (full, config.number("rope_theta", 1e6, least=1), None),
            (ropes.inner(_SLIDING), config.number("rope_local_base_freq", 1e4, least=1), window),
        )
    ]
    period, cap = config.size("sliding_window_pattern", 6), "final_logit_softcapping"
    sliding = _sliding(config, [(at + 1) % period > 0 for at in range(len(shape.layers))])
    return replace(
        shape,
        layers=tuple(kinds[slides] for slides in sliding),
        context=min(shape.context, LONGEST_CONTEXT),
        activation=_activation(config, "hidden_activation", "gelu_pytorch_tanh"),
        biased=_biased(config, "attention_bias", "qkv", "out"),
        head_norms=True,
        output_norms=True,
        norm_offset=1.0,
        embedding_scale=math.sqrt(shape.width),
        logit_cap=config.number(cap, None, least=1e-9) if cap in config else None,
    )


def _gpt2(config: Settings) -> Architecture:
    width, heads = config.size("n_embd", 768), config.size("n_head", 12)
    if width % heads or width // heads > WIDEST_HEAD:
        raise config.wrong("n_head", heads, f"a divisor of {width}, for heads up to {WIDEST_HEAD}")
    scale = 1 / math.sqrt(width // heads) if config.flag("scale_attn_weights", True) else 1.0
    falls = config.flag("scale_attn_by_inverse_layer_idx")
    numbers = range(1, config.size("n_layer", 12, MOST_LAYERS) + 1)
    return Architecture(
        family="gpt2",
        vocabulary=config.size("vocab_size", 50257, LARGEST_VOCABULARY),
        width=width,
        hidden=config.size("n_inner", 4 * width),
        heads=heads,
        groups=heads,
        head_size=width // heads,
        context=config.size("n_positions", 1024, LONGEST_CONTEXT),
        layers=tuple(Layer(scale / number if falls else scale, None) for number in numbers),
        eps=config.number("layer_norm_epsilon", 1e-5, least=0),
        tied=config.flag("tie_word_embeddings", True),
        end_tokens=config.tokens("eos_token_id"),
        activation=_activation(config, "activation_function", "gelu_new"),
        biased=frozenset({"qkv", "out", "up", "down"}),
        gated=False,
        layer_norms=True,
    )


_FAMILIES: Mapping[str, tuple[Callable[[Settings], Architecture], Mapping[str, Any]]] = {
    "llama": (_llama, _LLAMA),
    "mistral": (_mistral, _MISTRAL),
    "qwen2": (_qwen2, _QWEN),
    "qwen3": (_qwen3, _QWEN | {"head_dim": 128}),
    "gemma3_text": (_gemma3, _GEMMA3),
    "gpt2": (_gpt2, {"eos_token_id": 50256}),
}
