import io
import itertools
import os

import numpy as np
import pytest

from support.http_server import HttpServer, make_certificate
from support.jobs import PROBE, run_job
from support.minio import Minio
from support.stores import Bucket, Folder

buckets = itertools.count()


@pytest.fixture(autouse=True)
def _no_outside_settings(monkeypatch, tmp_path):
    """Keeps the caller's accounts, proxies and CAs away from the jobs."""
    for name in list(os.environ):
        if name.startswith(("AWS_", "SSL_CERT_", "CURL_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "aws-config"))
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "aws-credentials"))


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    return make_certificate(tmp_path_factory.mktemp("tls") / "server.pem")


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    with Minio(tmp_path_factory.mktemp("minio")) as server:
        yield server


@pytest.fixture
def bucket(s3):
    """The URI of a new bucket. Whatever the test does, it must leave no upload open."""
    uri = f"s3://bucket-{next(buckets)}"
    s3.make_bucket(uri.removeprefix("s3://"))
    yield uri
    assert s3.uploads(uri) == []


@pytest.fixture
def server():
    with HttpServer() as running:
        yield running


@pytest.fixture
def shard():
    """Makes a shard of exactly `size` bytes, at least 128, with random data."""

    def make(size):
        file = io.BytesIO()
        np.save(file, np.random.default_rng(size).integers(256, size=size - 128, dtype=np.uint8))
        return file.getvalue()

    return make


@pytest.fixture
def copy(tmp_path):
    """Runs a job whose results are its arguments. No text in `secrets` may show anywhere."""

    def run(inputs, outputs, environ=None, secrets=(), **spec):
        spec = {"module": PROBE, "function": "identity", "report": "report.json"} | spec
        for name, uris in ("inputs", inputs), ("outputs", outputs):
            spec[name] = uris if isinstance(uris, list) else [uris]
        done = run_job(tmp_path, environ=environ, **spec)
        report = tmp_path / "report.json"
        shown = f"{done.stderr} {done.status} {report.read_text() if report.exists() else ''}"
        hidden = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
        for secret in [*secrets, *filter(None, map((environ or {}).get, hidden))]:
            assert secret not in shown
        return done

    return run


@pytest.fixture
def remote(tmp_path, s3, bucket):
    with HttpServer(upstream=s3.endpoint) as relay:
        yield Bucket(tmp_path, s3, bucket, relay)


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path / "store")


@pytest.fixture(params=["folder", "remote"])
def store(request):
    return request.getfixturevalue(request.param)
