"""The routes, and who may use them."""

import asyncio
import hmac
import ipaddress
import time
from contextlib import suppress
from urllib.parse import urlsplit

from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from samebits.evidence.signing.keys import fingerprint, public_line
from samebits.server.service import Service
from samebits.server.wire import ApiError, body_of, respond


def application(service: Service, api_key: str | None) -> ASGIApp:
    public = service.key.public_key()
    card = {
        "id": service.name,
        "object": "model",
        "created": int(time.time()),
        "owned_by": "samebits",
        "max_model_len": service.engine.context,
    }

    async def models(request: Request) -> Response:
        return respond({"object": "list", "data": [card]})

    async def model(request: Request) -> Response:
        service.require_name(request.path_params["name"])
        return respond(card)

    async def key(request: Request) -> Response:
        line = public_line(public).decode()
        return respond({"fingerprint": fingerprint(public), "public_key": line})

    async def health(request: Request) -> Response:
        service.pump.require_health()
        return respond({"status": "ok"})

    routes = Starlette(
        routes=[
            Route("/v1/chat/completions", _Completions(service, chat=True), methods=["POST"]),
            Route("/v1/completions", _Completions(service, chat=False), methods=["POST"]),
            Route("/v1/models", models),
            Route("/v1/models/{name:path}", model),
            Route("/v1/key", key),
            Route("/health", health),
        ],
        exception_handlers=dict.fromkeys((ApiError, HTTPException, Exception), _explain),
    )

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        refusal = None if scope["path"] == "/health" else _refusal(Headers(scope=scope), api_key)
        await (refusal.response() if refusal else routes)(scope, receive, send)

    return guarded


class _Completions:
    """Drops the work as soon as its client leaves."""

    def __init__(self, service: Service, *, chat: bool) -> None:
        self._service, self._chat = service, chat

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            body = await body_of(Request(scope, receive))
        except ClientDisconnect:
            return
        work = asyncio.create_task(self._service.answer(body, send, chat=self._chat))
        leaving = asyncio.ensure_future(receive())  # After the body, only a disconnect can come.
        try:
            await asyncio.wait([work, leaving], return_when=asyncio.FIRST_COMPLETED)
            if work.done() and (response := work.result()):
                await response(scope, receive, send)
        finally:
            work.cancel()
            leaving.cancel()


def _refusal(headers: Headers, api_key: str | None) -> ApiError | None:
    if api_key:
        scheme, _, given = headers.get("authorization", "").partition(" ")
        matches = hmac.compare_digest(given.strip().encode("latin-1"), api_key.encode())
        if matches and scheme.lower() == "bearer":
            return None
        message = "send this server's API key, as `Authorization: Bearer KEY`"
        return ApiError(message, status=401, code="invalid_api_key")
    # A page on another site could otherwise reach loopback, by a name that it points here.
    with suppress(ValueError):
        host = urlsplit(f"//{headers.get('host', '')}").hostname or ""
        if host == "localhost" or ipaddress.ip_address(host).is_loopback:
            return None
    return ApiError("without an API key, this server answers only as localhost", status=403)


async def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, ApiError):
        return error.response()
    if not isinstance(error, HTTPException):
        return ApiError("the server failed; its log says why", status=500).response()
    message = f"this server has no {request.method} {request.scope['path']}"
    response = ApiError(message, status=error.status_code).response()
    response.headers.update(error.headers or {})
    return response
