"""The operator's ports under callers that are no workers."""

import contextlib
import socket
from pathlib import Path

import pytest

NOISE = {
    "silence": b"",
    "half a request": b"POST /v1/locate HTTP/1.1\r\nHost: a",
    "half a body": b"POST /v1/locate HTTP/1.1\r\nContent-Length: 4000000000\r\n\r\n"
    + bytes(1 << 18),
    "garbage": bytes(range(256)) * 1024,
    "chunks": b"POST /v1/locate HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\nffffffff\r\n",
    "ranges": b"GET /metrics HTTP/1.1\r\nRange: bytes=" + b"0-," * 1000 + b"0-\r\n\r\n",
}


@pytest.mark.parametrize("port_name", ["workerPort", "metricsPort"])
def test_strangers_cost_little_and_hold_nobody_up(operator, space, port_name):
    job = space.submit()
    pod = job.schedule()[0]
    address = ("127.0.0.1", int(operator.wait_for_log("listening")[port_name]))
    with contextlib.ExitStack() as strangers:
        for noise in [*NOISE.values()] * 120:
            stranger = strangers.enter_context(socket.create_connection(address))
            with contextlib.suppress(ConnectionError):
                stranger.sendall(noise)

        assert pod.locate(operator, "127.0.0.1:7000")["verdict"] == "Proceed"
        assert operator.get("/healthz") == (200, "ok\n")
        assert len(list(Path(f"/proc/{operator.process.pid}/fd").iterdir())) < 300
    assert job.status()["attempt"] == 1
