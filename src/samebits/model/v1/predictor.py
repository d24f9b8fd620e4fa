"""A model at the level of tokens: scoring them, producing them, and replaying a transcript."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from samebits.model.request import Stop
from samebits.model.transcript import Difference, Sampling, Transcript
from samebits.model.v1.architecture import Architecture
from samebits.model.v1.cache import Logits, Rows
from samebits.model.v1.passes import Passes
from samebits.model.v1.sampling import choose
from samebits.plan import sha256_hex


def logits_digest(logits: Logits) -> str:
    return sha256_hex(logits.astype("<f4", copy=False).tobytes())


class Step(NamedTuple):
    """One token of one sequence of a batch. `stop` says why it is the last, if it is."""

    sequence: int
    token: int
    logits_sha256: str
    stop: Stop | None


@dataclass(frozen=True)
class Predictor:
    shape: Architecture
    passes: Passes
    end_tokens: frozenset[int]

    def logits(self, sequences: Sequence[Sequence[int]]) -> list[Logits]:
        """For each sequence, the logits after each of its tokens."""
        if not sequences:
            return []
        results = [np.empty((len(s), self.shape.vocabulary), np.float32) for s in sequences]
        with self.passes.cache([len(tokens) for tokens in sequences]) as (cache, starts):
            rows = [
                Rows.of(tokens, start=start, position=0, wanted=len(tokens))
                for tokens, start in zip(sequences, starts, strict=True)
            ]
            places = (row for result in results for row in result)
            for row, logits in zip(places, self.passes.logits(cache, Rows.join(rows)), strict=True):
                row[:] = logits
        return results

    def produce(
        self, prompts: Sequence[Sequence[int]], settings: Sequence[Sampling]
    ) -> Generator[Step, None, None]:
        """Continues all the prompts together, one pass for each token, until each has stopped."""
        lengths = [
            min(len(prompt) + sampling.max_tokens, self.shape.context)
            for prompt, sampling in zip(prompts, settings, strict=True)
        ]
        with self.passes.cache(lengths) as (cache, starts):
            waiting = {
                index: Rows.of(prompt, start=starts[index], position=0, wanted=1)
                for index, prompt in enumerate(prompts)
            }
            step = 0
            while waiting:
                running, waiting = waiting, {}
                batch = self.passes.logits(cache, Rows.join(list(running.values())))
                for index, logits in zip(running, batch, strict=True):
                    token = choose(settings[index], logits, step)
                    stop = self._stop(prompts[index], settings[index], step, token)
                    yield Step(index, token, logits_digest(logits), stop)
                    if not stop:
                        start, position = starts[index], len(prompts[index]) + step
                        waiting[index] = Rows.of([token], start=start, position=position, wanted=1)
                step += 1

    def replay(self, claim: Transcript) -> Difference | None:
        """Runs the prompt and the claimed tokens as one batch of rows, and checks every choice."""
        prompt, sampling = claim.prompt_tokens, claim.sampling
        count, stop = 0, None
        for count, token in enumerate(claim.tokens, 1):
            stop = self._stop(prompt, sampling, count - 1, token)
            if stop or not 0 <= token < self.shape.vocabulary:
                break
        rows = Rows.of(prompt + claim.tokens[: count - 1], start=0, position=0, wanted=count)
        with self.passes.cache([len(rows)]) as (cache, _):
            for step, logits in enumerate(self.passes.logits(cache, rows)):
                if (digest := logits_digest(logits)) != (claimed := claim.logits_sha256[step]):
                    return Difference(step, f"its logits hash to {digest} here, not {claimed}")
                if (token := choose(sampling, logits, step)) != claim.tokens[step]:
                    return Difference(
                        step, f"these logits and settings give {token}, not {claim.tokens[step]}"
                    )
        if count < len(claim.tokens):
            return Difference(count, f"the text stops before it ({stop})")
        if not stop:
            return Difference(count, "it is missing, though nothing stops the text there")
        return None

    def _stop(
        self, prompt: Sequence[int], sampling: Sampling, step: int, token: int
    ) -> Stop | None:
        if token in self.end_tokens:
            return "end_token"
        if step + 1 >= sampling.max_tokens:
            return "max_tokens"
        return "context" if len(prompt) + step + 1 >= self.shape.context else None
