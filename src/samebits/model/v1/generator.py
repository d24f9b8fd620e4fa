"""A loaded model of `numerics` 1."""

from collections.abc import Generator as Yields
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, fields, replace
from typing import Any, cast

from samebits.errors import InputError
from samebits.model.files import CONFIG, GENERATION_CONFIG, ModelFiles
from samebits.model.prompts import Prompt, Prompter
from samebits.model.receipt import Signable
from samebits.model.request import BadSetting, Stop
from samebits.model.text import Tokenizer
from samebits.model.transcript import Difference, Sampling, Transcript
from samebits.model.v1.architecture import Architecture
from samebits.model.v1.cache import Engine, Logits
from samebits.model.v1.passes import Passes
from samebits.model.v1.predictor import Predictor, Step
from samebits.model.v1.sampling import model_defaults
from samebits.model.v1.weights import load_weights
from samebits.runtime.device import Device


@dataclass(frozen=True)
class Generation(Transcript, Signable):
    """A transcript with its text, and why it stopped."""

    text: str
    stop: Stop


def _configured(files: ModelFiles) -> tuple[Architecture, Sampling, frozenset[int]]:
    shape = Architecture.from_config(files.document(CONFIG), str(files.path(CONFIG)))
    document = files.document(GENERATION_CONFIG, optional=True)
    return shape, *model_defaults(document, str(files.path(GENERATION_CONFIG)))


def loads(files: ModelFiles) -> bool:
    """Whether it implements all that the model's configs ask for."""
    try:
        _configured(replace(files, sha256={}))
    except InputError:
        return False
    return True


def check_settings(settings: Mapping[str, Any]) -> None:
    if later := sorted(settings.keys() - {field.name for field in fields(Sampling)}):
        raise BadSetting(
            later[0],
            f"numerics 1 does not implement the setting {', '.join(later)}; choose numerics 2",
        )
    Sampling(**settings)


class Generator:
    def __init__(self, files: ModelFiles, device: Device, chunk: int) -> None:
        shape, self._defaults, end_tokens = _configured(files)
        self.prompter = Prompter(Tokenizer(files), shape.vocabulary, shape.context)
        passes = Passes(Engine(device, shape, load_weights(files, shape)), shape, chunk)
        self._predictor = Predictor(shape, passes, end_tokens or shape.end_tokens)
        self._origin = files.name, dict(sorted(files.sha256.items())), device.name

    def logits(self, sequences: Sequence[Sequence[int]]) -> list[Logits]:
        return self._predictor.logits(sequences)

    def stream(
        self, prompt: Prompt, raw: bool, settings: Mapping[str, Any]
    ) -> Yields[str, None, Generation]:
        return self._stream(self.prompter.tokens(prompt, raw), self._sampling(settings))

    def generate(
        self, prompts: Sequence[Prompt], raw: bool, settings: Sequence[Mapping[str, Any]]
    ) -> list[Generation]:
        each = list(map(self._sampling, settings))
        encoded = [self.prompter.tokens(prompt, raw) for prompt in prompts]
        steps: list[list[Step]] = [[] for _ in encoded]
        for step in self._predictor.produce(encoded, each):
            steps[step.sequence].append(step)
        return list(map(self._generation, encoded, each, steps))

    def replay(self, transcript: Transcript) -> Difference | None:
        self.prompter.checked(transcript.prompt_tokens, room=1)
        return self._predictor.replay(transcript)

    def _sampling(self, settings: Mapping[str, Any]) -> Sampling:
        check_settings(settings)
        return replace(self._defaults, **settings)

    def _stream(self, prompt: Sequence[int], sampling: Sampling) -> Yields[str, None, Generation]:
        steps: list[Step] = []

        def tokens() -> Iterator[int]:
            with closing(self._predictor.produce([prompt], [sampling])) as produced:
                for step in produced:
                    steps.append(step)
                    if step.stop != "end_token":
                        yield step.token

        yield from self.prompter.tokenizer.pieces(prompt, tokens())
        return self._generation(prompt, sampling, steps)

    def _generation(
        self, prompt: Sequence[int], sampling: Sampling, steps: Sequence[Step]
    ) -> Generation:
        spoken = (step.token for step in steps if step.stop != "end_token")
        return Generation(
            *self._origin,
            prompt_tokens=tuple(prompt),
            sampling=sampling,
            tokens=tuple(step.token for step in steps),
            logits_sha256=tuple(step.logits_sha256 for step in steps),
            text="".join(self.prompter.tokenizer.pieces(prompt, spoken)),
            stop=cast(Stop, steps[-1].stop),
        )
