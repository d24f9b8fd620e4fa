"""Choosing the next token from its logits, to the bit. docs/language-model.md specifies it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from samebits.errors import InputError
from samebits.model.cache import Logits
from samebits.model.config import LONGEST_CONTEXT, Settings
from samebits.reference import ops

LARGEST_SEED = 2**53 - 1  # The largest integer of canonical JSON.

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


@dataclass(frozen=True)
class Sampling:
    """A `temperature` of 0 takes the likeliest token; a `top_k` of 0 or `top_p` of 1 keeps all."""

    max_tokens: int = 256
    temperature: float = 0.0
    top_k: int = 0
    top_p: float = 1.0
    seed: int = 0

    def __post_init__(self) -> None:
        for name, kind, least, most in (
            ("max_tokens", int, 1, LONGEST_CONTEXT),
            ("temperature", float, 0, 1e15),
            ("top_k", int, 0, 2**32),
            ("top_p", float, 0, 1),
            ("seed", int, 0, LARGEST_SEED),
        ):
            value = getattr(self, name)
            numeric = isinstance(value, Integral if kind is int else Real)
            if isinstance(value, bool) or not (numeric and least <= value <= most):
                number = "a whole number" if kind is int else "a number"
                raise InputError(f"{name} is {value!r}; it must be {number} from {least} to {most}")
            object.__setattr__(self, name, kind(value))

    def choose(self, logits: Logits, step: int) -> int:
        """The token that follows, where `step` tokens have been produced before it."""
        best = int(np.argmax(logits))  # The first of equals, or the first NaN.
        if not math.isfinite(logits[best]):
            raise InputError(
                f"the model's logits for token {step} hold {logits[best]}, so none can be chosen; "
                "check its weights"
            )
        if np.float32(self.temperature) == 0:
            return best
        scaled = ops.divide(ops.subtract(logits, logits[best]), self.temperature)
        weights = ops.multiply(ops.exp(scaled), _UNITS).astype(np.uint64)
        if self.top_k or self.top_p < 1:
            weights[self._dropped(logits, weights)] = 0
        sums = np.cumsum(weights)
        key = (self.seed & 0xFFFFFFFF, self.seed >> 32)
        low, high = ops.philox(1, key=key, counter=step)[0, :2].tolist()
        target = (high << 32 | low) * int(sums[-1]) >> 64
        return int(np.searchsorted(sums, np.uint64(target), side="right"))

    def _dropped(self, logits: Logits, weights: NDArray[np.uint64]) -> NDArray[np.intp]:
        ranked = np.argsort(-logits, kind="stable")
        sums = np.cumsum(weights[ranked[: self.top_k or None]])
        enough = math.ceil(Fraction(float(np.float32(self.top_p))) * int(sums[-1]))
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
