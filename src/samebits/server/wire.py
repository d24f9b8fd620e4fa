"""JSON over HTTP: bodies in, and documents, events and errors out."""

import json
from collections import Counter
from typing import Any, NoReturn

from starlette.requests import Request
from starlette.responses import Response

Document = dict[str, Any]

LARGEST_BODY = 4 << 20

_TYPES = {401: "authentication_error", 429: "rate_limit_error"}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}


class ApiError(Exception):
    """An error in OpenAI's form. `param` names the part of the request that is at fault."""

    def __init__(
        self, message: str, param: str | None = None, *, status: int = 400, code: str | None = None
    ) -> None:
        super().__init__(message)
        kind = _TYPES.get(status, "server_error" if status >= 500 else "invalid_request_error")
        self.status = status
        self.document = {"error": {"message": message, "type": kind, "param": param, "code": code}}

    def response(self) -> Response:
        return respond(self.document, self.status)


def encoded(document: Document) -> bytes:
    """In ASCII, so that no text can end a line of an event."""
    return json.dumps(document, separators=(",", ":"), allow_nan=False).encode()


def event(document: Document) -> bytes:
    return b"data: " + encoded(document) + b"\n\n"


def respond(document: Document, status: int = 200) -> Response:
    return Response(encoded(document), status, _HEADERS.get(status), "application/json")


async def body_of(request: Request) -> bytes:
    # A page on another site can post a form or plain text unasked, but not JSON.
    kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if kind != "application/json":
        raise ApiError("send the header `Content-Type: application/json`", status=415)
    too_large = ApiError(
        f"a request may have at most {LARGEST_BODY} bytes", status=413, code="request_too_large"
    )
    if int(request.headers.get("content-length", 0)) > LARGEST_BODY:
        raise too_large
    body = bytearray()
    async for piece in request.stream():
        body += piece
        if len(body) > LARGEST_BODY:
            raise too_large
    return bytes(body)


def parsed(body: bytes) -> Document:
    try:
        document = json.loads(body, object_pairs_hook=_once_each, parse_constant=_no_number)
    except RecursionError:
        raise ApiError("the request's JSON is nested too deeply") from None
    except ValueError as error:
        raise ApiError(f"the request is not JSON: {error}") from None
    if not isinstance(document, dict):
        raise ApiError("the request must be a JSON object")
    return document


def _once_each(pairs: list[tuple[str, Any]]) -> Document:
    if len(document := dict(pairs)) < len(pairs):
        ((name, _),) = Counter(name for name, _ in pairs).most_common(1)
        raise ApiError(f"{name} is given more than once", name)
    return document


def _no_number(word: str) -> NoReturn:
    raise ValueError(f"{word} is not a number")
