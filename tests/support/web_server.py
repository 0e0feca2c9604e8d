"""A web server on loopback, which serves what a test gives it and can fail on request."""

import ssl
import subprocess
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

#: Faults, besides an HTTP status.
CUT_SHORT, HANG = "cut short", "hang"


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, path = self.server, self.path.partition("?")[0]
        server.requests.append((self.path, self.headers["Authorization"]))
        fault = server.faults[path].pop(0) if server.faults[path] else None
        if fault == HANG:
            server.is_closing.wait()
        elif isinstance(fault, int) or path not in server.files:
            self.send_error(fault or 404, f"Not for {self.path}")
        else:
            data = server.files[path]
            self.send_response(200)
            self.send_header("Content-Length", len(data))
            if "/manifests/" in path:
                self.send_header("Content-Type", "application/vnd.oci.image.manifest.v1+json")
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else data[: 1 if fault else None])

    do_HEAD = do_GET  # noqa: N815

    def do_PUT(self):
        self.server.files[self.path] = self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(201)
        self.end_headers()

    def log_message(self, *_):
        pass


class WebServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.address}"
        #: By path: the content, and what goes wrong with each of the next requests.
        self.files, self.faults = {}, defaultdict(list)
        #: Each request's path and Authorization header.
        self.requests = []
        self.is_closing = threading.Event()

    def use_tls(self, folder):
        """Gives the path of a new certificate, which nobody has signed."""
        key, certificate = folder / "key.pem", folder / "certificate.pem"
        names = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"]
        command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", *names]
        subprocess.run([*command, "-keyout", key, "-out", certificate], check=True)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate, key)
        self.socket = context.wrap_socket(self.socket, server_side=True)
        self.url = f"https://{self.address}"
        return certificate


@pytest.fixture
def web():
    with WebServer() as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.is_closing.set()
        server.shutdown()
