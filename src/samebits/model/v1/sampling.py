"""Choosing the next token from its logits, to the bit. docs/numerics.md specifies it."""

import math
from collections.abc import Mapping
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from samebits.errors import InputError
from samebits.model.config import Settings
from samebits.model.transcript import Sampling
from samebits.model.v1.cache import Logits
from samebits.reference import ops

# A weight counts units of 2⁻³², so that sums are integers and their order cannot matter.
_UNITS = 2.0**32

# Settings of generation_config.json, with the values at which they do nothing.
_OFF: Mapping[str, tuple[object, ...]] = {
    "diversity_penalty": (0,),
    "early_stopping": (False,),
    "epsilon_cutoff": (0,),
    "eta_cutoff": (0,),
    "length_penalty": (1,),
    "min_length": (0,),
    "min_new_tokens": (0,),
    "min_p": (0,),
    "no_repeat_ngram_size": (0,),
    "num_beam_groups": (1,),
    "num_beams": (1,),
    "num_return_sequences": (1,),
    "repetition_penalty": (1,),
    "typical_p": (1,),
}

# `max_length` yields to a number of new tokens, as in transformers, and there always is one.
_INERT = frozenset(
    {
        "bos_token_id",
        "cache_implementation",
        "max_length",
        "output_attentions",
        "output_hidden_states",
        "pad_token_id",
        "use_cache",
    }
)


def choose(sampling: Sampling, logits: Logits, step: int) -> int:
    """The token that follows, where `step` tokens have been produced before it."""
    best = int(np.argmax(logits))  # The first of equals, or the first NaN.
    if not math.isfinite(logits[best]):
        raise InputError(
            f"the model's logits for token {step} hold {logits[best]}, so none can be chosen; "
            "check its weights"
        )
    if np.float32(sampling.temperature) == 0:
        return best
    scaled = ops.divide(ops.subtract(logits, logits[best]), sampling.temperature)
    weights = ops.multiply(ops.exp(scaled), _UNITS).astype(np.uint64)
    if sampling.top_k or sampling.top_p < 1:
        weights[_dropped(sampling, logits, weights)] = 0
    sums = np.cumsum(weights)
    key = (sampling.seed & 0xFFFFFFFF, sampling.seed >> 32)
    low, high = ops.philox(1, key=key, counter=step)[0, :2].tolist()
    target = (high << 32 | low) * int(sums[-1]) >> 64
    return int(np.searchsorted(sums, np.uint64(target), side="right"))


def _dropped(sampling: Sampling, logits: Logits, weights: NDArray[np.uint64]) -> NDArray[np.intp]:
    ranked = np.argsort(-logits, kind="stable")
    sums = np.cumsum(weights[ranked[: sampling.top_k or None]])
    enough = math.ceil(Fraction(float(np.float32(sampling.top_p))) * int(sums[-1]))
    return ranked[int(np.searchsorted(sums, np.uint64(enough))) + 1 :]


def model_defaults(document: Mapping[str, Any], source: str) -> tuple[Sampling, frozenset[int]]:
    """The sampling that `generation_config.json` asks for, and the tokens that end a text."""
    config = Settings(document, source)
    temperature, samples = config.take("temperature", 1), config.flag("do_sample")
    end_tokens = config.tokens("eos_token_id")
    try:
        sampling = Sampling(
            max_tokens=config.take("max_new_tokens", Sampling.max_tokens),
            temperature=temperature if samples else 0,
            top_k=config.take("top_k", Sampling.top_k),
            top_p=config.take("top_p", Sampling.top_p),
        )
    except InputError as error:
        raise InputError(f"{source}: {error}") from error
    config.refuse_rest(_OFF, _INERT)
    return sampling, end_tokens
