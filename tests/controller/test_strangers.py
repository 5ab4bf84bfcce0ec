"""The operator's ports under callers that are no workers."""

import contextlib
import http.client
import socket
from pathlib import Path

import pytest

from support.waiting import PATIENCE_SECONDS

NOISE = {
    "silence": b"",
    "half a request": b"POST /v1/locate HTTP/1.1\r\nHost: a",
    "half a body": b"POST /v1/locate HTTP/1.1\r\nContent-Length: 4000000000\r\n\r\n"
    + bytes(1 << 18),
    "half a handshake": b"\x16\x03\x01\x00\x04\x01\x02\x00\x00",
    "garbage": bytes(range(256)) * 1024,
    "chunks": b"POST /v1/locate HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\nffffffff\r\n",
    "ranges": b"GET /metrics HTTP/1.1\r\nRange: bytes=" + b"0-," * 1000 + b"0-\r\n\r\n",
}


@pytest.mark.parametrize("port_name", ["workerPort", "metricsPort"])
def test_strangers_cost_little_and_hold_nobody_up(operator, space, port_name):
    job = space.submit()
    pod = job.schedule()[0]
    address = operator.address(port_name)
    with contextlib.ExitStack() as strangers:
        for noise in [*NOISE.values()] * 120:
            stranger = strangers.enter_context(socket.create_connection(address))
            with contextlib.suppress(ConnectionError):
                stranger.sendall(noise)

        assert pod.locate(operator, "127.0.0.1:7000")["verdict"] == "Proceed"
        assert operator.get("/healthz") == (200, "ok\n")
        assert len(list(Path(f"/proc/{operator.process.pid}/fd").iterdir())) < 300
    assert job.status()["attempt"] == 1


def test_workers_are_answered_only_under_tls_1_3(operator, space):
    job = space.submit()
    job.all_pods()
    request = "/v1/locate", "{}", job.uid, job.secret()["token"]
    assert operator.post(*request, "-tls1_3")[0] == 400
    with pytest.raises(ConnectionError, match="protocol version"):
        operator.post(*request, "-tls1_2")

    plain = http.client.HTTPConnection(*operator.address("workerPort"), timeout=PATIENCE_SECONDS)
    plain.request("POST", "/v1/locate")
    with contextlib.closing(plain), pytest.raises(ConnectionError):
        plain.getresponse()
