"""A stream to a pool's pod: TLS, within a port-forward's websocket, behind an ordinary socket.

worker/supervisor/gateway.h is the other end.
"""

import contextlib
import hashlib
import json
import select
import socket
import ssl
import struct
import threading
from typing import Any

from rankrun._client.kube import Api
from rankrun._wire import fill

_PORT = 19743  # kClientPort in common/api/worker.h.
_BLOCK_BYTES = 1 << 18
_PING_SECONDS = 10  # Proxies cut a stream that is idle.
_GREETING_SECONDS = 10
_BINARY, _CLOSE, _PING, _PONG = 2, 8, 9, 10


def open_tunnel(api: Api, pod: str, certificate: str, greeting: dict[str, Any]) -> socket.socket:
    """Raises OSError or EOFError unless the pod shows the certificate with that SHA-256."""
    forward = _Forward(api.forward(pod, _PORT))
    try:
        tunnel = _Tunnel(forward, certificate)
        tunnel.send(json.dumps(greeting).encode() + b"\n")
    except BaseException:
        forward.socket.close()
        raise
    ours, theirs = socket.socketpair()
    for each in ours, theirs, forward.socket:
        each.settimeout(None)
    threading.Thread(target=tunnel.carry, args=[ours], name="rankrun tunnel", daemon=True).start()
    return theirs


class _Forward:
    """The frames. Each has its channel first: 0 for data and 1 for errors. A library's framing
    copies and masks in Python, which is several times slower than all else on the way."""

    def __init__(self, connection: Any) -> None:
        self.socket = connection
        self.socket.settimeout(_GREETING_SECONDS)
        self._channel = 0
        self._unopened = {0, 1}  # Each begins with the port's number.

    def send(self, data: bytes, kind: int = _BINARY) -> None:
        size = len(data := b"\0" + data if kind == _BINARY else data)
        if size < 126:
            length = struct.pack("!B", 128 | size)
        else:
            length = (
                struct.pack("!BH", 254, size) if size < 65536 else struct.pack("!BQ", 255, size)
            )
        # A mask keeps a browser's script from choosing the bytes. These are TLS's, so it is zero.
        self.socket.sendall(bytes([128 | kind]) + length + bytes(4) + data)

    def receive(self) -> memoryview:
        """The data of the next frame, which may have none."""
        first, size = fill(self.socket, bytearray(2))
        if size >= 126:
            size = int.from_bytes(fill(self.socket, bytearray(2 if size == 126 else 8)), "big")
        kind, data = first & 15, memoryview(fill(self.socket, bytearray(size)))
        if kind == _CLOSE:
            raise EOFError("the port-forward has closed")
        if kind == _PING:
            self.send(bytes(data), _PONG)
        if kind in (_PING, _PONG) or not data:
            return data[:0]
        if kind == _BINARY:
            self._channel, data = data[0], data[1:]
        if self._channel in self._unopened:
            self._unopened.remove(self._channel)
            data = data[2:]
        if self._channel == 1 and data:
            raise ConnectionError(bytes(data).decode(errors="replace"))
        return data

    def has_more(self) -> bool:
        return isinstance(self.socket, ssl.SSLSocket) and self.socket.pending() > 0


class _Tunnel:
    def __init__(self, forward: _Forward, certificate: str) -> None:
        self._forward, self._in, self._out = forward, ssl.MemoryBIO(), ssl.MemoryBIO()
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.minimum_version = ssl.TLSVersion.TLSv1_3
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE  # It is known, below.
        self._tls = context.wrap_bio(self._in, self._out)
        while True:
            try:
                self._tls.do_handshake()
                break
            except ssl.SSLWantReadError:
                if self._out.pending:
                    forward.send(self._out.read())
                self._in.write(forward.receive())
        if hashlib.sha256(self._tls.getpeercert(True) or b"").hexdigest() != certificate:
            raise ConnectionError("the pod does not show this job's certificate")

    def send(self, data: bytes | memoryview) -> None:
        self._tls.write(data)
        self._forward.send(self._out.read())

    def carry(self, near: socket.socket) -> None:
        """Until either end closes."""
        poll, block = select.poll(), memoryview(bytearray(_BLOCK_BYTES))
        for each in near, self._forward.socket:
            poll.register(each, select.POLLIN)
        with near, self._forward.socket, contextlib.suppress(OSError, EOFError):
            while True:
                ready = dict(poll.poll(0 if self._forward.has_more() else _PING_SECONDS * 1000))
                if self._forward.has_more() or self._forward.socket.fileno() in ready:
                    self._in.write(self._forward.receive())
                    self._deliver(near, block)
                elif not ready:
                    self._forward.send(b"", _PING)
                if near.fileno() in ready:
                    if not (count := near.recv_into(block)):
                        return
                    self.send(block[:count])

    def _deliver(self, near: socket.socket, block: memoryview) -> None:
        size = 0
        with contextlib.suppress(ssl.SSLWantReadError):
            while True:
                count: Any = self._tls.read(len(block) - size, block[size:])
                if not count:
                    raise EOFError
                size += count
                if size == len(block):
                    near.sendall(block)
                    size = 0
        near.sendall(block[:size])
