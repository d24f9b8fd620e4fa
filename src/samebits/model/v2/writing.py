"""Turns a choice's tokens into its text, and says where it stops."""

from samebits.model.request import Choice, Request, Stop, Token
from samebits.model.text import Decoder
from samebits.model.v2.requests import Requests

# Tokens that complete no character are decoded again with each that follows, up to this many.
_MOST_HELD = 64


class Writer:
    """Text that may be the start of a stop string is held back until that is known."""

    def __init__(self, requests: Requests, request: Request) -> None:
        self.tokens: list[Token] = []
        self.stop: Stop | None = None
        self._settings, self._ends = request.settings, requests.end_tokens
        self._decoder = Decoder(requests.tokenizer, request.prompt_tokens, _MOST_HELD)
        self._room = requests.prompter.context - len(request.prompt_tokens)
        self._pieces: list[str] = []
        self._held = ""

    @property
    def left(self) -> int:
        """The most tokens that it may still take."""
        return min(self._settings.max_tokens, self._room) - len(self.tokens)

    @property
    def choice(self) -> Choice:
        assert self.stop
        return Choice(tuple(self.tokens), "".join(self._pieces), self.stop)

    def take(self, token: Token) -> str:
        """The text that is now certain."""
        self.tokens.append(token)
        text, stops = self._held, self._settings.stop
        if token.id in self._ends:
            self.stop = "end_token"
        else:
            text += self._decoder.take(token.id)
            if not self.left:
                full = len(self.tokens) == self._settings.max_tokens
                self.stop = "max_tokens" if full else "context"
        if self.stop:
            text += self._decoder.rest
        if found := [at for stop in stops if (at := text.find(stop)) >= 0]:
            self.stop, text = "stop", text[: min(found)]
        certain = len(text) if self.stop or not stops else _certain(text, stops)
        self._pieces.append(text[:certain])
        self._held = text[certain:]
        return text[:certain]


def _certain(text: str, stops: tuple[str, ...]) -> int:
    """The length before the longest end of the text with which a stop string starts."""
    starts = (at for at in range(len(text)) if any(s.startswith(text[at:]) for s in stops))
    return next(starts, len(text))
