"""Makes requests, with the defaults of a model's `generation_config.json`."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, Self

from samebits.errors import InputError
from samebits.model.config import Settings
from samebits.model.files import CONFIG, GENERATION_CONFIG, ModelFiles
from samebits.model.prompts import Prompt, Prompter
from samebits.model.request import BadSetting, Request, Sampling
from samebits.model.v2.architecture import Architecture
from samebits.model.v2.text import Tokenizer

# What would change transformers' tokens and is not implemented, with the values that do nothing.
_OFF: Mapping[str, tuple[object, ...]] = {
    **dict.fromkeys(("bad_words_ids", "begin_suppress_tokens", "force_words_ids"), ([],)),
    **dict.fromkeys(("constraints", "sequence_bias", "suppress_tokens"), ([],)),
    **dict.fromkeys(("epsilon_cutoff", "eta_cutoff", "penalty_alpha"), (0,)),
    **dict.fromkeys(("min_length", "min_new_tokens", "no_repeat_ngram_size"), (0,)),
    **dict.fromkeys(("encoder_no_repeat_ngram_size", "token_healing"), (0,)),
    **dict.fromkeys(("encoder_repetition_penalty", "guidance_scale", "typical_p"), (1,)),
    **dict.fromkeys(("num_beam_groups", "num_beams", "num_return_sequences"), (1,)),
    **dict.fromkeys(("dola_layers", "exponential_decay_length_penalty", "max_time", "top_h"), ()),
    **dict.fromkeys(("forced_bos_token_id", "forced_eos_token_id", "watermarking_config"), ()),
}

_SAMPLED_TOP_K = 50


def given_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Those that are not None, if each is implemented."""
    if unknown := sorted(settings.keys() - {field.name for field in fields(Sampling)}):
        raise BadSetting(
            unknown[0], f"samebits does not implement the setting {', '.join(unknown)}"
        )
    return {name: value for name, value in settings.items() if value is not None}


@dataclass(frozen=True)
class Requests:
    """`end_tokens` are those that end a text."""

    tokenizer: Tokenizer
    prompter: Prompter
    defaults: Sampling
    end_tokens: frozenset[int]

    @classmethod
    def of(cls, files: ModelFiles, config: Mapping[str, Any], shape: Architecture) -> Self:
        """Before there was a `generation_config.json`, its settings were in the `config`."""
        own = files.has(GENERATION_CONFIG)
        source = str(files.path(GENERATION_CONFIG if own else CONFIG))
        settings = Settings(files.document(GENERATION_CONFIG) if own else config, source)
        defaults, tokenizer = _defaults(settings), Tokenizer(files)
        ends = settings.tokens("eos_token_id") or shape.end_tokens or tokenizer.end_tokens
        return cls(tokenizer, Prompter(tokenizer, shape.vocabulary, shape.context), defaults, ends)

    def make(self, prompt: Prompt, raw: bool, settings: Mapping[str, Any]) -> Request:
        sampling = replace(self.defaults, **given_settings(settings))
        if any(token >= self.prompter.vocabulary for token, _ in sampling.logit_bias):
            last = self.prompter.vocabulary - 1
            raise BadSetting("logit_bias", f"logit_bias names a token past this model's {last}")
        plain = self.prompter.plain(prompt, raw)
        if not isinstance(plain, list):
            text = plain if isinstance(plain, str) else None
            return Request(self.prompter.tokens(plain, True), sampling, text)
        try:
            messages = json.dumps(plain, ensure_ascii=False, allow_nan=False, default=dict)
            messages.encode()
        except (TypeError, ValueError, RecursionError) as error:
            raise InputError(f"messages must be JSON, in valid Unicode: {error}") from error
        tokens = self.prompter.tokens(json.loads(messages), False)
        return Request(tokens, sampling, messages=messages)


def _defaults(config: Settings) -> Sampling:
    config.refuse(_OFF)
    temperature, samples = config.take("temperature", 1), config.flag("do_sample")
    try:
        return Sampling(
            max_tokens=config.take("max_new_tokens", Sampling.max_tokens),
            temperature=temperature if samples else 0,
            top_k=config.take("top_k", _SAMPLED_TOP_K if samples else 0),
            top_p=config.take("top_p", 1),
            min_p=config.take("min_p", 0),
            stop=config.take("stop_strings", ()),
            repetition_penalty=config.take("repetition_penalty", 1),
        )
    except InputError as error:
        raise InputError(f"{config.source}: {error}") from error
