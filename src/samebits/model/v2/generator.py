"""A loaded model of `numerics` 2."""

from collections.abc import Generator as Yields
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from samebits.errors import InputError
from samebits.model.files import CONFIG, ModelFiles
from samebits.model.prompts import Prompt
from samebits.model.receipt import Signable
from samebits.model.request import BadSetting, Request, Response, ranged
from samebits.model.transcript import Difference
from samebits.model.v2.engine import DEFAULT_BATCH, Engine
from samebits.model.v2.families import read_architecture
from samebits.model.v2.forward import Decoder
from samebits.model.v2.jobs import Job, Update
from samebits.model.v2.network import Cache, Network
from samebits.model.v2.replay import most_tokens, replay
from samebits.model.v2.requests import Requests
from samebits.model.v2.sizes import PAGE, pages_for, power_of_two
from samebits.model.v2.weights import load_weights
from samebits.reference.words import Floats
from samebits.runtime.device import Device

MOST_BATCH = 1024

# The most that a cache takes unless it is asked to, on an adapter and on the host.
_ADAPTER_BYTES, _HOST_BYTES = 4 << 30, 1 << 30

# A cache is never smaller, so that it and its traces fit the next prompt too.
_LEAST_PAGES = 8


@dataclass(frozen=True)
class Generation(Response, Signable):
    """A response that can be signed."""


class Generator:
    def __init__(self, files: ModelFiles, device: Device, chunk: int) -> None:
        config = files.document(CONFIG)
        shape = read_architecture(config, str(files.path(CONFIG)))
        self._requests = Requests.of(files, config, shape)
        self.prompter = self._requests.prompter
        self._network = Network(Decoder(shape, load_weights(files, shape, device)), device, chunk)
        self._origin = files.name, dict(sorted(files.sha256.items())), device.name
        # An engine is lent to one piece of work at a time, and the last is kept for the next.
        self._idle: list[Engine] = []

    def engine(self, cache_tokens: int | None, batch: int, queue: int) -> Engine:
        network, batch = self._network, ranged("batch", batch, int, 1, MOST_BATCH)
        if cache_tokens is None:
            pages = min(self._usual_pages, batch * pages_for(network.shape.context))
        else:
            pages = pages_for(
                ranged("cache_tokens", cache_tokens, int, 1, network.most_pages * PAGE)
            )
        queue = ranged("queue", queue, int, 1, 2**31)
        return Engine(network, self._requests, self._origin, pages=pages, batch=batch, queue=queue)

    def logits(self, sequences: Sequence[Sequence[int]]) -> list[Floats]:
        network = self._network
        cache = self._cache(max(map(len, sequences), default=0))
        results = [np.empty((len(s), network.shape.vocabulary), np.float32) for s in sequences]
        for tokens, result in zip(sequences, results, strict=True):
            for span, states in network.through(cache, tokens, 0, 0):
                result[span.start : span.stop] = np.asarray(network.logits(states)[: len(span)])
        return results

    def stream(
        self, prompt: Prompt, raw: bool, settings: Mapping[str, Any]
    ) -> Yields[str, None, Generation]:
        request = self._requests.make(prompt, raw, settings)
        if request.settings.n > 1:
            raise BadSetting("n", "a stream has one choice; for several, use generate")
        return self._stream(request)

    def generate(
        self, prompts: Sequence[Prompt], raw: bool, settings: Sequence[Mapping[str, Any]]
    ) -> list[Generation]:
        pairs = zip(prompts, settings, strict=True)
        requests = [self._requests.make(prompt, raw, given) for prompt, given in pairs]
        jobs = {id(update.job.request): update.job for update in self._updates(requests)}
        return [_generation(jobs[id(request)]) for request in requests]

    def replay(self, claim: Response) -> Difference | None:
        prompt = self.prompter.checked(claim.prompt_tokens, room=1)
        longest = max(len(choice.tokens) for choice in claim.choices)
        cache = self._cache(len(prompt) + min(longest, most_tokens(self._network, claim.request)))
        return replay(self._network, self._requests, cache, claim)

    @property
    def _usual_pages(self) -> int:
        network = self._network
        budget = _ADAPTER_BYTES if network.device.adapter else _HOST_BYTES
        return min(max(budget // network.page_bytes, 1), network.most_pages)

    def _rounded(self, pages: int) -> int:
        """One of few sizes, and never far more than was asked for."""
        if pages > (most := self._network.most_pages):
            raise InputError(f"a cache of this model holds at most {most * PAGE} tokens")
        return min(pages + -pages % max(power_of_two(pages) // 4, _LEAST_PAGES), most)

    def _cache(self, tokens: int) -> Cache:
        return Cache(self._network, self._rounded(pages_for(tokens) or 1))

    def _stream(self, request: Request) -> Yields[str, None, Generation]:
        for update in self._updates([request]):
            if update.text:
                yield update.text
        return _generation(update.job)

    def _updates(self, requests: Sequence[Request]) -> Iterator[Update]:
        """An engine whose work is interrupted is not used again."""
        network = self._network
        each = [pages_for(len(r.prompt_tokens) + most_tokens(network, r)) for r in requests]
        together = sum(pages * r.settings.n for pages, r in zip(each, requests, strict=True))
        pages = self._rounded(max(*each, min(together, self._usual_pages)))
        engine = self._idle.pop() if self._idle else None
        if engine is None or engine.cache_tokens < pages * PAGE:
            del engine  # Its memory goes before the next one's is taken.
            engine = self.engine(pages * PAGE, DEFAULT_BATCH, 2**31)
        for request in requests:
            engine.submit(request)
        while engine.busy:
            for update in engine.step():
                if update.error:
                    raise update.error
                yield update
        self._idle[:] = [engine]


def _generation(job: Job) -> Generation:
    return Generation(**vars(job.response))
