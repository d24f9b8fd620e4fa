"""Derives a response again: its prompt's tokens, and each choice's tokens, text and stop."""

from collections.abc import Iterator
from dataclasses import replace

from samebits.model.request import Choice, Request, Response, Token
from samebits.model.transcript import Difference
from samebits.model.v2.choosing import Chooser, Rows
from samebits.model.v2.network import Cache, Network
from samebits.model.v2.requests import Requests
from samebits.model.v2.writing import Writer


def replay(
    network: Network, requests: Requests, cache: Cache, claim: Response
) -> Difference | None:
    """The claimed tokens run as a prompt does, and each must be what the ones before it give."""
    request = claim.request
    again = requests.make(request.prompt, request.messages is None, vars(request.settings))
    if again.prompt_tokens != request.prompt_tokens:
        return Difference(None, "its tokens are not those of its text", subject="the prompt")
    for index, choice in enumerate(claim.choices):
        derived = _derived(network, cache, Chooser(request, index), choice)
        if difference := _compared(Writer(requests, request), choice, derived):
            return replace(difference, choice=index if claim.choices[1:] else None)
    return None


def _derived(network: Network, cache: Cache, chooser: Chooser, choice: Choice) -> Iterator[Token]:
    """The token that follows the prompt and each run of the claimed ones that could be its own."""
    shape, prompt = network.shape, chooser.request.prompt_tokens
    claimed = [token.id for token in choice.tokens[: most_tokens(network, chooser.request)]]
    tokens = [*prompt, *(min(token, shape.vocabulary - 1) for token in claimed[:-1])]
    first = len(prompt) - 1
    # The first choice leaves the prompt in the cache.
    for span, states in network.through(cache, tokens, first if chooser.index else 0, first):
        steps = [position - first for position in span]
        rows = Rows([chooser] * len(steps), len(states), shape.vocabulary, network.device)
        said = tokens[len(prompt) :] if chooser.settings.penalises else []
        chosen, _ = network.choose(states, rows, steps, rows.penalties([said[:n] for n in steps]))
        for step, record in zip(steps, network.read([chosen])[0], strict=False):
            yield chooser.token(record, shape.width, step)


def most_tokens(network: Network, request: Request) -> int:
    """The most that a choice can have."""
    return min(request.settings.max_tokens, network.shape.context - len(request.prompt_tokens))


def _compared(writer: Writer, choice: Choice, derived: Iterator[Token]) -> Difference | None:
    for step, claimed in enumerate(choice.tokens):
        if writer.stop:
            return Difference(step, f"the text stops before it ({writer.stop})")
        if (token := next(derived)) != claimed:
            return Difference(step, _reason(token, claimed))
        writer.take(token)
    if not writer.stop:
        return Difference(len(choice.tokens), "it is missing, though nothing stops the text there")
    if writer.stop != choice.stop:
        reason = f"it is {writer.stop} here, not {choice.stop}"
        return Difference(None, reason, subject="the reason for stopping")
    if writer.choice.text != choice.text:
        return Difference(None, "it is not that of its tokens", subject="the text")
    return None


def _reason(token: Token, claimed: Token) -> str:
    if token.state_sha256 != claimed.state_sha256:
        return f"its state hashes to {token.state_sha256} here, not {claimed.state_sha256}"
    if token.id != claimed.id:
        return f"this state and these settings give {token.id}, not {claimed.id}"
    if token.logprob != claimed.logprob:
        return f"its log-probability is {token.logprob} here, not {claimed.logprob}"
    return "its likeliest alternatives, or their log-probabilities, are others here"
