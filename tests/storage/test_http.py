"""HTTP(S) against servers with and without ranges, and MinIO's presigned URLs."""

import json
from dataclasses import replace
from math import inf

import pytest

from support.http_server import HttpServer, Reply, answer, deliver
from support.jobs import PROBE

MIB = 1 << 20


@pytest.fixture
def served(server, copy):
    """Serves the bytes at /in, and copies them to /out by URLs that hold secrets."""

    def run(data, **environ):
        server.objects["/in"] = data
        base = server.url.replace("//", "//ada:hunter2@")
        secrets = ["hunter2", "sesame", "YWRhOmh1bnRlcjI"]  # The last is the first in a header.
        return copy(f"{base}/in?sig=sesame", f"{base}/out?sig=sesame", environ, secrets)

    return run


def without_total(_request, serve):
    reply = serve()
    if "Content-Range" in reply.headers:
        reply.headers["Content-Range"] = reply.headers["Content-Range"].split("/")[0] + "/*"
    return reply


@pytest.mark.parametrize(
    ("size", "longest_range", "style", "reads"),
    [
        pytest.param(1000, inf, deliver("length"), 1, id="small"),
        pytest.param(17 * MIB, inf, deliver("length"), 4, id="ranges"),
        pytest.param(MIB, inf, deliver("chunks"), 2, id="chunked ranges"),
        pytest.param(MIB, 100_000, deliver("length"), 11, id="short ranges"),
        pytest.param(MIB, inf, without_total, 2, id="ranges with no total"),
        pytest.param(9 * MIB, 0, deliver("length"), 1, id="no ranges"),
        pytest.param(MIB, 0, deliver("chunks"), 1, id="chunks"),
        pytest.param(MIB, 0, deliver("close"), 1, id="no length"),
    ],
)
def test_kinds_of_server(server, served, shard, size, longest_range, style, reads):
    server.longest_range = longest_range
    server.inject("GET ", style, times=inf)
    served(shard(size)).succeeded()
    assert server.objects["/out"] == shard(size)
    assert [request.method for request in server.requests] == ["GET"] * reads + ["PUT"]
    assert {request.headers["Authorization"] for request in server.requests} == {
        "Basic YWRhOmh1bnRlcjI="
    }


def test_presigned_urls(s3, bucket, copy, shard):
    s3.put(f"{bucket}/probe.so", PROBE.read_bytes())
    s3.put(f"{bucket}/in é", shard(9 * MIB))
    module, source = (s3.presign("GET", f"{bucket}/{key}") for key in ("probe.so", "in é"))
    target, report = (s3.presign("PUT", f"{bucket}/{key}") for key in ("out", "report"))
    secrets = ["X-Amz-", s3.access_key, source[-64:], target[-64:]]
    copy(source, target, secrets=secrets, module=module, report=report).succeeded()
    assert s3.get(f"{bucket}/out") == shard(9 * MIB)
    text = s3.get(f"{bucket}/report").decode()
    assert json.loads(text)["outputs"][0]["uri"] == target.split("?")[0]
    assert not any(secret in text for secret in secrets)

    failure = copy(target, "out", secrets=secrets).failure
    assert failure["reason"] == "AccessDenied"
    assert "HTTP 403 (SignatureDoesNotMatch)" in failure["message"]


def test_redirects_are_followed_without_the_password(server, served, shard):
    with HttpServer() as other:
        other.objects["/moved"] = shard(2 * MIB)
        server.inject("GET ", answer(302, Location=f"{other.url}/moved"), times=inf)
        server.inject("PUT ", answer(307, Location=f"{other.url}/kept"))
        served(b"").succeeded()
    assert other.objects["/kept"] == shard(2 * MIB)
    assert not any("Authorization" in request.headers for request in other.requests)


def test_passing_faults_are_retried(server, served, shard):
    server.inject("GET ", answer(503, Retry_After="1"))
    for count, delivery in (1, "drop"), (2, "cut"), (4, "cut"):
        server.inject("GET ", deliver(delivery), after=count)
    server.inject("PUT ", answer(500), times=2)
    served(shard(MIB)).succeeded()
    assert server.objects["/out"] == shard(MIB)
    assert len(server.matching("GET ")) == 6
    assert server.requests[1].time - server.requests[0].time >= 1


def test_a_stalled_read_is_retried(server, served, shard):
    server.inject("GET ", deliver("stall"))
    served(shard(200), RANKRUN_STORAGE_TIMEOUT_SECONDS="1").succeeded()
    assert server.objects["/out"] == shard(200)


def echo(status):
    def fault(request, _serve):
        text = f"{request.target} {request.headers['Authorization']}"
        return Reply(status, f"<Error><Code>{text}</Code><Message>{text}</Message>".encode())

    return fault


def huge(_request, _serve):
    return Reply(200, b"x", {"Content-Length": str(1 << 40)}, "close")


def wrong_range(_request, serve):
    return replace(reply := serve(), headers=reply.headers | {"Content-Range": "bytes 0-0/5"})


@pytest.mark.parametrize(
    ("pattern", "after", "fault", "reason", "cause", "tries"),
    [
        ("GET ", 0, echo(404), "BadInput", "has nothing at this URL", 1),
        ("GET ", 0, echo(401), "AccessDenied", "HTTP 401", 1),
        ("GET ", 0, echo(500), "StorageError", "HTTP 500; gave up after", None),
        ("GET ", 0, answer(200, b"\n<html>Sign in</html>"), "BadInput", "an HTML or XML page", 1),
        ("GET ", 0, answer(416), "StorageError", "HTTP 416", 2),
        ("GET ", 0, answer(302, Location="/in?sig=sesame"), "StorageError", "redirects", 11),
        ("GET ", 0, huge, "StorageError", "the limit without them is 8 GiB", 1),
        ("GET ", 1, answer(206, b"x", ETag='"new"'), "StorageError", "changed while", 2),
        ("GET ", 1, wrong_range, "StorageError", "changed while", 2),
        ("PUT ", 0, echo(403), "AccessDenied", "cannot publish", 1),
        ("PUT ", 0, answer(303, Location="/in"), "StorageError", "HTTP 303", 1),
    ],
)
def test_lasting_faults(server, served, shard, pattern, after, fault, reason, cause, tries):
    server.inject(pattern, fault, times=inf, after=after)
    failure = served(shard(MIB)).failure
    assert failure["reason"] == reason
    assert cause in failure["message"]
    assert server.url in failure["message"]
    assert len(server.matching(pattern)) in ([tries] if tries else range(3, 8))
    assert "/out" not in server.objects


def test_an_empty_object_is_an_empty_file(served):
    assert "the file is empty" in served(b"").failure["message"]


def test_nothing_is_sent_unless_every_rank_succeeds(server, copy, shard):
    server.objects["/in0"] = shard(200)
    failure = copy(f"{server.url}/in{{rank}}", f"{server.url}/out{{rank}}", ranks=2).failure
    assert failure["rank"] == 1
    assert server.matching("PUT ") == []


def test_https_needs_the_ca_and_never_falls_back_to_http(server, certificate, copy, shard):
    with HttpServer(certificate) as secure:
        secure.objects["/in"] = server.objects["/in"] = shard(MIB)
        uris = f"{secure.url}/in", f"{secure.url}/out"
        assert "set SSL_CERT_FILE" in copy(*uris).failure["message"]
        trusting = {"SSL_CERT_FILE": str(certificate)}
        copy(*uris, trusting).succeeded()
        assert secure.objects["/out"] == shard(MIB)

        secure.inject("GET ", answer(302, Location=f"{server.url}/in"))
        assert "http after https" in copy(*uris, trusting).failure["message"]
        assert server.requests == []


def test_proxy_variables(server, served, shard):
    with HttpServer() as proxy:
        proxy.objects["/in"] = shard(300)
        served(shard(200), http_proxy=proxy.url).succeeded()
        assert (proxy.objects["/out"], server.requests) == (shard(300), [])
        served(shard(200), http_proxy=proxy.url, no_proxy="127.0.0.1").succeeded()
        assert server.objects["/out"] == shard(200)
