"""S3 against MinIO, directly and through a relay that injects faults."""

import json
import socket
from math import inf

import pytest

from support.http_server import HttpServer, Reply, answer, deliver
from support.jobs import PROBE
from support.minio import Minio

MIB = 1 << 20
COMPLETE = r"POST .*/out\?uploadId"


def s3_error(code, message=""):
    return f"<Error><Code>{code}</Code><Message>{message}</Message></Error>".encode()


@pytest.fixture
def relay(s3):
    with HttpServer(upstream=s3.endpoint) as running:
        yield running


@pytest.fixture
def relayed(s3, bucket, relay, copy):
    """Puts the bytes at `in`, and copies them to `out` through the relay."""

    def run(data, **environ):
        s3.put(f"{bucket}/in", data)
        environ = s3.env() | {"AWS_ENDPOINT_URL_S3": relay.url} | environ
        return copy(f"{bucket}/in", f"{bucket}/out", environ)

    return run


def test_module_shards_and_report_under_awkward_keys(s3, bucket, copy, shard):
    folder = f"{bucket}/a b+c/données 温度/?#%20&=$,:@;'(~*)"
    s3.put(f"{folder}/probe.so", PROBE.read_bytes())
    for rank in range(3):
        s3.put(f"{folder}/in{rank}", shard(1000 + rank))
        s3.put(f"{folder}/out{rank}", b"old")
    spec = {"module": f"{folder}/probe.so", "report": f"{folder}/report", "ranks": 3}
    copy(f"{folder}/in{{rank}}", f"{folder}/out{{rank}}", s3.env(), **spec).succeeded()
    report = json.loads(s3.get(f"{folder}/report"))
    assert [output["uri"] for output in report["outputs"]] == [f"{folder}/out{r}" for r in range(3)]
    for rank in range(3):
        assert s3.get(f"{folder}/out{rank}") == shard(1000 + rank)


@pytest.mark.parametrize(
    ("size", "reads", "parts"),
    [(128, 1, 1), (MIB // 4, 1, 1), (8 * MIB, 2, 1), (8 * MIB + 1, 2, 2), (25 * MIB, 5, 4)],
)
def test_ranges_and_parts(s3, bucket, relay, relayed, shard, size, reads, parts):
    relayed(shard(size)).succeeded()
    assert s3.get(f"{bucket}/out") == shard(size)
    assert len(relay.matching(r"\w+ .*/in")) == reads
    assert len(relay.matching("PUT .*partNumber")) == parts
    claiming = len(relay.matching(r".*\.rankrun\.(?!.*_beat)"))
    assert claiming == 6
    assert len(relay.matching("(?!.*_beat)")) == reads + parts + 2 + claiming


def test_passing_faults_at_every_step_are_retried(s3, bucket, relay, relayed, shard):
    for step in "GET ", r"POST .*\?uploads", "PUT .*partNumber=2", COMPLETE:
        relay.inject(step, answer(503, s3_error("SlowDown")))
        relay.inject(step, answer(502, b"<html>Bad Gateway</html>"), after=1)
    relay.inject("GET ", deliver("cut"), after=2)
    relay.inject("PUT .*partNumber=1", deliver("drop"))
    relay.inject("PUT .*partNumber=1", answer(400, s3_error("RequestTimeout")), after=1)
    relayed(shard(9 * MIB)).succeeded()
    assert s3.get(f"{bucket}/out") == shard(9 * MIB)


def test_a_failure_that_follows_a_200_is_retried(s3, bucket, relay, relayed, shard):
    for count, body in enumerate([s3_error("InternalError"), b"<CompleteMultipartUploadRes", b""]):
        relay.inject(COMPLETE, answer(200, body), after=count)
    relayed(shard(200)).succeeded()
    assert len(relay.matching(COMPLETE)) == 4
    assert s3.get(f"{bucket}/out") == shard(200)


def test_a_stalled_read_is_retried(s3, bucket, relay, copy, shard, tmp_path):
    s3.put(f"{bucket}/in", shard(200))
    relay.inject("GET ", deliver("stall"))
    environ = {"AWS_ENDPOINT_URL": relay.url, "RANKRUN_STORAGE_TIMEOUT_SECONDS": "1"}
    copy(f"{bucket}/in", "out", s3.env() | environ).succeeded()
    assert (tmp_path / "out").read_bytes() == shard(200)


def test_retry_after_is_obeyed(relay, relayed, shard):
    relay.inject("GET ", answer(429, Retry_After="1"))
    relayed(shard(200)).succeeded()
    first, second = relay.matching("GET .*/in")
    assert second.time - first.time >= 1


def test_a_completion_whose_answer_was_lost_counts(s3, bucket, relay, relayed, shard):
    relay.inject(COMPLETE, deliver("cut"))
    relayed(shard(200)).succeeded()
    assert s3.get(f"{bucket}/out") == shard(200)
    assert len(relay.matching(COMPLETE)) == 2


def test_an_older_object_is_not_taken_for_a_lost_completion(s3, bucket, relay, relayed, shard):
    def abort(request, _serve):
        s3.request("DELETE", f"{bucket}/out", query={"uploadId": request.target.split("=")[1]})
        return Reply(500)

    relayed(shard(200)).succeeded()
    relay.inject(COMPLETE, abort)
    assert "its staging has been discarded" in relayed(shard(300)).failure["message"]
    assert s3.get(f"{bucket}/out") == shard(200)


def test_an_input_replaced_between_ranges_is_not_mixed(s3, bucket, relay, relayed, shard):
    def replace(_request, serve):
        s3.put(f"{bucket}/in", shard(MIB)[:-1000] + bytes(1000))
        return serve()

    relay.inject("GET ", replace, after=1)
    assert "changed while it was being read" in relayed(shard(MIB)).failure["message"]
    assert s3.keys(bucket) == ["in"]


def test_a_refusal_that_echoes_credentials_shows_none_and_leaves_no_upload(
    s3, bucket, relay, relayed, shard
):
    def echo(request, _serve):
        return Reply(403, s3_error("AccessDenied", request.headers["Authorization"]))

    relay.inject("PUT .*partNumber=2", echo, times=inf)
    failure = relayed(shard(9 * MIB)).failure
    assert failure["reason"] == "AccessDenied"
    assert f"cannot write {bucket}/out" in failure["message"]
    assert s3.keys(bucket) == ["in"]


@pytest.mark.parametrize(
    ("source", "target", "environ", "reason", "cause"),
    [
        ("{}/absent", "{}/out", {}, "BadInput", "the bucket has no such key"),
        ("s3://absent/in", "{}/out", {}, "BadInput", "there is no such bucket"),
        ("{}/in", "s3://absent/out", {}, "StorageError", "there is no such bucket"),
        ("{}/in", "{}/out", {"AWS_REGION": "no region"}, "StorageError", "and AWS_REGION: "),
        ("{}/empty", "{}/out", {}, "BadInput", "the file is empty"),
        ("{}/in", "{}/out", {"AWS_SECRET_ACCESS_KEY": "hunter2"}, "AccessDenied", "key is wrong"),
        ("{}/in", "{}/out", {"AWS_ACCESS_KEY_ID": "AKSTRANGER"}, "AccessDenied", "key is unknown"),
        ("{}/in", "{}/out", {"AWS_SESSION_TOKEN": "staletoken"}, "AccessDenied", "denied"),
        ("{}/in", "{}/out", {"AWS_ACCESS_KEY_ID": ""}, "AccessDenied", "no credentials were found"),
    ],
)
def test_refusals(s3, bucket, copy, shard, source, target, environ, reason, cause):
    s3.put(f"{bucket}/in", shard(200))
    s3.put(f"{bucket}/empty", b"")
    failure = copy(source.format(bucket), target.format(bucket), s3.env() | environ).failure
    assert failure["reason"] == reason
    assert cause in failure["message"]
    assert s3.keys(bucket) == ["empty", "in"]


def test_a_bucket_in_another_region_says_which(relay, relayed, shard):
    relay.inject(
        "GET ", answer(301, s3_error("PermanentRedirect"), x_amz_bucket_region="eu-west-1")
    )
    assert 'set AWS_REGION to "eu-west-1"' in relayed(shard(200)).failure["message"]


def test_an_unreachable_endpoint_is_named(s3, copy):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        endpoint = f"http://127.0.0.1:{closed.getsockname()[1]}"
        failure = copy("s3://any/in", "out", s3.env() | {"AWS_ENDPOINT_URL": endpoint}).failure
    assert failure["reason"] == "StorageError"
    assert f"S3 at {endpoint} failed: Could not connect" in failure["message"]


def test_a_profile_gives_the_keys(s3, bucket, copy, shard, tmp_path):
    (tmp_path / "aws-credentials").write_text(
        f"[lab]\naws_access_key_id = {s3.access_key}\naws_secret_access_key = {s3.secret_key}\n"
    )
    environ = {name: value for name, value in s3.env().items() if "KEY" not in name}
    s3.put(f"{bucket}/in", shard(200))
    copy(f"{bucket}/in", f"{bucket}/out", environ | {"AWS_PROFILE": "lab"}).succeeded()
    assert s3.get(f"{bucket}/out") == shard(200)


def test_https_needs_the_ca(tmp_path, certificate, copy, shard):
    with Minio(tmp_path / "minio", certificate) as s3:
        s3.make_bucket("tls")
        s3.put("s3://tls/in", shard(9 * MIB))
        failure = copy("s3://tls/in", "s3://tls/out", s3.env() | {"AWS_CA_BUNDLE": ""}).failure
        assert "set AWS_CA_BUNDLE" in failure["message"]
        copy("s3://tls/in", "s3://tls/out", s3.env()).succeeded()
        assert s3.get("s3://tls/out") == shard(9 * MIB)
