"""An HTTP(S) server that holds objects, or relays to another, with faults to inject."""

import hashlib
import http.client
import re
import ssl
import subprocess
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit


@dataclass
class Request:
    method: str
    target: str  # As sent: a path and query, or a whole URL if this server is used as a proxy.
    headers: Message
    body: bytes
    time: float = field(default_factory=time.monotonic)

    @property
    def path(self) -> str:
        return unquote(urlsplit(self.target).path)


@dataclass
class Reply:
    status: int
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)
    # "length", "chunks" and "close" are the ways to end a whole body. "cut" closes half way through
    # it, "stall" waits before it, and "drop" closes the connection with no answer at all.
    delivery: str = "length"


# Answers a request. The second argument does what the server would have done.
Fault = Callable[[Request, Callable[[], Reply]], Reply]


def answer(status: int, body: bytes = b"", **headers: str) -> Fault:
    """Answers without acting on the request. A header's "-" is written "_"."""
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    return lambda _request, _serve: Reply(status, body, named)


def deliver(delivery: str) -> Fault:
    """Acts on the request, and sends the answer in this way."""
    return lambda _request, serve: replace(serve(), delivery=delivery)


def make_certificate(path: Path, names: str = "IP:127.0.0.1") -> Path:
    """Writes a self-signed certificate for the names, and its key, to one file."""
    options = "-x509 -noenc -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=test"
    command = ["openssl", "req", *options.split(), "-addext", f"subjectAltName={names}"]
    pem = subprocess.run([*command, "-keyout", "-"], check=True, capture_output=True).stdout
    path.write_bytes(pem)
    return path


class HttpServer(ThreadingHTTPServer):
    """`with HttpServer() as server:` serves `objects` by path at `url`, and logs `requests`.

    With `upstream` it relays every request, Host header and all, so that signatures hold.
    """

    request_queue_size = 128

    def __init__(
        self, certificate: Path | None = None, upstream: str | None = None, host: str = "127.0.0.1"
    ):
        super().__init__((host, 0), _Handler)
        self.url = f"{'https' if certificate else 'http'}://{host}:{self.server_port}"
        self.objects: dict[str, bytes] = {}
        self.requests: list[Request] = []
        self.longest_range = 1 << 62  # 0: ranges are ignored.
        self.closing = threading.Event()
        self._upstream = upstream
        self._faults: list[list] = []
        self._lock = threading.Lock()
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)

    def __enter__(self) -> "HttpServer":
        threading.Thread(target=self.serve_forever, args=(0.02,)).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.closing.set()
        self.shutdown()
        self.server_close()

    def inject(self, pattern: str, fault: Fault, times: float = 1, after: int = 0) -> None:
        """Applies to requests whose "METHOD target" matches, once `after` of them have passed."""
        self._faults.append([re.compile(pattern), fault, after, after + times, 0])

    def hold(self, pattern: str) -> tuple[threading.Event, threading.Event]:
        """Makes the first such request wait. Returns the events `reached` and `released`."""
        reached, released = threading.Event(), threading.Event()

        def wait(_request, serve):
            reached.set()
            released.wait(120)
            return serve()

        self.inject(pattern, wait)
        return reached, released

    def matching(self, pattern: str) -> list[Request]:
        return [r for r in self.requests if re.match(pattern, f"{r.method} {r.target}")]

    def reply_to(self, request: Request) -> Reply:
        due = []
        with self._lock:
            self.requests.append(request)
            for entry in self._faults:
                pattern, fault, first, end, seen = entry
                if pattern.match(f"{request.method} {request.target}"):
                    due += [fault] if first <= seen < end else []
                    entry[-1] += 1
        serve = self._relay if self._upstream else self._serve
        return due[0](request, lambda: serve(request)) if due else serve(request)

    def _serve(self, request: Request) -> Reply:
        if request.method == "PUT":
            self.objects[request.path] = request.body
            return Reply(201)
        if request.method != "GET":
            return Reply(405)
        if (data := self.objects.get(request.path)) is None:
            return Reply(404)
        headers = {"ETag": f'W/"{hashlib.sha1(data).hexdigest()}"'}
        asked = re.fullmatch(r"bytes=(\d+)-(\d+)", request.headers.get("Range", ""))
        if not asked or not self.longest_range:
            return Reply(200, data, headers)
        first = int(asked[1])
        end = min(int(asked[2]) + 1, first + self.longest_range, len(data))
        if first >= end:
            return Reply(416)
        headers["Content-Range"] = f"bytes {first}-{end - 1}/{len(data)}"
        return Reply(206, data[first:end], headers)

    def _relay(self, request: Request) -> Reply:
        connection = http.client.HTTPConnection(urlsplit(self._upstream).netloc, timeout=120)
        try:
            connection.request(request.method, request.target, request.body, dict(request.headers))
            relayed = connection.getresponse()
            framing = ("content-length", "transfer-encoding", "connection")
            headers = {k: v for k, v in relayed.getheaders() if k.lower() not in framing}
            return Reply(relayed.status, relayed.read(), headers)
        finally:
            connection.close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: HttpServer

    def do_GET(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        reply = self.server.reply_to(Request(self.command, self.path, self.headers, body))
        self.close_connection = reply.delivery not in ("length", "chunks")
        try:
            if reply.delivery != "drop":
                self._send(reply)
        except OSError:  # The client has seen enough.
            self.close_connection = True

    do_HEAD = do_PUT = do_POST = do_DELETE = do_GET

    def _send(self, reply: Reply) -> None:
        body, headers = reply.body, dict(reply.headers)
        if reply.delivery == "chunks":
            headers["Transfer-Encoding"] = "chunked"
            body = (b"%x\r\n%s\r\n" % (len(body), body) if body else b"") + b"0\r\n\r\n"
        elif reply.delivery != "close":
            headers["Content-Length"] = str(len(body))
        self.send_response_only(reply.status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        if reply.delivery == "stall":
            self.server.closing.wait()
        self.wfile.write(body[: len(body) // 2] if reply.delivery == "cut" else body)

    def log_message(self, *_: object) -> None:
        pass
