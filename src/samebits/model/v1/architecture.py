"""What `config.json` says of a Llama's shape. A setting that is not implemented is refused."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from samebits.model.config import LONGEST_CONTEXT, Settings

# Settings with the values for which this forward pass is the model's. Null means the default.
_FIXED: Mapping[str, tuple[object, ...]] = {
    "architectures": (["LlamaForCausalLM"],),
    "hidden_act": ("silu", "swish"),
    "attention_bias": (False,),
    "mlp_bias": (False,),
    "rope_interleaved": (False,),
    "partial_rotary_factor": (1,),
    "use_sliding_window": (False,),
    "is_encoder_decoder": (False,),
    "add_cross_attention": (False,),
    "is_causal": (True,),
}

# Settings that matter only to training, storage or another program.
_INERT = frozenset(
    {
        "attention_dropout",
        "attn_implementation",
        "bos_token_id",
        "dtype",
        "gradient_checkpointing",
        "initializer_range",
        "is_llama_config",
        "name_or_path",
        "output_attentions",
        "output_hidden_states",
        "pad_token_id",
        "pretraining_tp",
        "return_dict",
        "torch_dtype",
        "transformers.js_config",
        "unsloth_fixed",
        "use_cache",
    }
)


@dataclass(frozen=True)
class Architecture:
    """A Llama decoder: `heads` query heads share `groups` key and value heads."""

    vocabulary: int
    width: int
    hidden: int
    layers: int
    heads: int
    groups: int
    head_size: int
    context: int
    eps: float
    rope_base: float
    tied: bool
    end_tokens: frozenset[int]

    @classmethod
    def from_config(cls, document: Mapping[str, Any], source: str) -> "Architecture":
        """Reads a config of transformers 4 or 5, with that library's defaults."""
        config = Settings(document, source)
        if (kind := config.take("model_type")) != "llama":
            raise config.wrong("model_type", kind, '"llama", the one architecture implemented')
        width, heads = config.size("hidden_size"), config.size("num_attention_heads")
        shape = cls(
            vocabulary=config.size("vocab_size"),
            width=width,
            hidden=config.size("intermediate_size"),
            layers=config.size("num_hidden_layers"),
            heads=heads,
            groups=config.size("num_key_value_heads", heads),
            head_size=config.size("head_dim", width // heads),
            context=min(config.size("max_position_embeddings", 2048), LONGEST_CONTEXT),
            eps=config.number("rms_norm_eps", 1e-6, least=0),
            rope_base=_rope_base(config),
            tied=config.flag("tie_word_embeddings"),
            end_tokens=config.tokens("eos_token_id"),
        )
        config.refuse_rest(_FIXED, _INERT)
        if heads % shape.groups:
            raise config.wrong("num_key_value_heads", shape.groups, f"a divisor of {heads}")
        if shape.head_size % 2:
            raise config.wrong("head_dim", shape.head_size, "even")
        return shape


def _rope_base(config: Settings) -> float:
    base = config.number("rope_theta", 10000, least=1)
    for key in ("rope_scaling", "rope_parameters"):
        rope = config.inner(key)
        base = rope.number("rope_theta", base, least=1)
        plain = {"rope_type": ("default",), "type": ("default",), "partial_rotary_factor": (1,)}
        rope.refuse_rest(plain, ())
    return base
