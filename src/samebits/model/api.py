"""The Python API: a loaded model, and what it generates."""

from __future__ import annotations

import os
from collections.abc import Generator, Iterable, Mapping, Sequence
from typing import Any, TypedDict, Unpack

from samebits.errors import InputError
from samebits.hub import is_hub_name
from samebits.model.files import ModelFiles
from samebits.model.prompts import Prompt
from samebits.model.receipt import Receipt, SignedResponse, numerics_of
from samebits.model.request import Response
from samebits.model.text import Messages
from samebits.model.transcript import Difference, Transcript, file_difference
from samebits.model.v1 import generator as v1
from samebits.model.v1.cache import Logits
from samebits.model.v1.passes import DEFAULT_CHUNK
from samebits.model.v2 import generator as v2
from samebits.model.v2.engine import DEFAULT_BATCH, DEFAULT_QUEUE, Engine
from samebits.model.v2.requests import given_settings
from samebits.runtime.choosing import quickest
from samebits.runtime.device import Device

Generation = v1.Generation | v2.Generation


class Settings(TypedDict, total=False):
    """One left out, or None, takes the model's default. From `min_p` on they need numerics 2."""

    max_tokens: int | None
    temperature: float | None
    top_k: int | None
    top_p: float | None
    seed: int | Sequence[int] | None
    min_p: float | None
    n: int | None
    stop: str | Sequence[str] | None
    presence_penalty: float | None
    frequency_penalty: float | None
    repetition_penalty: float | None
    logit_bias: Mapping[int, float] | None
    logprobs: int | None


def chosen_numerics(files: ModelFiles, asked: int | None) -> int:
    """Without one that is `asked` for, it is 1 for the models that release 0.1.0 loads."""
    if asked is None:
        return 1 if v1.loads(files) else 2
    if type(asked) is not int or asked not in (1, 2):
        raise InputError(f"numerics is {asked!r}; it must be 1 or 2")
    return asked


class Stream:
    """Iterates over a generation's text as it is produced."""

    def __init__(self, pieces: Generator[str, None, Generation]) -> None:
        self._pieces = pieces
        self._result: Generation | None = None

    def __iter__(self) -> Stream:
        return self

    def __next__(self) -> str:
        try:
            return next(self._pieces)
        except StopIteration as end:
            self._result = self._result or end.value
            raise StopIteration from None

    def result(self) -> Generation:
        """The whole generation. Whatever is left of it is produced first."""
        for _ in self:
            pass
        if not self._result:
            raise InputError("this stream was interrupted, so it has no result; start another")
        return self._result


class Model:
    """A language model on a device. Its results do not depend on which device."""

    def __init__(
        self,
        name: str | os.PathLike[str],
        *,
        device: str | Device = "auto",
        chunk: int = DEFAULT_CHUNK,
        numerics: int | None = None,
    ) -> None:
        """Loads a folder or a Hugging Face name. A pass takes at most `chunk` tokens.

        `numerics` is by default 1 for the models that release 0.1.0 loads, and otherwise 2.
        """
        if type(chunk) is not int or chunk < 1:
            raise InputError(f"chunk is {chunk!r}; it must be a whole number, 1 or more")
        chosen = quickest(device)
        if chosen.arithmetic in ("pinned", "native"):
            raise InputError(
                f"the arithmetic {chosen.arithmetic} does not give the same bits everywhere; "
                "run a model in auto or soft"
            )
        files = ModelFiles.locate(name)
        self.numerics = chosen_numerics(files, numerics)
        self._generator = (v1.Generator, v2.Generator)[self.numerics - 1](files, chosen, chunk)
        self._prompter = self._generator.prompter
        self._hides_hub = isinstance(name, str) and is_hub_name(name) and not files.hub
        self.name = files.name
        self.files: Mapping[str, str] = dict(sorted(files.sha256.items()))
        self.device = chosen.name

    def encode(self, prompt: str | Messages, *, raw: bool = False) -> list[int]:
        """A prompt's tokens. Text is a user's turn, unless `raw` or there is no chat template."""
        return self._prompter.encode(prompt, raw)

    def decode(self, tokens: Sequence[int]) -> str:
        """The text of these tokens, special ones included."""
        return self._prompter.tokenizer.decode(self._prompter.known(tokens), special=True)

    def logits(self, tokens: Sequence[int]) -> Logits:
        """The logits after each token: float32, (tokens, vocabulary)."""
        return self.logits_batch([tokens])[0]

    def logits_batch(self, sequences: Sequence[Sequence[int]]) -> list[Logits]:
        return self._generator.logits([self._prompter.checked(s, room=0) for s in sequences])

    def stream(self, prompt: Prompt, *, raw: bool = False, **settings: Unpack[Settings]) -> Stream:
        return Stream(self._generator.stream(prompt, raw, *_for_each(1, settings)))

    def generate(
        self, prompt: Prompt, *, raw: bool = False, **settings: Unpack[Settings]
    ) -> Generation:
        return self.generate_batch([prompt], raw=raw, **settings)[0]

    def generate_batch(
        self, prompts: Sequence[Prompt], *, raw: bool = False, **settings: Unpack[Settings]
    ) -> list[Generation]:
        """What `generate` gives for each prompt, worked out together. Each may have its `seed`."""
        if isinstance(prompts, str):
            raise InputError("generate_batch takes a list of prompts; for one, use generate")
        each = _for_each(len(prompts := list(prompts)), settings)
        return list(self._generator.generate(prompts, raw, each)) if prompts else []

    def engine(
        self,
        *,
        cache_tokens: int | None = None,
        batch: int = DEFAULT_BATCH,
        queue: int = DEFAULT_QUEUE,
    ) -> Engine:
        """An engine with a cache of its own, which takes requests while it works on others."""
        if not isinstance(self._generator, v2.Generator):
            raise InputError("an engine needs a model that was loaded with numerics=2")
        return self._generator.engine(cache_tokens, batch, queue)

    def replay(self, transcript: Transcript | Response) -> Difference | None:
        """The first token at which this model parts from a generation or receipt, if any does."""
        if not isinstance(transcript, Transcript | Response):
            raise InputError("replay takes a generation, or a receipt from read_receipt")
        # Whoever sent the receipt may have sent the folder too.
        if self._hides_hub and isinstance(transcript, Receipt | SignedResponse):
            raise InputError(
                f"a folder here has the name of a Hugging Face model: say {self.name} for the "
                "folder, or OWNER/NAME@COMMIT for the published model"
            )
        if (needed := numerics_of(transcript)) != self.numerics:
            raise InputError(f"it was made with numerics {needed}: load the model with that")
        claim: Any = transcript
        return file_difference(claim.files, self.files) or self._generator.replay(claim)


def _for_each(count: int, settings: Settings) -> list[dict[str, Any]]:
    """The settings that are given, for each of so many sequences."""
    given = given_settings(settings)
    if not isinstance(seeds := given.get("seed"), Iterable) or isinstance(seeds, str | bytes):
        return [given] * count
    if len(seeds := list(seeds)) != count:
        raise InputError(
            f"seed has {len(seeds)} numbers; give one, or {count}: one for each prompt"
        )
    return [given | {"seed": seed} for seed in seeds]
