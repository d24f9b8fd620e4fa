"""The socket, and the HTTP server on it."""

import asyncio
import ipaddress
import re
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn

from samebits.errors import InputError
from samebits.server.app import application
from samebits.server.service import Service

# How long a client has to take its last bytes when the server stops, and to send its next request.
_GRACE_SECONDS, _IDLE_SECONDS = 3, 75

_BACKLOG = 2048


def listen(host: str, port: int, api_key: str | None) -> socket.socket:
    """It is bound before a model loads, so that a port in use is found at once."""
    if api_key is not None and not re.fullmatch("[!-~]+", api_key):
        raise InputError("an API key is one or more visible ASCII characters, with no spaces")
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        if not (api_key or ipaddress.ip_address(address[0]).is_loopback):
            raise InputError(
                f"other machines could reach {host}, so it needs an API key: "
                "set SAMEBITS_API_KEY, or give --api-key"
            )
        listener = socket.create_server(address, family=family, backlog=_BACKLOG)
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"cannot listen on {host}, port {port}: {cause}") from error
    # Connections inherit this. Without it, a short answer waits for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://{f'[{host}]' if ':' in host else host}:{port}/v1"


class Server(uvicorn.Server):
    def __init__(self, service: Service, api_key: str | None) -> None:
        config = uvicorn.Config(
            application(service, api_key),
            interface="asgi3",
            lifespan="off",
            ws="none",
            log_level="warning",
            backlog=_BACKLOG,
            timeout_keep_alive=_IDLE_SECONDS,
            timeout_graceful_shutdown=_GRACE_SECONDS,
        )
        super().__init__(config)
        self._pump = service.pump

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        self._pump.start()
        await super().startup(sockets)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._pump.close("the server is stopping")
        await super().shutdown(sockets)
        await asyncio.to_thread(self._pump.join)


@contextmanager
def serving(service: Service, api_key: str | None = None) -> Iterator[str]:
    """Serves from another thread, on any free port of loopback. Gives the API's address."""
    with listen("127.0.0.1", 0, api_key) as listener:
        server = Server(service, api_key)
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield url_of(listener)
        finally:
            server.should_exit = True
            thread.join()
