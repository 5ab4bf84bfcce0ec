"""Kinds of bucket that AWS has. MinIO stores the bytes, and a relay adds the rules of each."""

import base64
import hashlib
import re
from math import inf
from urllib.parse import parse_qsl, urlsplit

import pytest

from support.http_server import HttpServer, Reply
from support.jobs import PROBE, run_job
from support.minio import S3Client

INVALID = Reply(400, b"<Error><Code>InvalidRequest</Code></Error>")


@pytest.fixture
def relay(s3):
    with HttpServer(upstream=s3.endpoint) as running:
        yield running


@pytest.mark.parametrize("has_lock", [False, True])
def test_a_body_has_a_digest_where_object_lock_needs_one(s3, bucket, relay, copy, shard, has_lock):
    def require_digest(request, serve):
        digest = base64.b64encode(hashlib.md5(request.body).digest()).decode()
        return (
            serve() if request.headers["Content-MD5"] == (digest if has_lock else None) else INVALID
        )

    relay.inject("PUT ", require_digest, times=inf)
    s3.put(f"{bucket}/in", shard(9 << 20))
    environ = s3.env() | {"AWS_ENDPOINT_URL": relay.url}
    copy([f"{bucket}/in"] * 2, [f"{bucket}/0", f"{bucket}/1"], environ, ranks=2).succeeded()
    assert s3.get(f"{bucket}/0") == s3.get(f"{bucket}/1") == shard(9 << 20)


class DirectoryBucket:
    """Has sessions, refuses MD5, and lists uploads by folder: in no order, one to a page."""

    def __init__(self, s3: S3Client, uri: str):
        self.s3, self.uri = s3, uri

    def __call__(self, request, serve):
        query = dict(parse_qsl(urlsplit(request.target).query, keep_blank_values=True))
        if "session" in query:
            fields = "<SessionToken>t</SessionToken><AccessKeyId>a</AccessKeyId>"
            fields += "<SecretAccessKey>s</SecretAccessKey>"
            fields += "<Expiration>2100-01-01T00:00:00Z</Expiration>"
            body = f"<CreateSessionResult><Credentials>{fields}</Credentials></CreateSessionResult>"
            return Reply(200, body.encode())
        is_folder = query.get("prefix", "/").endswith("/")
        if not is_folder or "upload-id-marker" in query or "Content-MD5" in request.headers:
            return INVALID
        if request.method == "GET" and "uploads" in query:
            return self.page_of_uploads(int(query.get("key-marker", 0)))
        # MinIO knows no sessions, so the request is signed anew.
        for name in list(request.headers):
            if name.lower().startswith(("authorization", "host", "x-amz-")):
                del request.headers[name]
        url = urlsplit(self.s3.presign(request.method, "s3:/" + request.path, query=query))
        request.target = f"{url.path}?{url.query}"
        return serve()

    def page_of_uploads(self, index):
        listing = self.s3.request("GET", self.uri, query={"uploads": ""}).decode()
        uploads = sorted(re.findall("<Upload>.*?</Upload>", listing), reverse=True)
        more = f"<IsTruncated>true</IsTruncated><NextKeyMarker>{index + 1}</NextKeyMarker>"
        page = "".join(uploads[index : index + 1]) + (more if index + 1 < len(uploads) else "")
        return Reply(
            200, f"<ListMultipartUploadsResult>{page}</ListMultipartUploadsResult>".encode()
        )


@pytest.fixture
def directory_bucket(s3):
    """MinIO would list its uploads in other buckets too."""
    uri = "s3://fast--use1-az4--x-s3"
    s3.make_bucket(uri.removeprefix("s3://"))
    yield uri
    abort_uploads(s3, uri)


def abort_uploads(s3, bucket, spared="^$"):
    listing = s3.request("GET", bucket, query={"uploads": ""}).decode()
    for key, upload in re.findall("<Key>(.*?)</Key><UploadId>(.*?)</UploadId>", listing):
        if not re.search(spared, key):
            s3.request("DELETE", f"{bucket}/{key}", query={"uploadId": upload})


def test_a_restart_in_a_directory_bucket_aborts_the_uploads_to_its_own_keys(
    s3, directory_bucket, relay, tmp_path
):
    uri = directory_bucket
    for key in "out/a", "out/mine", "out/mine", "out/mine2", "out/z":
        s3.request("POST", f"{uri}/{key}", b"", query={"uploads": ""})
    relay.inject("", DirectoryBucket(s3, uri), times=inf)
    command = ["sh", "-c", "[ $RANKRUN_ATTEMPT = 2 ] && echo done > $RANKRUN_OUTPUT"]
    environ = s3.env() | {"AWS_ENDPOINT_URL": relay.url}
    run_job(
        tmp_path, environ=environ, command=command, outputs=[f"{uri}/out/mine"], backoffLimit=1
    ).succeeded()
    assert s3.get(f"{uri}/out/mine") == b"done\n"
    assert sorted(s3.uploads(uri)) == ["out/a", "out/mine2", "out/z"]


def test_items_outlive_a_rule_that_aborts_old_uploads(s3, bucket, relay, tmp_path):
    """The rule strikes when the second item is about to be staged."""

    def abort_all_but_the_records(_request, serve):
        abort_uploads(s3, bucket, spared=r"items-\d$")  # Those last a moment.
        return serve()

    relay.inject(r"POST .*/1\.npy\?uploads", abort_all_but_the_records)
    spec = {"module": PROBE, "function": "whoami", "items": {"count": 3}}
    environ = s3.env() | {"AWS_ENDPOINT_URL": relay.url}
    run_job(tmp_path, environ=environ, outputs=[bucket + "/{item}.npy"], **spec).succeeded()
    assert s3.keys(bucket) == ["0.npy", "1.npy", "2.npy", "job.report.json"]
