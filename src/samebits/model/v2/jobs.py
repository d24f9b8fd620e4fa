"""A request that an engine has taken, its choices as they grow, and what is reported of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from samebits.errors import InputError, SamebitsError
from samebits.model.request import Request, Response, Stop, Token
from samebits.model.v2.choosing import Chooser
from samebits.model.v2.pages import Holding
from samebits.model.v2.requests import Requests
from samebits.model.v2.writing import Writer
from samebits.reference.words import Floats


@dataclass(eq=False)
class Job:
    """It ends with a `response` or an `error`, unless it is `cancelled`.

    `cached_tokens` of its prompt were found in the cache.
    """

    request: Request
    response: Response | None = None
    error: SamebitsError | None = None
    cancelled: bool = False
    cached_tokens: int = 0


class Update(NamedTuple):
    """What a step added to the choice `index` of a job. It is the job's `last`, or more follow."""

    job: Job
    index: int  # type: ignore[assignment]
    text: str = ""
    tokens: tuple[Token, ...] = ()
    stop: Stop | None = None
    error: SamebitsError | None = None
    last: bool = False


class Strand:
    """One choice. `tokens` are the prompt's and then its own. `fellows` are all of its job's."""

    def __init__(self, job: Job, index: int, requests: Requests, fellows: list["Strand"]) -> None:
        self.job, self.index, self.fellows = job, index, fellows
        self.tokens = list(job.request.prompt_tokens)
        self.chooser, self.writer = Chooser(job.request, index), Writer(requests, job.request)
        self.held = Holding()

    @property
    def step(self) -> int:
        return len(self.writer.tokens)

    @property
    def produced(self) -> Sequence[int]:
        """Its own tokens, if a penalty needs them."""
        penalised = self.job.request.settings.penalises
        return self.tokens[len(self.job.request.prompt_tokens) :] if penalised else ()

    @property
    def unread(self) -> int:
        """How many tokens are not in the cache."""
        return len(self.tokens) - self.held.filled

    @property
    def is_over(self) -> bool:
        return bool(self.writer.stop or self.job.cancelled or self.job.error)

    def take(self, records: Floats, width: int) -> Update:
        """Takes a token from each step's record, until one stops it."""
        first, text = self.step, ""
        for record in records:
            try:
                token = self.chooser.token(record, width, self.step)
            except InputError as error:
                self.job.error = error
                return Update(self.job, self.index, error=error, last=True)
            self.tokens.append(token.id)
            text += self.writer.take(token)
            if self.writer.stop:
                break
        last = bool(self.writer.stop) and all(strand.writer.stop for strand in self.fellows)
        tokens = tuple(self.writer.tokens[first:])
        return Update(self.job, self.index, text, tokens, self.writer.stop, last=last)
