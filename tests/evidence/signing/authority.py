"""A time-stamp authority for tests: `openssl ts` behind a loopback HTTP server."""

import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

_CONFIG = """\
[req]
distinguished_name = name
[name]
[root]
basicConstraints = critical, CA:true
keyUsage = critical, keyCertSign
[leaf]
extendedKeyUsage = critical, timeStamping
[tsa]
default_tsa = authority
[authority]
serial = serial
signer_cert = leaf.pem
signer_key = leaf.key
signer_digest = sha256
default_policy = 1.2.3.4
digests = sha256
ess_cert_id_alg = sha256
"""


class Authority:
    def __init__(self, folder):
        self.folder, self.root = folder, folder / "root.pem"
        (folder / "openssl.cnf").write_text(_CONFIG)
        new = "req -config openssl.cnf -x509 -noenc -newkey ec -pkeyopt ec_paramgen_curve:P-256"
        self.openssl(f"{new} -subj /CN=root -extensions root -keyout root.key -out root.pem")
        for name, kind, issuer in ("middle", "root", "root"), ("leaf", "leaf", "middle"):
            self.openssl(
                f"{new} -subj /CN={name} -extensions {kind} -keyout {name}.key -out {name}.pem"
                f" -CA {issuer}.pem -CAkey {issuer}.key"
            )

    def openssl(self, arguments):
        command = ["openssl", *arguments.split()]
        return subprocess.run(command, cwd=self.folder, capture_output=True, check=True).stdout

    def reply(self, query, chain=("middle",)):
        """The token lists the leaf's certificate, and then those of `chain`."""
        pems = [(self.folder / f"{name}.pem").read_bytes() for name in chain]
        (self.folder / "chain.pem").write_bytes(b"".join(pems))
        (self.folder / "query.tsq").write_bytes(query)
        return self.openssl("ts -reply -config openssl.cnf -queryfile query.tsq -chain chain.pem")


@contextmanager
def serving(answer):
    """The URL of a server that gives `answer(body)` to each POST, or an error if that is None."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = answer(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(500 if body is None else 200)
            self.end_headers()
            self.wfile.write(body or b"")

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()
