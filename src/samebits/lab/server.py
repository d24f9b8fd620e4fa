"""Serves the pages on loopback. It reads no file and takes no upload."""

from collections.abc import Mapping
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from samebits.errors import InputError

_LOOPBACK = "127.0.0.1"


class LabServer(ThreadingHTTPServer):
    """`port` 0 takes any that is free."""

    def __init__(self, site: Mapping[str, bytes], port: int = 0) -> None:
        self.site = site
        try:
            super().__init__((_LOOPBACK, port), _Handler)
        except OSError as error:
            raise InputError(f"port {port}: {error.strerror}; name another with --port") from error

    @property
    def url(self) -> str:
        return f"http://{_LOOPBACK}:{self.server_port}/"


class _Handler(BaseHTTPRequestHandler):
    server: LabServer

    def handle(self) -> None:
        with suppress(ConnectionError):  # A tab that is closed.
            super().handle()

    def do_GET(self) -> None:
        page = self.server.site.get(self.path.partition("?")[0][1:] or "index.html")
        # A page may hold a user's data. Another site could read it by a name that it points here.
        if self.headers.get("Host", "").partition(":")[0] not in (_LOOPBACK, "localhost"):
            self.send_error(HTTPStatus.FORBIDDEN, f"Ask for {_LOOPBACK} or localhost")
        elif page is None:
            self.send_error(HTTPStatus.NOT_FOUND)
        else:
            self.send_response(HTTPStatus.OK)
            self.send_header("Content-Type", "text/html; charset=utf-8")
            self.send_header("Content-Length", str(len(page)))
            self.send_header("Cache-Control", "no-store")
            self.end_headers()
            self.wfile.write(page)

    def log_message(self, format: str, *args: object) -> None:
        """Requests are not worth a line each."""
