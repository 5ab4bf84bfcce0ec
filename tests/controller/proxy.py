"""A proxy on loopback in front of the test's API server, for injecting faults."""

import contextlib
import http.client
import json
import socket
import ssl
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit


@dataclass
class Request:
    method: str
    path: str
    query: dict
    body: bytes
    time: float = field(default_factory=time.monotonic)
    lose_answer: bool = False  # The server gets the request, and the client no answer.

    def is_(self, method, ending):
        """The method of a watch is WATCH."""
        own = "WATCH" if "watch" in self.query else self.method
        return own == method and self.path.endswith(ending)


class Proxy:
    """A context manager.

    intercept   sees each Request and may change it; or returns (code, headers) to refuse it
    flowing     while this Event is clear, watches deliver nothing
    """

    def __init__(self, server):
        self.server = server
        self.requests = []
        self.intercept = lambda request: None
        self.flowing = threading.Event()
        self.flowing.set()
        self.watches = []
        self._http = _Server(("127.0.0.1", 0), _Handler)
        self._http.proxy = self
        self.kubeconfig = server.write_kubeconfig("proxy", {})
        config = json.loads(self.kubeconfig.read_text())
        config["clusters"][0]["cluster"] = {"server": f"http://127.0.0.1:{self._http.server_port}"}
        self.kubeconfig.write_text(json.dumps(config))

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._http.shutdown()
        self.cut_watches()
        self.flowing.set()
        self._http.server_close()

    def seen(self, method, ending):
        return [request for request in self.requests if request.is_(method, ending)]

    def cut_watches(self):
        while self.watches:
            with contextlib.suppress(OSError):
                socket.socket.shutdown(self.watches.pop(), socket.SHUT_RDWR)


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


class _Handler(BaseHTTPRequestHandler):
    """HTTP/1.0: an answer ends when its connection does."""

    def relay(self):
        proxy = self.server.proxy
        url = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, url.path, dict(parse_qsl(url.query)), body)
        proxy.requests.append(request)
        with contextlib.suppress(OSError, http.client.HTTPException):
            if refusal := proxy.intercept(request):
                self.begin(*refusal)
            else:
                self.forward(proxy, request)

    do_GET = do_POST = do_PUT = do_DELETE = relay

    def forward(self, proxy, request):
        server = proxy.server
        context = ssl.create_default_context(cafile=server.ca)
        headers = {"Authorization": f"Bearer {server.token}", "Content-Type": "application/json"}
        link = http.client.HTTPSConnection("127.0.0.1", server.port, context=context)
        with contextlib.closing(link):
            target = f"{request.path}?{urlencode(request.query)}"
            link.request(request.method, target, request.body or None, headers)
            if watching := "watch" in request.query:
                proxy.watches += [link.sock, self.connection]
            response = link.getresponse()
            if request.lose_answer:
                return
            self.begin(response.status, {"Content-Type": "application/json"})
            while data := response.read1():
                if watching:
                    proxy.flowing.wait()
                self.wfile.write(data)

    def begin(self, code, headers):
        self.send_response(code)
        for name, value in {**headers, "Connection": "close"}.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass
