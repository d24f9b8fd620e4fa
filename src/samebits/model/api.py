"""The Python API: a loaded model, and what it generates."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypedDict, Unpack, cast

from samebits.errors import InputError
from samebits.evidence.signing.keys import signing_key
from samebits.hub import is_hub_name
from samebits.model.cache import Engine, Logits
from samebits.model.config import Architecture
from samebits.model.files import CONFIG, GENERATION_CONFIG, ModelFiles
from samebits.model.passes import DEFAULT_CHUNK, Passes
from samebits.model.predictor import Predictor, Step, Stop
from samebits.model.receipt import Receipt, write_receipt
from samebits.model.sampling import Sampling, model_defaults
from samebits.model.text import Messages, Tokenizer
from samebits.model.transcript import Difference, Transcript, file_difference
from samebits.model.weights import load_weights
from samebits.runtime.choosing import quickest
from samebits.runtime.device import Device

Prompt = str | Messages | Sequence[int]


class Settings(TypedDict, total=False):
    """The fields of `Sampling`. One left out, or None, takes the model's own default."""

    max_tokens: int | None
    temperature: float | None
    top_k: int | None
    top_p: float | None
    seed: int | None


def check_settings(settings: Settings) -> dict[str, Any]:
    """Those that are given, if each is implemented and in its range."""
    if unknown := sorted(settings.keys() - Settings.__optional_keys__):
        raise InputError(f"samebits does not implement the setting {', '.join(unknown)}")
    given: dict[str, Any] = {name: value for name, value in settings.items() if value is not None}
    Sampling(**given)
    return given


@dataclass(frozen=True)
class Generation(Transcript):
    """A transcript with its text, and why it stopped."""

    text: str
    stop: Stop

    def write_receipt(
        self, path: str | os.PathLike[str], *, key: str | os.PathLike[str] | None = None
    ) -> None:
        """Signs it with the private key in the file `key`, or else with the user's own."""
        write_receipt(Path(path), self, signing_key(Path(key) if key else None))


class Stream:
    """Iterates over a generation's text as it is produced."""

    def __init__(self, model: Model, prompt: Sequence[int], sampling: Sampling) -> None:
        self._model, self._prompt, self._sampling = model, prompt, sampling
        self._steps: list[Step] = []
        self._pieces = model._tokenizer.pieces(prompt, self._tokens())

    def __iter__(self) -> Stream:
        return self

    def __next__(self) -> str:
        return next(self._pieces)

    def result(self) -> Generation:
        """The whole generation. Whatever is left of it is produced first."""
        for _ in self:
            pass
        if not (self._steps and self._steps[-1].stop):
            raise InputError("this stream was interrupted, so it has no result; start another")
        return self._model._generation(self._prompt, self._sampling, self._steps)

    def _tokens(self) -> Iterator[int]:
        with closing(self._model._predictor.produce([self._prompt], self._sampling)) as steps:
            for step in steps:
                self._steps.append(step)
                if step.stop != "end_token":
                    yield step.token


class Model:
    """A Llama-architecture model on a device. Its results do not depend on which device."""

    def __init__(
        self,
        name: str | os.PathLike[str],
        *,
        device: str | Device = "auto",
        chunk: int = DEFAULT_CHUNK,
    ) -> None:
        """Loads a folder or a Hugging Face name. A pass takes at most `chunk` tokens."""
        if type(chunk) is not int or chunk < 1:
            raise InputError(f"chunk is {chunk!r}; it must be a whole number, 1 or more")
        chosen = quickest(device)
        if chosen.arithmetic in ("pinned", "native"):
            raise InputError(
                f"the arithmetic {chosen.arithmetic} does not give the same bits everywhere; "
                "run a model in auto or soft"
            )
        files = ModelFiles.locate(name)
        shape = Architecture.from_config(files.document(CONFIG), str(files.path(CONFIG)))
        self._defaults, end_tokens = model_defaults(
            files.document(GENERATION_CONFIG, optional=True), str(files.path(GENERATION_CONFIG))
        )
        self._tokenizer = Tokenizer(files)
        engine = Engine(chosen, shape, load_weights(files, shape))
        self._predictor = Predictor(
            shape, Passes(engine, shape, chunk), end_tokens or shape.end_tokens
        )
        self._hides_hub = isinstance(name, str) and is_hub_name(name) and not files.hub
        self.name = files.name
        self.files: Mapping[str, str] = dict(sorted(files.sha256.items()))
        self.device = chosen.name

    def encode(self, prompt: str | Messages, *, raw: bool = False) -> list[int]:
        """A prompt's tokens. Text is a user's turn, unless `raw` or there is no chat template."""
        if not isinstance(prompt, str):
            if raw:
                raise InputError("a raw prompt is a string, not a list of messages")
            return self._tokenizer.encode_chat(prompt)
        if raw or not self._tokenizer.has_template:
            return self._tokenizer.encode(prompt)
        return self._tokenizer.encode_chat([{"role": "user", "content": prompt}])

    def decode(self, tokens: Sequence[int]) -> str:
        """The text of these tokens, special ones included."""
        return self._tokenizer.decode(self._predictor.known(tokens), special=True)

    def logits(self, tokens: Sequence[int]) -> Logits:
        """The logits after each token: float32, (tokens, vocabulary)."""
        return self.logits_batch([tokens])[0]

    def logits_batch(self, sequences: Sequence[Sequence[int]]) -> list[Logits]:
        return self._predictor.logits([self._predictor.checked(s, room=0) for s in sequences])

    def stream(self, prompt: Prompt, *, raw: bool = False, **settings: Unpack[Settings]) -> Stream:
        return Stream(self, self._prompt(prompt, raw), self._sampling(settings))

    def generate(
        self, prompt: Prompt, *, raw: bool = False, **settings: Unpack[Settings]
    ) -> Generation:
        return self.generate_batch([prompt], raw=raw, **settings)[0]

    def generate_batch(
        self, prompts: Sequence[Prompt], *, raw: bool = False, **settings: Unpack[Settings]
    ) -> list[Generation]:
        """What `generate` gives for each prompt, worked out together."""
        if isinstance(prompts, str):
            raise InputError("generate_batch takes a list of prompts; for one, use generate")
        sampling, encoded = self._sampling(settings), [self._prompt(p, raw) for p in prompts]
        steps: list[list[Step]] = [[] for _ in encoded]
        for step in self._predictor.produce(encoded, sampling) if encoded else ():
            steps[step.sequence].append(step)
        return [self._generation(p, sampling, s) for p, s in zip(encoded, steps, strict=True)]

    def replay(self, transcript: Transcript) -> Difference | None:
        """The first token at which this model parts from a generation or receipt, if any does."""
        if not isinstance(transcript, Transcript):
            raise InputError("replay takes a generation, or a receipt from read_receipt")
        # Whoever sent the receipt may have sent the folder too.
        if self._hides_hub and isinstance(transcript, Receipt):
            raise InputError(
                f"a folder here has the name of a Hugging Face model: say {self.name} for the "
                "folder, or OWNER/NAME@COMMIT for the published model"
            )
        return file_difference(transcript.files, self.files) or self._predictor.replay(transcript)

    def _prompt(self, prompt: Prompt, raw: bool) -> tuple[int, ...]:
        if isinstance(prompt, bytes):
            raise InputError("a prompt is text, messages or tokens, not bytes; decode it first")
        if not isinstance(prompt, Iterable):
            raise InputError(f"a prompt is text, messages or tokens, not {prompt!r}")
        if isinstance(prompt, str) or any(isinstance(item, Mapping) for item in prompt):
            prompt = self.encode(cast(str | Messages, prompt), raw=raw)
        return self._predictor.checked(prompt, room=1)

    def _sampling(self, settings: Settings) -> Sampling:
        return replace(self._defaults, **check_settings(settings))

    def _generation(
        self, prompt: Sequence[int], sampling: Sampling, steps: Sequence[Step]
    ) -> Generation:
        spoken = (step.token for step in steps if step.stop != "end_token")
        return Generation(
            prompt_tokens=tuple(prompt),
            sampling=sampling,
            tokens=tuple(step.token for step in steps),
            logits_sha256=tuple(step.logits_sha256 for step in steps),
            text="".join(self._tokenizer.pieces(prompt, spoken)),
            stop=cast(Stop, steps[-1].stop),
            model=self.name,
            files=self.files,
            device=self.device,
        )
