"""Answers one request for a completion."""

import asyncio
import hashlib
import json
from collections.abc import AsyncIterator
from typing import Any

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from starlette.responses import Response
from starlette.types import Send

from samebits.errors import InputError
from samebits.model.api import Model
from samebits.model.receipt import sign_receipt
from samebits.model.request import BadSetting, Request, TooLong
from samebits.model.v2.engine import Engine
from samebits.server import parameters
from samebits.server.answers import Answer, usage
from samebits.server.parameters import Asked
from samebits.server.pump import Pump, Ticket
from samebits.server.wire import ApiError, Document, encoded, event, parsed, respond

# OpenAI's defaults: the tokens of a text completion, and the temperature.
_TEXT_TOKENS, _TEMPERATURE = 16, 1.0

_STREAM_HEADERS = [
    (b"content-type", b"text/event-stream; charset=utf-8"),
    (b"cache-control", b"no-cache"),
    (b"x-accel-buffering", b"no"),
]


class Service:
    """A model under a name, with the key that signs its receipts."""

    def __init__(self, model: Model, engine: Engine, name: str, key: Ed25519PrivateKey) -> None:
        self.name, self.engine, self.key, self.pump = name, engine, key, Pump(engine)
        self._names = {name, model.name}
        self._fingerprint = "fp_" + hashlib.sha256(encoded(dict(model.files))).hexdigest()[:16]
        self._temperature = engine.request([0]).settings.temperature or _TEMPERATURE

    def warm_up(self) -> None:
        """Compiles the first kernels before a client waits for them, and shows that they work."""
        self.engine.submit(self.engine.request([0], max_tokens=2, temperature=self._temperature))
        while self.engine.busy:
            for update in self.engine.step():
                if update.error:
                    raise update.error

    def require_name(self, name: str) -> None:
        if name not in self._names:
            message = f"this server has only the model {self.name}"
            raise ApiError(message, "model", status=404, code="model_not_found")

    async def answer(self, body: bytes, send: Send, *, chat: bool) -> Response | None:
        """Returns the response, or else streams it."""
        asked, requests = await asyncio.to_thread(self._read, body, chat)
        answer = Answer(asked, self._fingerprint, self.engine.spelling)
        with self.pump.running(requests) as ticket:
            if asked.stream:
                await _stream(self._events(asked, answer, ticket), send)
                return None
            while not ticket.is_done:
                await ticket.updates()

        def whole() -> Response:
            return respond(answer.whole(_responses(ticket), self._closing(asked, ticket)))

        return await asyncio.to_thread(whole)

    async def _events(self, asked: Asked, answer: Answer, ticket: Ticket) -> AsyncIterator[bytes]:
        first = {job: at * asked.settings.get("n", 1) for at, job in enumerate(ticket.jobs)}
        while not ticket.is_done:
            yield b"".join(
                event(chunk)
                for new in await ticket.updates()
                for chunk in answer.chunks(
                    first[new.job] + new.index, new.text, new.tokens, new.stop
                )
            )
        if asked.usage or asked.receipt:
            yield event(answer.last_chunk(await asyncio.to_thread(self._closing, asked, ticket)))
        yield b"data: [DONE]\n\n"

    def _closing(self, asked: Asked, ticket: Ticket) -> Document:
        responses, cached = _responses(ticket), sum(job.cached_tokens for job in ticket.jobs)
        closing: Document = {"usage": usage(responses, cached)}
        if asked.receipt:
            try:
                receipts = [json.loads(sign_receipt(each, self.key)) for each in responses]
            except InputError as error:
                raise ApiError(str(error), "receipt") from None
            closing |= {"receipts": receipts} if receipts[1:] else {"receipt": receipts[0]}
        return closing

    def _read(self, body: bytes, chat: bool) -> tuple[Asked, list[Request]]:
        asked = parameters.read(parsed(body), chat=chat)
        self.require_name(asked.model)
        if chat and not self.engine.has_template:
            raise ApiError("this model has no chat template; use /v1/completions", "messages")
        requests = [self._request(asked, prompt) for prompt in asked.prompts]
        if sum(request.settings.n for request in requests) > self.engine.queue:
            raise ApiError(f"this server takes at most {self.engine.queue} choices at once", "n")
        return asked, requests

    def _request(self, asked: Asked, prompt: Any) -> Request:
        part, context = "messages" if asked.chat else "prompt", self.engine.context
        most = context if asked.chat else _TEXT_TOKENS
        settings = {"max_tokens": most, "temperature": self._temperature} | asked.settings
        try:
            request = self.engine.request(prompt, raw=isinstance(prompt, str), **settings)
        except BadSetting as error:
            name = asked.spellings.get(error.name, error.name)
            message = str(error).replace(error.name, name, 1)
            raise ApiError(message, name, code="invalid_value") from None
        except TooLong as error:
            raise ApiError(str(error), part, code="context_length_exceeded") from None
        except InputError as error:
            raise ApiError(str(error), part) from None
        length, wanted = len(request.prompt_tokens), asked.settings.get("max_tokens", 0)
        if length + wanted > context:
            raise ApiError(
                f"the context holds {context} tokens, and this request needs {length} for its "
                f"{part} and {wanted} for its answer",
                part,
                code="context_length_exceeded",
            )
        return request


def _responses(ticket: Ticket) -> list[Any]:
    """Only a job whose every choice has stopped has one, so no failed job is ever signed."""
    responses = [job.response for job in ticket.jobs]
    assert None not in responses
    return responses


async def _stream(events: AsyncIterator[bytes], send: Send) -> None:
    """The headers wait for the first token, so that an error before it has its own status."""

    async def write(data: bytes, more: bool = True) -> None:
        await send({"type": "http.response.body", "body": data, "more_body": more})

    first, last = await anext(events), b""
    await send({"type": "http.response.start", "status": 200, "headers": _STREAM_HEADERS})
    await write(first)
    try:
        async for data in events:
            await write(data)
    except ApiError as error:
        last = event(error.document)
    await write(last, more=False)
